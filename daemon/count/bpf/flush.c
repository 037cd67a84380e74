#include "daemon/count/bpf/flush.h"

/*
 * An idle CPU's hardware events count only its interrupts. They reach the root cgroup when the CPU
 * next runs a task, or at a reading this long after it last did.
 */
#define IDLE_MAX_NS (10 * NS_PER_S)

/* A CPU that was left out makes no reading partial if it has attributed within this time. */
#define RECENT_NS (10 * NS_PER_MS)

struct flush {
	struct drain *drain;
	enum flush_mode mode;
	bool for_all;
	/* CLOCK_MONOTONIC: a time before the survey. */
	uint64_t started_ns;
	/* The root cgroup is wanted, and for how long an idle CPU may then be left alone. */
	bool for_root;
	uint64_t idle_max_ns;
};

static bool is_wanted(const struct flush *flush, const struct cgroup_node *node)
{
	const struct shared_cgroup *cgroup = shared_cgroup_of(node);

	return flush->for_all ? !LIST_EMPTY(&cgroup->meters)
	                      : cgroup->selected_in == flush->drain->n_flushes;
}

static bool is_beneath_wanted(const struct flush *flush, const struct cgroup_node *node)
{
	while (node && !is_wanted(flush, node))
		node = node->parent;
	return node != NULL;
}

/* For how long the root's events allow an idle CPU to be left alone. */
static uint64_t idle_max_ns(const struct drain *drain)
{
	const struct shared_meter *meter = NULL;
	uint64_t max_ns = UINT64_MAX;

	LIST_FOREACH(meter, &shared_cgroup_of(drain->table.root)->meters, link) {
		for (size_t i = 0; i < meter->profile->events.count; i++) {
			const struct column_source *source = &meter->counters[i].source;

			if (source->kind != SOURCE_PLAIN && source->kind != SOURCE_TIMED)
				continue;
			if (drain->state->counting_in_idle >> source->column & 1)
				return 0;
			if (source->kind == SOURCE_TIMED && meter->counters[i].since_ns != 0)
				max_ns = IDLE_MAX_NS;
		}
	}
	return max_ns;
}

static void mark_unflushed(struct drain *drain, struct cgroup_node *node)
{
	drain->has_unflushed = true;
	for (node = node ? node : drain->table.root; node; node = node->parent)
		shared_cgroup_of(node)->unflushed_in = drain->n_flushes;
}

static void flush_if_needed(const struct flush *flush, size_t slot)
{
	struct drain *drain = flush->drain;
	const struct cpu *cpu = &drain->host->cpus->slots[slot];
	const volatile struct hook_cpu *seen = hook_cpu(drain->state->hook, cpu->id);
	const uint64_t since_ns = seen->since_ns;
	const uint64_t running = seen->running;

	/* On a busy host, most CPUs do this by themselves while the first few are flushed. */
	if (since_ns >= flush->started_ns)
		return;
	if (running == HOOK_RUNNING_IDLE) {
		if (!flush->for_root)
			return;
		if (flush->mode == FLUSH_FRESH && flush->started_ns - since_ns > flush->idle_max_ns)
			bpf_state_flush_cpu(drain->state, slot);
		else
			drain->state->rows[slot].idle_since_ns = since_ns;
		return;
	}

	struct cgroup_node *node = cgroup_table_find(&drain->table, running);

	if (node && !is_beneath_wanted(flush, node))
		return;
	if (flush->mode == FLUSH_FRESH || !cpu->nohz_full)
		bpf_state_flush_cpu(drain->state, slot);
	else if (flush->started_ns - since_ns > RECENT_NS)
		mark_unflushed(drain, node);
}

static void begin_flush(struct drain *drain)
{
	drain->n_flushes++;
	drain->has_unflushed = false;
	drain->state->counts_root = !LIST_EMPTY(&shared_cgroup_of(drain->table.root)->meters);
}

void flush_for_meters(struct drain *drain, struct meter *const *meters, size_t count,
                      enum flush_mode mode)
{
	struct bpf_state *state = drain->state;
	struct flush flush = { drain, mode, !meters, clock_now_ns(CLOCK_MONOTONIC), false, 0 };

	begin_flush(drain);
	for (size_t i = 0; meters && i < count; i++)
		shared_cgroup_of(((const struct shared_meter *)meters[i])->node)->selected_in =
			drain->n_flushes;
	flush.for_root = drain->table.root->id == HOOK_ROOT_CGROUP_ID &&
	                 is_wanted(&flush, drain->table.root);
	if (flush.for_root)
		flush.idle_max_ns = idle_max_ns(drain);

	if (!bpf_state_survey(state))
		return;
	for (size_t slot = 0; slot < state->n_rows; slot++)
		if (bpf_state_is_surveyed(state, slot))
			flush_if_needed(&flush, slot);
	bpf_state_end_flush(state);
	if (flush.for_root)
		drain_idle_time(drain, flush.started_ns);
}

void flush_for_changes(struct drain *drain)
{
	struct bpf_state *state = drain->state;

	if (!bpf_state_survey(state))
		return;
	for (size_t slot = 0; slot < state->n_rows; slot++) {
		if (!bpf_state_is_surveyed(state, slot))
			continue;

		const uint64_t running =
			hook_cpu(state->hook, drain->host->cpus->slots[slot].id)->running;
		const struct cgroup_node *node = cgroup_table_find(&drain->table, running);

		if (running == HOOK_RUNNING_UNKNOWN || (node && node->removed_ns != 0))
			bpf_state_flush_cpu(state, slot);
	}
	bpf_state_end_flush(state);
}

void flush_all(struct drain *drain)
{
	begin_flush(drain);

	/* The root cgroup may be about to get a meter. */
	drain->state->counts_root = true;
	drain->state->unexplained = 0;
	bpf_state_flush(drain->state);
}

const struct counter_fault *flush_fault_of(const struct drain *drain,
                                           const struct cgroup_node *node)
{
	static const struct counter_fault fault = { .cause = CAUSE_NOHZ_FULL };

	if (!drain->has_unflushed || node->removed_ns != 0)
		return NULL;
	return shared_cgroup_of(node)->unflushed_in == drain->n_flushes ? &fault : NULL;
}
