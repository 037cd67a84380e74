#include "daemon/count/bpf/drain.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/list.h"

#define EVICTION_TIME_MAX_NS (100 * NS_PER_MS)

#define CAUSE_FULL                                                                   \
	"the BPF map was full, so some of the cgroup's time was not counted; raise " \
	"KernelMemoryMax="
#define CAUSE_MISSED_CGROUPS                                                                   \
	"cgroups came and went faster than pmud could follow, and some may have been beneath " \
	"this one"
#define CAUSE_UNLISTABLE                                                                        \
	"a directory beneath this cgroup cannot be listed, and cgroups that may be in it have " \
	"run; "                                                                                 \
	"make it readable, or give pmud CAP_DAC_READ_SEARCH"
#define CAUSE_STALLED "the BPF hook could not be started on some CPU; missedNs is an upper bound"
#define CAUSE_BEHIND "the value may lack what has happened since the last read that worked"

enum {
	CACHE_LINE = 64,
	/* How many entries are worked on while one pointer of another is followed. */
	LAG = 5,
	/* A power of two that is over the lag of a whole chain of pointers. */
	QUEUE_SIZE = 16,
	/* How far ahead the arrays are fetched in a pass over all of them. */
	SLOTS_AHEAD = 16,
};

/* An entry of a cgroup that is not in the table. */
struct orphan_entry {
	uint32_t slot;
	uint64_t elapsed_ns;
	/* The nearest ancestor that is in the table, or NULL if the entry names none. */
	struct cgroup_node *ancestor;
};

struct drain_pass {
	struct drain *drain;
	uint64_t now_ns;
	struct orphan_entry *orphans;
	size_t n_orphans;
	/* The slots of the last entries that have changed. The first n_drained of all are done. */
	uint32_t changed[QUEUE_SIZE];
	size_t n_changed;
	size_t n_drained;
};

void drain_clear_snapshots(struct drain *drain)
{
	snapshots_clear(&drain->snapshots);
	drain->entries_seen = 0;
}

void drain_clear(struct drain *drain)
{
	drain_clear_snapshots(drain);
	cgroup_table_deinit(&drain->table);
}

static void charge_ancestors(const struct drain *drain, struct cgroup_node *node, uint64_t lost_ns,
                             const char *cause)
{
	struct shared_meter *meter = NULL;

	if (lost_ns == 0)
		return;
	drain->host->time_missed(drain->backend);
	for (; node; node = node->parent)
		LIST_FOREACH(meter, &shared_cgroup_of(node)->meters, link)
			shared_meter_add_missed(meter, lost_ns, cause);
}

void drain_charge_all(struct drain *drain, uint64_t lost_ns, const char *cause)
{
	struct meter *meter = NULL;

	if (lost_ns == 0)
		return;
	drain->host->time_missed(drain->backend);
	LIST_FOREACH(meter, &drain->backend->meters, link)
		shared_meter_add_missed((struct shared_meter *)meter, lost_ns, cause);
}

static void charge_losses(struct drain *drain)
{
	const volatile struct hook_losses *losses = drain->state->hook->losses;
	struct hook_losses *charged = &drain->charged;

	drain_charge_all(drain, drain->state->lost_ns, CAUSE_STALLED);
	drain->state->lost_ns = 0;
	if (losses->map_full == charged->map_full)
		return;

	if (charged->map_full == 0)
		log_warning(
			"the BPF map is full, so some totals are partial; raise KernelMemoryMax=");

	const __u64 map_full = losses->map_full;
	uint64_t lost_ns[HOOK_LOSS_BUCKETS];

	for (size_t i = 0; i < HOOK_LOSS_BUCKETS; i++) {
		lost_ns[i] = losses->elapsed_ns[i] - charged->elapsed_ns[i];
		charged->elapsed_ns[i] += lost_ns[i];
	}
	charged->map_full = map_full;
	CGROUP_TABLE_FOREACH(node, &drain->table)
		charge_ancestors(drain, node, lost_ns[HOOK_LOSS_BUCKET(node->id)], CAUSE_FULL);
	if (!drain->missed_cgroups)
		return;

	/*
	 * The remaining time belongs to cgroups that left no notification or entry, and so may be
	 * anywhere.
	 */
	uint64_t unplaced_ns = 0;

	CGROUP_TABLE_FOREACH(node, &drain->table)
		lost_ns[HOOK_LOSS_BUCKET(node->id)] = 0;
	for (size_t i = 0; i < HOOK_LOSS_BUCKETS; i++)
		unplaced_ns += lost_ns[i];
	drain_charge_all(drain, unplaced_ns, CAUSE_FULL);
}

