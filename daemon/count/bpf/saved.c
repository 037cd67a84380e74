#include "daemon/count/bpf/saved.h"

#include "lib/base/array.h"
#include "lib/base/bitmap.h"
#include "lib/base/error.h"
#include "lib/perf/counter.h"

static void save_rows(const struct rig *rig, struct buffer *out)
{
	serialize_number(out, rig->n_rows);
	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		serialize_number(out, rig->host->cpus->slots[slot].id);
		serialize_number(out, rig->rows[slot].live);
		serialize_number(out, rig->rows[slot].paused);
		for (size_t i = 0; i < rig->columns.list.count; i++) {
			uint64_t id = 0;

			if (rig->rows[slot].cells[i].fd >= 0)
				counter_id(rig->rows[slot].cells[i].fd, &id);
			serialize_number(out, id);
		}
	}
}

static void save_node(const struct node *node, size_t n_words, struct buffer *out)
{
	size_t n_accounts = 0;

	serialize_number(out, node->id);
	serialize_number(out, node->parent ? node->parent->id : 0);
	serialize_string(out, node->parent ? basename(node->path) : node->path);
	serialize_number(out, node->opaque);

	for (const struct account *account = node->accounts; account; account = account->next)
		n_accounts++;
	serialize_number(out, n_accounts);
	for (const struct account *account = node->accounts; account; account = account->next) {
		serialize_number(out, account->cpu);
		for (size_t i = 0; i < n_words; i++)
			serialize_number(out, account->words[i]);
	}
}

void ledger_save(const struct ledger *ledger, struct buffer *out)
{
	const struct rig *rig = ledger->rig;
	const struct node *node = NULL;

	serialize_number(out, rig->hook->shape.layout);
	serialize_number(out, rig->hook->generation);
	serialize_number(out, rig->hook->shape.capacity);
	if (rig->hook->shape.layout > 1)
		serialize_number(out, rig->hook->shape.n_tasks);
	serialize_number(out, rig->columns.n_plain);
	serialize_events(out, &rig->columns.list);
	save_rows(rig, out);

	serialize_number(out, rig->notices.position);
	serialize_number(out, ledger->blind || ledger->unnoticed);
	serialize_number(out, ledger->charged.notices);
	serialize_number(out, ledger->charged.bookings);
	for (size_t i = 0; ledger->charged.bookings > 0 && i < HOOK_LOSS_BUCKETS; i++)
		serialize_number(out, ledger->charged.elapsed_ns[i]);

	serialize_number(out, id_map_count(&ledger->census.nodes));
	for (node = ledger->census.root; node; node = census_next(node, NULL))
		save_node(node, hook_words(&rig->hook->shape), out);
	TAILQ_FOREACH(node, &ledger->census.removed, removed_link)
		serialize_number(out, node->id);
	serialize_number(out, 0);
}

/* The events that systemd kept, by the kernel's ID. A value points at a descriptor, or at -1. */
struct kept_events {
	int *fds;
	size_t count;
	struct id_map by_id;
};

static void kept_events_deinit(struct kept_events *kept)
{
	for (size_t i = 0; i < kept->count; i++)
		closep(&kept->fds[i]);
	free(kept->fds);
	id_map_deinit(&kept->by_id);
}

