#include "daemon/count/bpf/drain.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/list.h"

/* A removed cgroup's entries are kept this long, since its last task may still be switching out. */
#define GRACE_NS (100 * NS_PER_MS)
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
	CHUNK = 16
};

/* An entry of a cgroup that is not in the table. */
struct orphan_entry {
	uint64_t key;
	uint64_t elapsed_ns;
	/* The nearest ancestor that is in the table, or NULL if the entry names none. */
	struct cgroup_node *ancestor;
};

struct drain_pass {
	struct drain *drain;
	uint64_t now_ns;
	struct orphan_entry *orphans;
	size_t n_orphans;
};

struct entry_snapshot *drain_add_snapshot(struct drain *drain, struct cgroup_node *node,
                                          uint32_t cpu, size_t slot)
{
	const size_t n_words = hook_words(&drain->state->hook->config);
	_cleanup_free_ struct entry_snapshot *snapshot =
		calloc(1, sizeof(*snapshot) + n_words * sizeof(uint64_t));

	if (!snapshot || id_map_put(&drain->snapshots, hook_key(node->id, cpu), snapshot) < 0)
		return NULL;
	*snapshot = (struct entry_snapshot){ shared_cgroup_of(node)->snapshots, node, cpu,
		                             (uint32_t)slot };
	shared_cgroup_of(node)->snapshots = snapshot;
	return TAKE(snapshot);
}

/* link is the pointer that leads to the snapshot in its cgroup's list. */
static void free_snapshot(struct drain *drain, struct entry_snapshot **link)
{
	struct entry_snapshot *snapshot = *link;

	*link = snapshot->next;
	id_map_remove(&drain->snapshots, hook_key(snapshot->node->id, snapshot->cpu));
	free(snapshot);
}