/* The entry stays in the map for the next drain, and readings are partial until then. */
static void mark_behind(struct drain *drain, int code)
{
	drain->behind = true;
	bpf_state_set_fault(drain->state,
	                    counter_fault_of(CAUSE_BEHIND, "read", FAULT_NO_CPU, code));
}

static struct orphan_entry orphan_of(const struct drain *drain, uint32_t slot, uint64_t key)
{
	const struct hook_config *config = &drain->state->hook->config;
	const uint64_t *words = accounts_entry(&drain->state->accounts, slot);
	const uint64_t *tail = &words[hook_tail(config)];
	struct orphan_entry orphan = { slot, words[HOOK_WORD_ELAPSED_NS], NULL };

	if (hook_words(config) == hook_tail(config))
		return orphan;
	orphan.elapsed_ns += tail[HOOK_TAIL_RUN_NS];
	for (size_t i = 0; i < HOOK_ANCESTORS && !orphan.ancestor; i++) {
		const uint32_t distance =
			(uint32_t)(tail[HOOK_TAIL_ANCESTORS + i / 2] >> i % 2 * 32);

		orphan.ancestor =
			cgroup_table_find(&drain->table, (key >> HOOK_CPU_BITS) - distance);
	}
	return orphan;
}

/* For a slot whose snapshot has no cgroup. Gives it one, if an entry has appeared there. */
static void look_for_entry(struct drain_pass *pass, uint32_t slot)
{
	struct drain *drain = pass->drain;
	const uint64_t key = accounts_key(&drain->state->accounts, slot);

	if (key == 0 || snapshots_at(&drain->snapshots, slot)->retired_ns != 0)
		return;

	struct cgroup_node *node = cgroup_table_find(&drain->table, key >> HOOK_CPU_BITS);
	const uint32_t cpu = (uint32_t)(key % (1 << HOOK_CPU_BITS));
	size_t cpu_slot = 0;

	if (!node) {
		struct orphan_entry *orphan = ARRAY_APPEND(pass->orphans, pass->n_orphans);

		if (orphan)
			*orphan = orphan_of(drain, slot, key);
	} else if (cpus_slot_of(drain->host->cpus, cpu, &cpu_slot) < 0 ||
	           bpf_state_grow(drain->state) < 0) {
		mark_behind(drain, -ENOMEM);
	} else {
		snapshots_add(&drain->snapshots, slot, node, cpu_slot);
	}
}

/* The hook may be in the middle of the entry, so each word is read once. */
static void take_differences(uint64_t *restrict last, const volatile uint64_t *words, size_t count,
                             uint64_t *restrict ret)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		const uint64_t word = words[i];

		ret[i] = word - last[i];
		last[i] = word;
	}
}

/* Returns whether some event has waited. */
static bool follow_timed_columns(const struct drain_pass *pass, struct entry_snapshot *snapshot,
                                 uint64_t *differences)
{
	const struct bpf_state *state = pass->drain->state;
	const struct hook_config *config = &state->hook->config;
	bool waited = false;

	for (size_t i = 0; i < config->n_timed; i++) {
		const size_t word = HOOK_WORD_COLUMNS + config->n_plain + i * HOOK_TIMED_WORDS;
		struct column_activity *activity =
			&state->rows[snapshot->cpu_slot].activity[config->n_plain + i];
		const uint64_t enabled_ns = differences[word + HOOK_TIMED_ENABLED_NS];
		const uint64_t waited_ns =
			MIN(differences[word + HOOK_TIMED_WAITED_NS], enabled_ns);

		/* A wait whose enabled time has yet to be added is left for the next drain. */
		snapshot->words[word + HOOK_TIMED_WAITED_NS] -=
			differences[word + HOOK_TIMED_WAITED_NS] - waited_ns;
		differences[word + HOOK_TIMED_WAITED_NS] = waited_ns;

		if (waited_ns < enabled_ns) {
			activity->waiting_ns = 0;
			activity->last_run_ns = pass->now_ns;
		} else {
			activity->waiting_ns += waited_ns;
		}
		if (waited_ns > 0) {
			activity->last_wait_ns = pass->now_ns;
			waited = true;
		}
	}
	return waited;
}

