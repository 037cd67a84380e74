#include "daemon/count/bpf/saved-hook.h"

#include "daemon/state/fd-bundle.h"
#include "lib/base/array.h"
#include "lib/base/bitmap.h"
#include "lib/base/error.h"
#include "lib/perf/counter.h"

static void save_rows(const struct bpf_state *state, struct buffer *out)
{
	serialize_number(out, state->n_rows);
	for (size_t slot = 0; slot < state->n_rows; slot++) {
		serialize_number(out, state->host->cpus->slots[slot].id);
		serialize_number(out, state->rows[slot].live);
		serialize_number(out, state->rows[slot].paused);
		if (state->hook->config.layout > 1)
			serialize_number(out, state->rows[slot].ahead_ns);
		for (size_t i = 0; i < state->columns.list.count; i++)
			serialize_number(out, bpf_state_event_id(state, slot, i));
	}
}

static void save_node(const struct drain *drain, const struct cgroup_node *node, struct buffer *out)
{
	size_t n_snapshots = 0;

	serialize_number(out, node->id);
	serialize_number(out, node->parent ? node->parent->id : 0);
	serialize_string(out, node->parent ? basename(node->path) : node->path);
	serialize_number(out, node->unlistable);

	SNAPSHOTS_FOREACH_SLOT(slot, &drain->snapshots, node)
		n_snapshots++;
	serialize_number(out, n_snapshots);
	SNAPSHOTS_FOREACH_SLOT(slot, &drain->snapshots, node) {
		const struct entry_snapshot *snapshot = snapshots_at(&drain->snapshots, slot);

		serialize_number(out, drain->host->cpus->slots[snapshot->cpu_slot].id);
		if (drain->state->hook->config.layout > 1)
			serialize_number(out, slot);
		for (size_t i = 0; i < drain->state->accounts.n_words; i++)
			serialize_number(out, snapshot->words[i]);
	}
}

void saved_hook_write(const struct drain *drain, struct buffer *out)
{
	const struct bpf_state *state = drain->state;
	const struct cgroup_node *node = NULL;

	serialize_number(out, state->hook->config.layout);
	serialize_number(out, state->hook->generation);
	serialize_number(out, state->hook->config.capacity);
	if (state->hook->config.layout > 1) {
		serialize_number(out, state->hook->config.n_tasks);
		serialize_number(out, state->hook->config.n_waits);
		serialize_number(out, state->hook->identity);
	}
	serialize_number(out, state->columns.n_plain);
	serialize_events(out, &state->columns.list);
	save_rows(state, out);

	serialize_number(out, state->ringbuf.position);
	serialize_number(out, drain->needs_rescan || drain->missed_cgroups);
	serialize_number(out, drain->charged.notifications);
	serialize_number(out, drain->charged.map_full);
	for (size_t i = 0; drain->charged.map_full > 0 && i < HOOK_LOSS_BUCKETS; i++)
		serialize_number(out, drain->charged.elapsed_ns[i]);

	serialize_number(out, id_map_count(&drain->table.nodes));
	for (node = drain->table.root; node; node = cgroup_table_next(node, NULL))
		save_node(drain, node, out);
	TAILQ_FOREACH(node, &drain->table.removed, removed_link)
		serialize_number(out, node->id);
	serialize_number(out, 0);
}

/* The events that systemd kept, by the kernel's ID. A value points at a descriptor, or at -1. */
struct stored_events {
	int *fds;
	size_t count;
	struct id_map by_id;
};

static void stored_events_deinit(struct stored_events *stored)
{
	for (size_t i = 0; i < stored->count; i++)
		closep(&stored->fds[i]);
	free(stored->fds);
	id_map_deinit(&stored->by_id);
}

