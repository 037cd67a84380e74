#include "daemon/count/bpf/snapshots.h"

#include "lib/base/array.h"

#include <sys/mman.h>

void snapshots_clear(struct snapshots *snapshots)
{
	for (uint32_t slot = 0; slot < snapshots->count; slot++)
		if (snapshots_at(snapshots, slot)->node)
			shared_cgroup_of(snapshots_at(snapshots, slot)->node)->entries = 0;
	free(snapshots->items);
	*snapshots = (struct snapshots){};
}

int snapshots_grow(struct snapshots *snapshots, const struct accounts *accounts)
{
	if (accounts->count <= snapshots->count)
		return 0;
	snapshots->item_size = sizeof(struct entry_snapshot) + accounts->n_words * sizeof(uint64_t);
	if (accounts->count > snapshots->capacity) {
		const uint32_t capacity = accounts->count + accounts->count / 4;
		char *items = reallocarray(snapshots->items, capacity, snapshots->item_size);

		if (!items)
			return -ENOMEM;
		snapshots->items = items;
		snapshots->capacity = capacity;
	}
	memset(snapshots_at(snapshots, snapshots->count), 0,
	       (accounts->count - snapshots->count) * snapshots->item_size);
	snapshots->count = accounts->count;
	return 0;
}

void snapshots_add(struct snapshots *snapshots, uint32_t slot, struct cgroup_node *node,
                   size_t cpu_slot)
{
	struct entry_snapshot *snapshot = snapshots_at(snapshots, slot);

	snapshot->node = node;
	snapshot->next = shared_cgroup_of(node)->entries;
	snapshot->cpu_slot = (uint32_t)cpu_slot;
	shared_cgroup_of(node)->entries = slot + 1;
	snapshots->n_used++;
}

/* Takes a retired entry from its cgroup, whose list the caller mends, until it can be freed. */
static void discard(struct snapshots *snapshots, uint32_t slot)
{
	struct entry_snapshot *snapshot = snapshots_at(snapshots, slot);

	snapshot->node = NULL;
	snapshot->next = snapshots->discarded;
	snapshots->discarded = slot + 1;
	snapshots->n_retired--;
}

bool snapshots_retire(struct snapshots *snapshots, const struct accounts *accounts, uint32_t slot,
                      uint64_t now_ns)
{
	struct entry_snapshot *snapshot = snapshots_at(snapshots, slot);

	if (snapshot->retired_ns != 0 || !accounts_retire(accounts, slot))
		return snapshot->retired_ns != 0;
	snapshot->retired_ns = now_ns;
	snapshots->n_retired++;
	if (!snapshot->node) {
		snapshots->n_used++;
		discard(snapshots, slot);
	}
	return true;
}

void snapshots_retire_cgroup(struct snapshots *snapshots, const struct accounts *accounts,
                             struct cgroup_node *node, uint64_t now_ns)
{
	uint32_t *first = &shared_cgroup_of(node)->entries;

	while (*first != 0) {
		const uint32_t slot = *first - 1;

		*first = snapshots_at(snapshots, slot)->next;
		if (snapshots_retire(snapshots, accounts, slot, now_ns)) {
			discard(snapshots, slot);
		} else {
			/* It is found again, as an entry without a cgroup. */
			memset(snapshots_at(snapshots, slot), 0, snapshots->item_size);
			snapshots->n_used--;
		}
	}
}

/* A free slot's item is all zero, and so is a page that has been given back to the kernel. */
static void release_empty_pages(const struct snapshots *snapshots)
{
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	const size_t size = snapshots->count * snapshots->item_size;

	for (size_t offset = -(uintptr_t)snapshots->items % page_size; offset + page_size <= size;
	     offset += page_size) {
		char *page = snapshots->items + offset;

		if (page[0] == 0 && memcmp(page, page + 1, page_size - 1) == 0)
			madvise(page, page_size, MADV_DONTNEED);
	}
}

void snapshots_free_discarded(struct snapshots *snapshots, struct accounts *accounts,
                              uint64_t before_ns)
{
	const uint32_t n_used = snapshots->n_used;

	for (uint32_t *link = &snapshots->discarded; *link != 0;) {
		struct entry_snapshot *snapshot = snapshots_at(snapshots, *link - 1);

		if (snapshot->retired_ns >= before_ns || !accounts_free(accounts, *link - 1)) {
			link = &snapshot->next;
			continue;
		}
		*link = snapshot->next;
		memset(snapshot, 0, snapshots->item_size);
		snapshots->n_used--;
	}
	if (snapshots->n_used < n_used / 2)
		release_empty_pages(snapshots);
}

static bool may_free(const struct entry_snapshot *snapshot, const uint64_t *entry,
                     uint64_t before_ns)
{
	return snapshot->node && snapshot->retired_ns != 0 && snapshot->retired_ns < before_ns &&
	       snapshot->words[HOOK_WORD_ELAPSED_NS] == entry[HOOK_WORD_ELAPSED_NS];
}

/* A cgroup's entries are usually retired together, so its list is walked once for all of them. */
static void discard_in_cgroup(struct snapshots *snapshots, const struct accounts *accounts,
                              struct cgroup_node *node, uint64_t before_ns)
{
	for (uint32_t *link = &shared_cgroup_of(node)->entries; *link != 0;) {
		const uint32_t slot = *link - 1;
		struct entry_snapshot *snapshot = snapshots_at(snapshots, slot);

		if (may_free(snapshot, accounts_entry(accounts, slot), before_ns)) {
			*link = snapshot->next;
			discard(snapshots, slot);
		} else {
			link = &snapshot->next;
		}
	}
}

void snapshots_free_retired(struct snapshots *snapshots, struct accounts *accounts,
                            uint64_t before_ns)
{
	for (uint32_t slot = 0; snapshots->n_retired > 0 && slot < snapshots->count; slot++) {
		const struct entry_snapshot *snapshot = snapshots_at(snapshots, slot);

		if (may_free(snapshot, accounts_entry(accounts, slot), before_ns))
			discard_in_cgroup(snapshots, accounts, snapshot->node, before_ns);
	}
	snapshots_free_discarded(snapshots, accounts, before_ns);
}