void drain_clear_snapshots(struct drain *drain)
{
	CGROUP_TABLE_FOREACH(node, &drain->table)
		while (shared_cgroup_of(node)->snapshots)
			free_snapshot(drain, &shared_cgroup_of(node)->snapshots);
	id_map_deinit(&drain->snapshots);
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
static void mark_behind(struct drain *drain, uint32_t cpu, int code)
{
	drain->behind = true;
	for (size_t slot = 0; slot < drain->state->n_rows; slot++)
		drain->state->rows[slot].flush_fault =
			counter_fault_of(CAUSE_BEHIND, "read", cpu, code);
}

static struct orphan_entry orphan_of(const struct drain *drain, uint64_t key, const uint64_t *words)
{
	const struct hook_config *config = &drain->state->hook->config;
	const uint64_t *tail = &words[hook_tail(config)];
	struct orphan_entry orphan = { key, words[HOOK_WORD_ELAPSED_NS], NULL };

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

static struct entry_snapshot *snapshot_for_new_entry(struct drain_pass *pass, uint64_t key,
                                                     const uint64_t *words)
{
	struct drain *drain = pass->drain;
	struct cgroup_node *node = cgroup_table_find(&drain->table, key >> HOOK_CPU_BITS);
	const uint32_t cpu = (uint32_t)(key % (1 << HOOK_CPU_BITS));
	size_t slot = 0;

	if (!node) {
		struct orphan_entry *orphan = ARRAY_APPEND(pass->orphans, pass->n_orphans);

		if (orphan)
			*orphan = orphan_of(drain, key, words);
		return NULL;
	}

	struct entry_snapshot *snapshot = NULL;

	if (cpus_slot_of(drain->host->cpus, cpu, &slot) >= 0 && bpf_state_grow(drain->state) >= 0)
		snapshot = drain_add_snapshot(drain, node, cpu, slot);
	if (!snapshot)
		mark_behind(drain, cpu, -ENOMEM);
	return snapshot;
}

/* Returns whether some event has waited. */
static bool take_differences(struct entry_snapshot *snapshot, const struct hook_config *config,
                             const uint64_t *words, uint64_t *ret)
{
	const size_t first_timed = HOOK_WORD_COLUMNS + config->n_plain;
	uint64_t previous = 0;
	bool waited = false;

	for (size_t i = 0; i < hook_words(config); i++) {
		uint64_t growth = (int64_t)(words[i] - snapshot->words[i]) > 0
		                          ? words[i] - snapshot->words[i]
		                          : 0;

		/*
		 * An entry can be copied in mid-update. A wait without its enabled time is left for
		 * the next drain.
		 */
		if (i >= first_timed && i < hook_tail(config) &&
		    (i - first_timed) % HOOK_TIMED_WORDS == HOOK_TIMED_WAITED_NS) {
			growth = MIN(growth, previous);
			waited |= growth > 0;
		}
		snapshot->words[i] += growth;
		ret[i] = previous = growth;
	}
	return waited;
}

static const uint64_t *grown_tail(const struct hook_config *config, const uint64_t *differences)
{
	const size_t end = MIN(hook_tail(config) + HOOK_TAIL_ANCESTORS, hook_words(config));
	uint64_t any = 0;

	for (size_t i = hook_tail(config); i < end; i++)
		any |= differences[i];
	return any != 0 ? &differences[hook_tail(config)] : NULL;
}

static void drain_entry(struct drain_pass *pass, struct entry_snapshot *snapshot,
                        const uint64_t *words)
{
	struct drain *drain = pass->drain;
	const struct hook_config *config = &drain->state->hook->config;
	struct shared_meter *meter = NULL;
	uint64_t differences[HOOK_WORDS_MAX];

	if (words[HOOK_WORD_ELAPSED_NS] == 0)
		return;
	if (snapshot->words[HOOK_WORD_CREATED_NS] != words[HOOK_WORD_CREATED_NS])
		memset(snapshot->words, 0, hook_words(config) * sizeof(uint64_t));
	if (snapshot->words[HOOK_WORD_ELAPSED_NS] == words[HOOK_WORD_ELAPSED_NS])
		return;

	const struct cpu *cpu = &drain->host->cpus->slots[snapshot->slot];
	const struct bpf_state_row *row = &drain->state->rows[snapshot->slot];
	const bool maybe_dead = cpu->online && (row->maybe_dead || row->epoch != cpu->epoch);

	differences[HOOK_WORD_ELAPSED_NS] = 0;
	drain->multiplexed |= take_differences(snapshot, config, words, differences);

	const struct entry_difference difference = { .slot = snapshot->slot,
		                                     .words = differences,
		                                     .tail = grown_tail(config, differences),
		                                     .row = row,
		                                     .maybe_dead = maybe_dead,
		                                     .now_ns = pass->now_ns };

	/* The hook counts a CPU's offline time as idle time in the root cgroup. */
	if (maybe_dead && !snapshot->node->parent && cpu->epoch_start_ns > 0)
		differences[HOOK_WORD_ELAPSED_NS] =
			MIN(differences[HOOK_WORD_ELAPSED_NS], pass->now_ns - cpu->epoch_start_ns);

	for (struct cgroup_node *node = snapshot->node; node; node = node->parent)
		LIST_FOREACH(meter, &shared_cgroup_of(node)->meters, link)
			shared_meter_add(meter, &difference);
}

/*
 * A drain is mostly cache misses, in a chain of five pointers for each entry. Following one pointer
 * of many chains at a time lets those misses overlap.
 */
static void prefetch_chunk(struct entry_snapshot *const *snapshots, size_t count)
{
	const struct shared_meter *meters[CHUNK];

	for (size_t i = 0; i < count; i++)
		meters[i] = snapshots[i] ? LIST_FIRST(&shared_cgroup_of(snapshots[i]->node)->meters)
		                         : NULL;
	for (size_t i = 0; i < count; i++)
		if (meters[i])
			__builtin_prefetch(meters[i]->rows);
	for (size_t i = 0; i < count; i++)
		if (meters[i])
			shared_meter_prefetch(meters[i], snapshots[i]->slot);
}

static void drain_entries(void *userdata, const uint64_t *keys, const uint64_t *words, size_t count)
{
	struct drain_pass *pass = userdata;
	const size_t n_words = hook_words(&pass->drain->state->hook->config);
	struct entry_snapshot *snapshots[CHUNK];

	for (size_t done = 0; done < count; done += CHUNK) {
		const size_t size = MIN(count - done, CHUNK);

		for (size_t i = 0; i < size; i++) {
			snapshots[i] = id_map_get(&pass->drain->snapshots, keys[done + i]);
			__builtin_prefetch(snapshots[i]);
		}
		prefetch_chunk(snapshots, size);
		for (size_t i = 0; i < size; i++) {
			const uint64_t *entry = words + (done + i) * n_words;

			if (!snapshots[i])
				snapshots[i] = snapshot_for_new_entry(pass, keys[done + i], entry);
			if (snapshots[i])
				drain_entry(pass, snapshots[i], entry);
		}
	}
}

/*
 * Charges the orphans' time to the cgroups that lack it, and deletes them. An orphan that is not
 * due to a lost notification or an unlistable directory is either of a cgroup outside the mounted
 * subtree, or holds a removed cgroup's last microseconds.
 */
static void charge_orphans(struct drain *drain, const struct orphan_entry *orphans, size_t count)
{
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
		hook_delete_entry(drain->state->hook, orphan->key);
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
	struct drain_pass pass = { .drain = drain, .now_ns = clock_now_ns(CLOCK_MONOTONIC) };
	const struct bpf_state *state = drain->state;

	drain->charged.entries_made = state->hook->losses->entries_made;
	drain->drained_ns = clock_now_ns(CLOCK_REALTIME);
	drain->behind = false;

	const int r = hook_visit_entries(state->hook, drain_entries, &pass);

	/* Single look-ups are slower, but a reading must never be older than its request. */
	if (r < 0 && drain->table.root)
		drain_subtree(drain, drain->table.root);
	charge_losses(drain);

	/* A notification that is still unread may be about one of the orphans. */
	if (!drain->needs_rescan && ringbuf_end(&state->ringbuf) == state->ringbuf.position &&
	    state->hook->losses->notifications == drain->charged.notifications) {
		charge_orphans(drain, pass.orphans, pass.n_orphans);
		drain->missed_cgroups = false;
	}
	free(pass.orphans);
}

static void drain_node(struct drain *drain, const struct cgroup_node *node)
{
	struct drain_pass pass = { .drain = drain, .now_ns = clock_now_ns(CLOCK_MONOTONIC) };

	for (size_t slot = 0; slot < drain->host->cpus->count; slot++) {
		const uint32_t cpu = drain->host->cpus->slots[slot].id;
		const int r = hook_visit_entry(drain->state->hook, hook_key(node->id, cpu),
		                               drain_entries, &pass);

		if (r < 0)
			mark_behind(drain, cpu, r);
	}
}

void drain_subtree(struct drain *drain, struct cgroup_node *top)
{
	for (struct cgroup_node *node = top; node; node = cgroup_table_next(node, top))
		drain_node(drain, node);
	charge_losses(drain);
}

size_t drain_look_ups_max(const struct drain *drain)
{
	/* A look-up costs about as much as 4 entries of a batch, or 200 empty buckets. */
	if (drain->table.n_unlistable > 0 || drain->missed_cgroups)
		return 0;
	return id_map_count(&drain->snapshots) / 4 + drain->state->hook->config.capacity / 200;
}

void drain_unreported(struct drain *drain)
{
	const struct cgroup_node *node = NULL;
	size_t look_ups = 0;

	for (node = drain->unreported; node; node = TAILQ_NEXT(node, removed_link))
		look_ups += drain->host->cpus->count;
	if (look_ups > drain_look_ups_max(drain) || drain->missed_cgroups) {
		drain_all(drain);
		return;
	}
	for (node = drain->unreported; node; node = TAILQ_NEXT(node, removed_link))
		drain_node(drain, node);
	charge_losses(drain);
}

bool drain_is_map_half_full(const struct drain *drain)
{
	const struct hook *hook = drain->state->hook;

	return id_map_count(&drain->snapshots) +
	               (hook->losses->entries_made - drain->charged.entries_made) >
	       hook->config.capacity / 2;
}

/*
 * Deletes the entries that have not changed since the last drain. Tasks migrate, so otherwise a
 * cgroup would in time have an entry for every CPU.
 */
static void evict(struct drain *drain)
{
	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + EVICTION_TIME_MAX_NS;
	const struct hook *hook = drain->state->hook;
	struct cgroup_table *table = &drain->table;

	for (struct cgroup_node *node = table->root;
	     node && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns;
	     node = cgroup_table_next(node, NULL)) {
		for (struct entry_snapshot **link = &shared_cgroup_of(node)->snapshots; *link;) {
			if (hook_evict(hook, node->id, (*link)->cpu,
			               (*link)->words[HOOK_WORD_ELAPSED_NS]))
				free_snapshot(drain, link);
			else
				link = &(*link)->next;
		}
	}
}

void drain_reclaim(struct drain *drain)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct cgroup_table *table = &drain->table;

	ringbuf_release(&drain->state->ringbuf);
	drain->changed = false;
	if (drain_is_map_half_full(drain))
		evict(drain);

	TAILQ_FOREACH_SAFE(node, &table->removed, removed_link) {
		if (now_ns - node->removed_ns <= GRACE_NS)
			break;
		drain_node(drain, node);
		if (drain->behind)
			break;
		while (shared_cgroup_of(node)->snapshots) {
			hook_delete_entry(
				drain->state->hook,
				hook_key(node->id, shared_cgroup_of(node)->snapshots->cpu));
			free_snapshot(drain, &shared_cgroup_of(node)->snapshots);
		}
		cgroup_table_free_node(table, node);
	}
}