static const uint64_t *grown_tail(const struct hook_config *config, const uint64_t *differences)
{
	const uint64_t *tail = &differences[hook_tail(config)];
	uint64_t any = 0;

	if (config->layout == 1)
		return NULL;
#pragma GCC unroll 8
	for (size_t i = 0; i < HOOK_TAIL_ANCESTORS; i++)
		any |= tail[i];
	return any != 0 ? tail : NULL;
}

static void add_to_meters(const struct cgroup_node *node, const struct entry_difference *difference)
{
	struct shared_meter *meter = NULL;

	for (; node; node = node->parent)
		LIST_FOREACH(meter, &shared_cgroup_of(node)->meters, link)
			shared_meter_add(meter, difference);
}

static void drain_entry(const struct drain_pass *pass, uint32_t slot)
{
	struct drain *drain = pass->drain;
	const struct accounts *accounts = &drain->state->accounts;
	const struct hook_config *config = &drain->state->hook->config;
	struct entry_snapshot *snapshot = snapshots_at(&drain->snapshots, slot);
	const struct cpu *cpu = &drain->host->cpus->slots[snapshot->cpu_slot];
	struct bpf_state_row *row = &drain->state->rows[snapshot->cpu_slot];
	uint64_t differences[HOOK_WORDS_MAX];
	uint64_t *elapsed_ns = &differences[HOOK_WORD_ELAPSED_NS];

	*elapsed_ns = 0;
	take_differences(snapshot->words, accounts_entry(accounts, slot), accounts->n_words,
	                 differences);
	drain->multiplexed |= follow_timed_columns(pass, snapshot, differences);

	struct entry_difference difference = {
		.slot = snapshot->cpu_slot,
		.words = differences,
		.tail = grown_tail(config, differences),
		.row = row,
		.maybe_dead = cpu->online && (row->maybe_dead || row->epoch != cpu->epoch),
		.now_ns = pass->now_ns,
	};

	if (!snapshot->node->parent) {
		difference.ahead_ns = MIN(row->ahead_ns, *elapsed_ns);
		row->ahead_ns -= difference.ahead_ns;
		*elapsed_ns -= difference.ahead_ns;

		/* The hook counts a CPU's offline time as idle time in the root cgroup. */
		if (difference.maybe_dead && cpu->epoch_start_ns > 0)
			*elapsed_ns = MIN(*elapsed_ns, pass->now_ns - cpu->epoch_start_ns);
	}
	add_to_meters(snapshot->node, &difference);
}

/* GCC takes a function that only prefetches to have no effect, and may drop its calls. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE void prefetch(const void *start, size_t size)
{
	for (size_t i = 0; i < size; i += CACHE_LINE)
		__builtin_prefetch((const char *)start + i);
	__builtin_prefetch((const char *)start + size - 1);
}

/* Drains the entries that are still in the queue. */
static void drain_changed(struct drain_pass *pass)
{
	while (pass->n_drained < pass->n_changed)
		drain_entry(pass, pass->changed[pass->n_drained++ % QUEUE_SIZE]);
}

/* The snapshot that was queued so many before the last, or NULL. */
static inline const struct entry_snapshot *queued_before(const struct drain_pass *pass, size_t lag)
{
	if (pass->n_changed - pass->n_drained <= lag)
		return NULL;
	return snapshots_at(&pass->drain->snapshots,
	                    pass->changed[(pass->n_changed - 1 - lag) % QUEUE_SIZE]);
}