static int kept_events_init(struct kept_events *kept, struct fd_store *store)
{
	kept->fds = calloc(store->count + 1, sizeof(*kept->fds));
	if (!kept->fds)
		return -ENOMEM;

	for (int fd = -1; (fd = fd_store_take(store, RIG_EVENTS)) >= 0;) {
		int *slot = &kept->fds[kept->count++];
		uint64_t id = 0;

		*slot = fd;
		if (counter_id(fd, &id) == 0 && id_map_put(&kept->by_id, id, slot) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* An enabled event's time stands still only if its CPU has been offline. */
static bool is_ticking(int fd)
{
	uint64_t words[3 + HOOK_COLUMNS_MAX];
	struct counter_values *values = (struct counter_values *)words;

	if (counter_read(fd, values, HOOK_COLUMNS_MAX) < 0)
		return false;

	const uint64_t first_ns = values->enabled_ns;

	return counter_read(fd, values, HOOK_COLUMNS_MAX) == 0 && values->enabled_ns > first_ns;
}

static bool read_cpu(struct ledger *ledger, struct deserializer *in, uint32_t *ret,
                     size_t *ret_slot)
{
	const uint64_t cpu = deserialize_number(in);

	*ret = (uint32_t)cpu;
	in->failed = in->failed || cpu >= BITMAP_BITS ||
	             cpus_slot_of(ledger->host->cpus, *ret, ret_slot) < 0 ||
	             rig_grow(ledger->rig) < 0;
	return !in->failed;
}

static void adopt_row(struct ledger *ledger, struct deserializer *in, struct kept_events *kept)
{
	struct rig *rig = ledger->rig;
	uint32_t cpu = 0;
	size_t slot = 0;

	if (!read_cpu(ledger, in, &cpu, &slot))
		return;

	struct rig_row *row = &rig->rows[slot];

	row->epoch = ledger->host->cpus->slots[slot].epoch;
	row->live = row->next_live = deserialize_number(in);
	row->paused = deserialize_number(in);
	row->suspect = !ledger->host->cpus->slots[slot].online;

	for (size_t i = 0; i < rig->columns.list.count; i++) {
		int *fd = id_map_get(&kept->by_id, deserialize_number(in));
		struct cell *cell = &row->cells[i];

		if (fd && *fd >= 0 && cell->fd < 0) {
			cell->fd = take_fd(fd);
			ledger->host->budget->used++;
		}
		if (row->live >> i & 1)
			row->suspect |= cell->fd < 0 || !is_ticking(cell->fd);
	}
}

static void adopt_node(struct ledger *ledger, struct deserializer *in)
{
	struct census *census = &ledger->census;
	const size_t n_words = hook_words(&ledger->rig->hook->shape);
	const uint64_t id = deserialize_number(in);
	struct node *parent = id_map_get(&census->nodes, deserialize_number(in));
	const char *name = deserialize_string(in);
	const bool placed =
		!in->failed && !parent == !census->root && !id_map_get(&census->nodes, id);
	struct node *node = placed ? census_add(census, parent, name, id) : NULL;

	if (!node) {
		in->failed = true;
		return;
	}
	census_set_opaque(census, node, deserialize_number(in) != 0);

	for (size_t count = deserialize_count(in, BITMAP_BITS); count > 0; count--) {
		uint32_t cpu = 0;
		size_t slot = 0;
		struct account *account =
			read_cpu(ledger, in, &cpu, &slot)
				? census_add_account(census, node, cpu, slot, n_words)
				: NULL;

		in->failed |= !account;
		for (size_t i = 0; account && i < n_words; i++)
			account->words[i] = deserialize_number(in);
	}
}

static void adopt_census(struct ledger *ledger, struct deserializer *in)
{
	struct notices *notices = &ledger->rig->notices;
	const uint64_t position = deserialize_number(in);

	in->failed |= position < notices->position || position > notices_end(notices) ||
	              position % 8 != 0;
	notices->position = position;
	ledger->blind = deserialize_number(in) != 0;
	ledger->charged.notices = deserialize_number(in);
	ledger->charged.bookings = deserialize_number(in);
	for (size_t i = 0; ledger->charged.bookings > 0 && i < HOOK_LOSS_BUCKETS; i++)
		ledger->charged.elapsed_ns[i] = deserialize_number(in);

	for (size_t count = deserialize_count(in, SIZE_MAX); count > 0 && !in->failed; count--)
		adopt_node(ledger, in);
	for (struct node *node = NULL;
	     (node = id_map_get(&ledger->census.nodes, deserialize_number(in)));)
		if (node->parent && node->removed_ns == 0)
			census_mark_removed(&ledger->census, node, clock_now_ns(CLOCK_MONOTONIC));
	in->failed |= !ledger->census.root;
}

static int unreadable(struct pmud_error *error)
{
	return errno == ENOMEM ? error_oom(error)
	                       : error_set(error, -EBADMSG, "its description is damaged");
}

int ledger_adopt(struct ledger *ledger, struct deserializer *in, struct pmud_error *error)
{
	_cleanup_(columns_deinit) struct columns columns = {};
	_cleanup_(kept_events_deinit) struct kept_events kept = {};
	struct hook *hook = NULL;
	const uint64_t layout = deserialize_number(in);

	if (layout < 1 || layout > HOOK_LAYOUT_VERSION)
		return error_set(error, -EPROTO, "its maps have another version's layout");

	const uint64_t generation = deserialize_number(in);
	const uint32_t capacity = (uint32_t)deserialize_number(in);
	const uint64_t n_tasks = layout > 1 ? deserialize_number(in) : 0;

	columns.n_plain = (uint32_t)deserialize_count(in, HOOK_COLUMNS_MAX);
	errno = 0;
	deserialize_events(in, &columns.list);
	if (in->failed || columns.list.count > HOOK_COLUMNS_MAX ||
	    columns.n_plain > columns.list.count || n_tasks > INT32_MAX)
		return unreadable(error);

	const struct hook_shape shape = { .layout = (uint32_t)layout,
		                          .n_plain = columns.n_plain,
		                          .n_timed = columns_timed(&columns),
		                          .capacity = capacity,
		                          .n_tasks = (uint32_t)n_tasks };
	int r = hook_adopt(&shape, generation, ledger->host->store, &hook);

	if (r >= 0)
		r = rig_new(ledger->host, &columns, hook, &ledger->rig);
	if (r >= 0)
		r = kept_events_init(&kept, ledger->host->store);
	if (r == -ENOENT || r == -EBADF)
		return error_set(error, r,
		                 "systemd did not keep all of it; check FileDescriptorStoreMax=");
	if (r < 0)
		return error_set(error, r, "it cannot be taken over: %s", strerror(-r));

	for (size_t count = deserialize_count(in, BITMAP_BITS); count > 0; count--)
		adopt_row(ledger, in, &kept);
	adopt_census(ledger, in);
	if (in->failed)
		return unreadable(error);
	rig_explain(ledger->rig);
	return 0;
}