static int stored_events_init(struct stored_events *stored, struct fd_store *store)
{
	_cleanup_close_ int bundle_fd = fd_store_take(store, STORED_EVENTS_NAME);
	const int r = bundle_fd >= 0 ? fd_bundle_copy(bundle_fd, &stored->fds, &stored->count) : 0;

	if (r < 0)
		return r;
	for (int fd = -1; (fd = fd_store_take(store, STORED_EVENT_NAME)) >= 0;) {
		int *slot = ARRAY_APPEND(stored->fds, stored->count);

		if (!slot) {
			close(fd);
			return -ENOMEM;
		}
		*slot = fd;
	}

	for (int *fd = stored->fds; fd < stored->fds + stored->count; fd++) {
		uint64_t id = 0;

		if (counter_id(*fd, &id) == 0 && id_map_put(&stored->by_id, id, fd) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* The enabled time of an enabled event stops growing only if its CPU has been offline. */
static bool is_time_advancing(int fd)
{
	uint64_t words[3 + HOOK_COLUMNS_MAX];
	struct counter_values *values = (struct counter_values *)words;

	if (counter_read(fd, values, HOOK_COLUMNS_MAX) < 0)
		return false;

	const uint64_t first_ns = values->enabled_ns;

	return counter_read(fd, values, HOOK_COLUMNS_MAX) == 0 && values->enabled_ns > first_ns;
}

/* Gives the member the stored event with that ID. Returns whether that is still counting. */
static bool take_event(struct stored_events *stored, uint64_t id, struct group_member *member,
                       struct fd_budget *budget)
{
	int *fd = id_map_get(&stored->by_id, id);

	if (fd && *fd >= 0 && member->fd < 0) {
		member->fd = take_fd(fd);
		budget->used++;
	}
	return member->fd >= 0 && is_time_advancing(member->fd);
}

static bool read_cpu(struct drain *drain, struct deserializer *in, uint32_t *ret, size_t *ret_slot)
{
	const uint64_t cpu = deserialize_number(in);

	*ret = (uint32_t)cpu;
	in->failed = in->failed || cpu >= BITMAP_BITS ||
	             cpus_slot_of(drain->host->cpus, *ret, ret_slot) < 0 ||
	             bpf_state_grow(drain->state) < 0;
	return !in->failed;
}

static void adopt_row(struct drain *drain, struct deserializer *in, struct stored_events *stored)
{
	struct bpf_state *state = drain->state;
	uint32_t cpu = 0;
	size_t slot = 0;

	if (!read_cpu(drain, in, &cpu, &slot))
		return;

	struct bpf_state_row *row = &state->rows[slot];

	row->epoch = drain->host->cpus->slots[slot].epoch;
	row->live = row->next_live = deserialize_number(in);
	row->paused = deserialize_number(in);
	row->ahead_ns = state->hook->config.layout > 1 ? deserialize_number(in) : 0;
	row->maybe_dead = !drain->host->cpus->slots[slot].online;

	for (size_t i = 0; i < state->columns.list.count; i++) {
		const uint64_t id = deserialize_number(in);
		const int r = drain->host->store->pins ? bpf_state_inherit(state, slot, i, id)
		                                       : take_event(stored, id, &row->members[i],
		                                                    drain->host->budget);

		in->failed |= r < 0;
		row->maybe_dead |= r == 0 && (row->live >> i & 1);
	}
}

/* Whether the entry is still the one of which these words were saved. It may have been freed. */
static bool is_same_entry(const struct accounts *accounts, uint32_t slot, uint64_t key,
                          const uint64_t *words)
{
	const uint64_t *entry = accounts_entry(accounts, slot);

	if (accounts_key(accounts, slot) != key ||
	    entry[HOOK_WORD_CREATED_NS] != words[HOOK_WORD_CREATED_NS])
		return false;
	for (size_t i = 0; i < accounts->n_words; i++)
		if (words[i] > entry[i])
			return false;
	return true;
}

static void adopt_snapshot(struct drain *drain, struct deserializer *in, struct cgroup_node *node)
{
	struct accounts *accounts = &drain->state->accounts;
	uint64_t words[HOOK_WORDS_MAX] = {};
	size_t cpu_slot = 0;
	uint32_t slot = 0;
	uint32_t cpu = 0;

	if (!read_cpu(drain, in, &cpu, &cpu_slot))
		return;
	if (drain->state->hook->config.layout > 1)
		slot = (uint32_t)deserialize_number(in);
	else
		in->failed |= accounts_add_copy(accounts, hook_key(node->id, cpu), &slot) < 0;
	for (size_t i = 0; i < accounts->n_words; i++)
		words[i] = deserialize_number(in);

	in->failed = in->failed || snapshots_grow(&drain->snapshots, accounts) < 0 ||
	             slot >= drain->snapshots.count || snapshots_at(&drain->snapshots, slot)->node;
	if (in->failed || !is_same_entry(accounts, slot, hook_key(node->id, cpu), words))
		return;
	snapshots_add(&drain->snapshots, slot, node, cpu_slot);
	memcpy(snapshots_at(&drain->snapshots, slot)->words, words,
	       accounts->n_words * sizeof(*words));
}

static void adopt_node(struct drain *drain, struct deserializer *in)
{
	struct cgroup_table *table = &drain->table;
	const uint64_t id = deserialize_number(in);
	struct cgroup_node *parent = cgroup_table_find(table, deserialize_number(in));
	const char *name = deserialize_string(in);
	/* No cgroup has the ID 0, which ends the list of removed ones. */
	const bool placed =
		!in->failed && id != 0 && !parent == !table->root && !cgroup_table_find(table, id);
	struct cgroup_node *node = placed ? cgroup_table_add(table, parent, name, id) : NULL;

	if (!node) {
		in->failed = true;
		return;
	}
	cgroup_table_set_unlistable(table, node, deserialize_number(in) != 0);

	for (size_t count = deserialize_count(in, SIZE_MAX); count > 0 && !in->failed; count--)
		adopt_snapshot(drain, in, node);
}

static void adopt_drain(struct drain *drain, struct deserializer *in)
{
	struct ringbuf *ringbuf = &drain->state->ringbuf;
	const uint64_t position = deserialize_number(in);

	in->failed |= position < ringbuf->position || position > ringbuf_end(ringbuf) ||
	              position % 8 != 0;
	ringbuf->position = position;
	drain->needs_rescan = deserialize_number(in) != 0;
	drain->charged.notifications = deserialize_number(in);
	drain->charged.map_full = deserialize_number(in);
	for (size_t i = 0; drain->charged.map_full > 0 && i < HOOK_LOSS_BUCKETS; i++)
		drain->charged.elapsed_ns[i] = deserialize_number(in);

	for (size_t count = deserialize_count(in, SIZE_MAX); count > 0 && !in->failed; count--)
		adopt_node(drain, in);
	for (struct cgroup_node *node = NULL;
	     (node = cgroup_table_find(&drain->table, deserialize_number(in)));)
		cgroup_table_mark_removed(&drain->table, node, clock_now_ns(CLOCK_MONOTONIC));
	in->failed |= !drain->table.root;
}

static int damage_error(struct pmud_error *error)
{
	return errno == ENOMEM ? error_oom(error)
	                       : error_set(error, -EBADMSG, "its description is damaged");
}

int saved_hook_adopt(struct drain *drain, struct deserializer *in, struct pmud_error *error)
{
	_cleanup_(columns_deinit) struct columns columns = {};
	_cleanup_(stored_events_deinit) struct stored_events stored = {};
	struct hook *hook = NULL;
	const uint64_t layout = deserialize_number(in);

	if (layout < 1 || layout > HOOK_LAYOUT_VERSION)
		return error_set(error, -EPROTO, "its maps have another version's layout");

	const uint64_t generation = deserialize_number(in);
	const uint32_t capacity = (uint32_t)deserialize_number(in);
	const uint64_t n_tasks = layout > 1 ? deserialize_number(in) : 0;
	const uint64_t n_waits = layout > 1 ? deserialize_number(in) : 0;
	const uint64_t identity = layout > 1 ? deserialize_number(in) : 0;

	columns.run_delay = n_waits > 0;
	columns.n_plain = (uint32_t)deserialize_count(in, HOOK_COLUMNS_MAX);
	errno = 0;
	deserialize_events(in, &columns.list);
	if (in->failed || columns.list.count > HOOK_COLUMNS_MAX ||
	    columns.n_plain > columns.list.count || n_tasks > INT32_MAX || n_waits > INT32_MAX)
		return damage_error(error);

	const struct hook_config config = { .layout = (uint32_t)layout,
		                            .n_plain = columns.n_plain,
		                            .n_timed = columns_timed(&columns),
		                            .capacity = capacity,
		                            .n_tasks = (uint32_t)n_tasks,
		                            .n_waits = (uint32_t)n_waits };
	int r = hook_adopt(&config, generation, identity, drain->host->store, &hook);

	if (r >= 0)
		r = bpf_state_new(drain->host, &columns, hook, &drain->state);
	if (r >= 0)
		r = accounts_update(&drain->state->accounts);
	if (r >= 0)
		r = stored_events_init(&stored, drain->host->store);
	if ((r == -ENOENT || r == -ESTALE) && drain->host->store->pins)
		return error_set(error, r, "some of its pins in %s are missing, or are not its own",
		                 drain->host->store->pins->path);
	if (r == -ENOENT || r == -EBADF)
		return error_set(error, r,
		                 "systemd did not keep all of it; check FileDescriptorStoreMax=");
	if (r < 0)
		return error_set(error, r, "it cannot be taken over: %s", strerror(-r));

	for (size_t count = deserialize_count(in, BITMAP_BITS); count > 0; count--)
		adopt_row(drain, in, &stored);
	adopt_drain(drain, in);
	if (in->failed)
		return damage_error(error);
	if (drain->table.root->id != drain->host->hierarchy->root_id ||
	    !text_equal(drain->table.root->path, drain->host->hierarchy->root))
		return error_set(error, -ESTALE,
		                 "the last pmud saw another part of the cgroup tree");
	bpf_state_diagnose(drain->state);

	/* Entries that were made since the checkpoint have no snapshot. */
	drain->has_orphans = true;
	return 0;
}