static inline const struct shared_meter *first_meter(const struct entry_snapshot *snapshot)
{
	return snapshot ? LIST_FIRST(&shared_cgroup_of(snapshot->node)->meters) : NULL;
}

static ALWAYS_INLINE void prefetch_counts(const struct shared_meter *meter, size_t cpu_slot)
{
	const struct cpu_rows *rows = &meter->rows;
	const uint64_t *row = cpu_rows_at(rows, cpu_slot);

	prefetch(meter->counters, rows->n_events * sizeof(*meter->counters));
	__builtin_prefetch(rows->slots);
	if (rows->words)
		prefetch(row ? row : rows->words, rows->width * sizeof(*row));
}

/*
 * A drain is mostly cache misses, in a chain from each entry to its cgroup, its meter and the
 * counts. So an entry waits in a queue, and one more link of its chain is fetched after each LAG
 * entries. Those misses then overlap with each other, and with the work on earlier entries.
 */
static inline void drain_if_changed(struct drain_pass *pass, uint32_t slot)
{
	const struct entry_snapshot *snapshot = snapshots_at(&pass->drain->snapshots, slot);
	const uint64_t *words = accounts_entry(&pass->drain->state->accounts, slot);

	if (__atomic_load_n(&words[HOOK_WORD_ELAPSED_NS], __ATOMIC_ACQUIRE) ==
	    snapshot->words[HOOK_WORD_ELAPSED_NS])
		return;
	pass->changed[pass->n_changed++ % QUEUE_SIZE] = slot;
	__builtin_prefetch(&snapshot->node->parent);
	__builtin_prefetch(&shared_cgroup_of(snapshot->node)->meters);

	const struct shared_meter *meter = first_meter(queued_before(pass, LAG));

	if (meter)
		prefetch(meter, sizeof(*meter));
	snapshot = queued_before(pass, 2 * (size_t)LAG);
	meter = first_meter(snapshot);
	if (meter)
		prefetch_counts(meter, snapshot->cpu_slot);
	if (queued_before(pass, 3 * (size_t)LAG))
		drain_entry(pass, pass->changed[pass->n_drained++ % QUEUE_SIZE]);
}

/* Returns how many entries the hook had made, all of which now have a slot with a snapshot. */
static uint64_t begin_pass(struct drain_pass *pass, struct drain *drain)
{
	struct accounts *accounts = &drain->state->accounts;
	const uint64_t entries_made =
		__atomic_load_n(&drain->state->hook->losses->entries_made, __ATOMIC_ACQUIRE);
	int r = accounts_update(accounts);

	*pass = (struct drain_pass){ .drain = drain, .now_ns = clock_now_ns(CLOCK_MONOTONIC) };
	if (r >= 0)
		r = snapshots_grow(&drain->snapshots, accounts);
	if (r < 0)
		mark_behind(drain, r);
	return r < 0 ? drain->entries_seen : entries_made;
}

/*
 * Charges the orphans' time to the cgroups that lack it, and retires them. An orphan that is not
 * due to a lost notification or an unlistable directory is either of a cgroup outside the mounted
 * subtree, or holds a removed cgroup's last microseconds.
 */
static void charge_orphans(struct drain *drain, const struct orphan_entry *orphans, size_t count)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	uint64_t unplaced_ns = 0;

	for (const struct orphan_entry *orphan = orphans; orphan < orphans + count; orphan++) {
		if (!orphan->ancestor)
			unplaced_ns += orphan->elapsed_ns;
		else if (orphan->ancestor->unlistable)
			charge_ancestors(drain, orphan->ancestor, orphan->elapsed_ns,
			                 CAUSE_UNLISTABLE);
		else if (drain->missed_cgroups)
			charge_ancestors(drain, orphan->ancestor, orphan->elapsed_ns,
			                 CAUSE_MISSED_CGROUPS);
		snapshots_retire(&drain->snapshots, &drain->state->accounts, orphan->slot, now_ns);
	}

	if (drain->missed_cgroups)
		drain_charge_all(drain, unplaced_ns, CAUSE_MISSED_CGROUPS);
	for (struct cgroup_node *node = drain->table.root; drain->table.n_unlistable > 0 && node;
	     node = cgroup_table_next(node, NULL))
		if (node->unlistable)
			charge_ancestors(drain, node, unplaced_ns, CAUSE_UNLISTABLE);
}

void drain_all(struct drain *drain)
{
	const struct bpf_state *state = drain->state;
	const struct snapshots *snapshots = &drain->snapshots;
	struct drain_pass pass;

	drain->drained_ns = clock_now_ns(CLOCK_REALTIME);
	drain->behind = false;
	drain->entries_seen = begin_pass(&pass, drain);
	drain->has_orphans = false;

	for (uint32_t slot = 0; slot < snapshots->count; slot++) {
		if (slot + SLOTS_AHEAD < snapshots->count) {
			prefetch(snapshots_at(snapshots, slot + SLOTS_AHEAD), snapshots->item_size);
			prefetch(accounts_entry(&state->accounts, slot + SLOTS_AHEAD),
			         state->accounts.n_words * sizeof(uint64_t));
		}
		if (!snapshots_at(snapshots, slot)->node)
			look_for_entry(&pass, slot);
		if (snapshots_at(snapshots, slot)->node)
			drain_if_changed(&pass, slot);
	}
	drain_changed(&pass);
	charge_losses(drain);

	/* A notification that is still unread may be about one of the orphans. */
	if (!drain->needs_rescan && ringbuf_end(&state->ringbuf) == state->ringbuf.position &&
	    state->hook->losses->notifications == drain->charged.notifications) {
		charge_orphans(drain, pass.orphans, pass.n_orphans);
		drain->missed_cgroups = false;
	} else {
		drain->has_orphans = pass.n_orphans > 0;
	}
	free(pass.orphans);
}

/* Begins a pass over only some cgroups, by giving the entries that are new to theirs. */
static void begin_partial_pass(struct drain_pass *pass, struct drain *drain)
{
	const uint64_t entries_made = begin_pass(pass, drain);
	const struct snapshots *snapshots = &drain->snapshots;
	bool looks_at_all = drain->has_orphans || drain->behind;
	uint32_t slot = 0;

	for (uint64_t number = drain->entries_seen; number < entries_made && !looks_at_all;
	     number++) {
		looks_at_all = !accounts_find_made(&drain->state->accounts, number, &slot);
		if (!looks_at_all && !snapshots_at(snapshots, slot)->node)
			look_for_entry(pass, slot);
	}
	for (slot = 0; looks_at_all && slot < snapshots->count; slot++)
		if (!snapshots_at(snapshots, slot)->node)
			look_for_entry(pass, slot);
	drain->entries_seen = entries_made;
	drain->has_orphans = pass->n_orphans > 0;
	free(TAKE(pass->orphans));
}

static void drain_node(struct drain_pass *pass, const struct cgroup_node *node)
{
	SNAPSHOTS_FOREACH_SLOT(slot, &pass->drain->snapshots, node)
		drain_if_changed(pass, slot);
}

static void end_partial_pass(struct drain_pass *pass)
{
	drain_changed(pass);
	charge_losses(pass->drain);
}

void drain_subtrees(struct drain *drain, struct meter *const *meters, size_t count)
{
	struct drain_pass pass;

	begin_partial_pass(&pass, drain);
	for (size_t i = 0; i < count; i++) {
		const struct cgroup_node *top = ((const struct shared_meter *)meters[i])->node;

		for (const struct cgroup_node *node = top; node;
		     node = cgroup_table_next(node, top))
			drain_node(&pass, node);
	}
	end_partial_pass(&pass);
}

size_t drain_cgroups_max(const struct drain *drain)
{
	if (drain->table.n_unlistable > 0 || drain->missed_cgroups)
		return 0;
	return id_map_count(&drain->table.nodes) / 4;
}

void drain_unreported(struct drain *drain)
{
	struct drain_pass pass;

	if (drain->table.n_unlistable > 0 || drain->missed_cgroups) {
		drain_all(drain);
		return;
	}
	begin_partial_pass(&pass, drain);
	for (const struct cgroup_node *node = drain->unreported; node;
	     node = TAILQ_NEXT(node, removed_link))
		drain_node(&pass, node);
	end_partial_pass(&pass);
}

void drain_idle_time(struct drain *drain, uint64_t now_ns)
{
	const struct bpf_state *state = drain->state;
	uint64_t words[HOOK_WORDS_MAX] = {};
	struct drain_pass pass;

	/* The idle time since the last attribution follows what the root's entries have now. */
	begin_partial_pass(&pass, drain);
	drain_node(&pass, drain->table.root);
	end_partial_pass(&pass);

	for (size_t slot = 0; slot < state->n_rows && !drain->behind; slot++) {
		const struct cpu *cpu = &drain->host->cpus->slots[slot];
		struct bpf_state_row *row = &state->rows[slot];
		const uint64_t idle_ns = now_ns - row->idle_since_ns;

		if (row->idle_since_ns == 0 || idle_ns <= row->ahead_ns || row->maybe_dead ||
		    row->epoch != cpu->epoch ||
		    hook_cpu(state->hook, cpu->id)->since_ns != row->idle_since_ns)
			continue;
		words[HOOK_WORD_ELAPSED_NS] = idle_ns - row->ahead_ns;
		row->ahead_ns = idle_ns;
		add_to_meters(drain->table.root,
		              &(struct entry_difference){
				      .slot = slot, .words = words, .row = row, .now_ns = now_ns });
	}
}

/* Tasks migrate, so without this a cgroup would in time have an entry for every CPU. */
static void retire_all(struct drain *drain, uint64_t now_ns)
{
	struct snapshots *snapshots = &drain->snapshots;

	for (uint32_t i = 0;
	     i < snapshots->count && clock_now_ns(CLOCK_MONOTONIC) < now_ns + EVICTION_TIME_MAX_NS;
	     i++) {
		drain->next_to_retire = (drain->next_to_retire + 1) % snapshots->count;
		if (snapshots_at(snapshots, drain->next_to_retire)->node)
			snapshots_retire(snapshots, &drain->state->accounts, drain->next_to_retire,
			                 clock_now_ns(CLOCK_MONOTONIC));
	}
}

bool drain_make_room(struct drain *drain)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct hook *hook = drain->state->hook;
	struct snapshots *snapshots = &drain->snapshots;

	snapshots_free_discarded(snapshots, &drain->state->accounts, now_ns - DRAIN_GRACE_NS);

	const uint64_t n_entries =
		snapshots->n_used + hook->losses->entries_made - drain->entries_seen;

	if (n_entries <= hook->config.capacity / 2 && !drain->behind && !drain->has_orphans)
		return snapshots->n_retired > 0;
	drain_all(drain);
	if (snapshots->n_used > hook->config.capacity / 2)
		retire_all(drain, now_ns);
	return snapshots->n_retired > 0 || snapshots->n_used > hook->config.capacity / 2;
}

void drain_reclaim(struct drain *drain)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct accounts *accounts = &drain->state->accounts;
	struct cgroup_table *table = &drain->table;
	struct drain_pass pass;

	ringbuf_release(&drain->state->ringbuf);
	drain->changed = false;
	snapshots_free_retired(&drain->snapshots, accounts, now_ns - DRAIN_GRACE_NS);
	if (TAILQ_EMPTY(&table->removed))
		return;

	begin_partial_pass(&pass, drain);
	TAILQ_FOREACH_SAFE(node, &table->removed, removed_link) {
		if (now_ns - node->removed_ns <= DRAIN_GRACE_NS || drain->behind)
			break;
		drain_node(&pass, node);
		drain_changed(&pass);
		snapshots_retire_cgroup(&drain->snapshots, accounts, node, now_ns);
		cgroup_table_free_node(table, node);
	}
}
