#include "daemon/count/bpf/bpf-state.h"

#include "daemon/base/log.h"
#include "daemon/state/fd-bundle.h"
#include "lib/base/array.h"
#include "lib/event/sysfs-pmu.h"
#include "lib/perf/counter.h"
#include "lib/plan/counter-model.h"

#define CAUSE_UNSHARED "BPF cannot read it; use Backend=kernel"
#define CAUSE_REOPENING "it is about to be opened again"
#define CAUSE_UNFLUSHED "the value lacks what the task that is running there has done"

/* The kernel has closed an event well within this time of its deletion from the events map. */
#define CLOSING_MAX_NS (5 * NS_PER_S)

static const struct cpu *cpu_of(const struct bpf_state *state, size_t slot)
{
	return &state->host->cpus->slots[slot];
}

static struct group_site site_of(const struct bpf_state *state, size_t slot, uint64_t closing_fds)
{
	return (struct group_site){ .sysfs = state->host->sysfs,
		                    .budget = state->host->budget,
		                    .paused = state->host->paused,
		                    .cgroup_fd = -1,
		                    .cpu = cpu_of(state, slot)->id,
		                    .core_pmu = cpu_of(state, slot)->pmu,
		                    .closing_fds = closing_fds };
}

static uint64_t open_mask(const struct bpf_state *state, size_t slot)
{
	uint64_t mask = state->rows[slot].inherited;

	for (size_t i = 0; i < state->columns.list.count; i++)
		mask |= (uint64_t)(state->rows[slot].members[i].fd >= 0) << i;
	return mask;
}

static uint64_t paused_mask(const struct bpf_state *state, size_t slot)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < state->columns.list.count; i++)
		mask |= (uint64_t)state->rows[slot].members[i].fault.paused << i;
	return mask;
}

static uint64_t group_mask(const struct event_group *group)
{
	return UINT64_MAX >> (64 - group->size) << group->leader;
}

int bpf_state_grow(struct bpf_state *state)
{
	while (state->n_rows < state->host->cpus->count) {
		_cleanup_free_ struct group_member *members =
			event_group_new_members(state->columns.list.count);
		_cleanup_free_ struct column_activity *activity =
			calloc(state->columns.list.count + 1, sizeof(*activity));

		if (!members || !activity || !ARRAY_APPEND(state->rows, state->n_rows))
			return -ENOMEM;
		state->rows[state->n_rows - 1].members = TAKE(members);
		state->rows[state->n_rows - 1].activity = TAKE(activity);
	}
	return 0;
}

static uint64_t counting_in_idle(const struct columns *columns, const char *sysfs)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < columns->list.count; i++) {
		const struct pmud_event *event = &columns->list.events[i];

		if (event->attr.type != PERF_TYPE_SOFTWARE &&
		    event->attr.type != PERF_TYPE_HARDWARE &&
		    event->attr.type != PERF_TYPE_HW_CACHE && !sysfs_pmu_is_core(sysfs, event->pmu))
			mask |= UINT64_C(1) << i;
	}
	return mask;
}

int bpf_state_new(const struct backend_host *host, struct columns *columns, struct hook *hook,
                  struct bpf_state **ret)
{
	_cleanup_(bpf_state_freep) struct bpf_state *state = malloc(sizeof(*state));

	if (!state) {
		hook_free(hook);
		return -ENOMEM;
	}
	*state = (struct bpf_state){
		.host = host, .columns = *columns, .hook = hook, .paused = host->paused
	};
	*columns = (struct columns){};
	state->counting_in_idle = counting_in_idle(&state->columns, host->sysfs);
	accounts_init(&state->accounts, hook);

	int r = ringbuf_init(&state->ringbuf, hook->fds[HOOK_FD_RINGBUF]);

	if (r >= 0)
		r = bpf_state_grow(state);
	if (r < 0)
		return r;
	*ret = TAKE(state);
	return 0;
}

void bpf_state_free(struct bpf_state *state)
{
	if (!state)
		return;
	for (size_t slot = 0; slot < state->n_rows; slot++) {
		event_group_close(state->rows[slot].members, state->columns.list.count,
		                  state->host->budget);
		free(state->rows[slot].inherited_ids);
		free(state->rows[slot].members);
		free(state->rows[slot].activity);
	}
	state->host->budget->denied -= state->n_denied;
	free(state->rows);
	ringbuf_deinit(&state->ringbuf);
	accounts_deinit(&state->accounts);
	hook_free(state->hook);
	columns_deinit(&state->columns);
	free(state);
}

static void collect_flush_faults(struct bpf_state *state)
{
	state->flush_fault = (struct counter_fault){};
	for (size_t slot = 0; slot < state->n_rows && !state->flush_fault.cause; slot++)
		state->flush_fault = state->rows[slot].flush_fault;
}

/* To be called whenever events have been opened or closed. */
static void collect_faults(struct bpf_state *state)
{
	collect_flush_faults(state);
	for (size_t i = 0; i < state->columns.list.count; i++) {
		state->column_faults[i] = (struct counter_fault){};
		for (size_t slot = 0; slot < state->n_rows && !state->column_faults[i].cause;
		     slot++)
			state->column_faults[i] = state->rows[slot].members[i].fault;
	}

	state->host->budget->denied -= state->n_denied;
	state->n_denied = 0;
	for (size_t slot = 0; slot < state->n_rows; slot++)
		for (size_t i = 0; i < state->columns.list.count; i++)
			state->n_denied += state->rows[slot].members[i].fault.code == -EMFILE;
	state->host->budget->denied += state->n_denied;
	fd_budget_update(state->host->budget);
}

/* The top-down fields among the live columns, whose counts a read of their leader renews. */
static uint64_t fields_mask(const struct bpf_state *state, size_t slot, uint64_t live)
{
	uint64_t mask = 0;

	for (size_t i = state->columns.n_plain; i < state->columns.list.count; i++) {
		const struct pmud_event *event = &state->columns.list.events[i];
		const struct pmud_event *leader = &state->columns.list.events[event->leader];
		const char *pmu = cpu_of(state, slot)->pmu;

		if (event->coverage != EVENT_COVERS_ALL)
			event = event_part_on(event, pmu);
		if (leader->coverage != EVENT_COVERS_ALL)
			leader = event_part_on(leader, pmu);
		if (event && leader && counter_model_needs_slots(event) &&
		    counter_model_is_slots(leader) &&
		    (live >> state->columns.list.events[i].leader & 1))
			mask |= UINT64_C(1) << i;
	}
	return mask & live;
}

static int run_hook(const struct bpf_state *state, size_t slot, uint64_t mode, uint64_t live)
{
	const struct hook_flush arguments = { .mode = mode,
		                              .live = live,
		                              .fields = mode == HOOK_RUN
		                                                ? fields_mask(state, slot, live)
		                                                : 0 };

	return hook_flush(state->hook, cpu_of(state, slot)->id, &arguments);
}

/* A change of mode that fails is tried again at once. HOOK_RUN is also repeated at every flush. */
static void flush_row(struct bpf_state *state, size_t slot, uint64_t mode, uint64_t live)
{
	const struct cpu *cpu = cpu_of(state, slot);
	struct bpf_state_row *row = &state->rows[slot];
	int r = cpu->online ? run_hook(state, slot, mode, live) : 0;

	if (r < 0 && mode != 0)
		r = run_hook(state, slot, mode, live);
	row->flush_fault = counter_fault_of(r < 0 ? CAUSE_UNFLUSHED : NULL, "flush", cpu->id, r);
	if (mode != HOOK_RUN)
		return;

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (row->stalled_ns != 0)
		state->lost_ns += now_ns - row->stalled_ns;
	row->stalled_ns = r < 0 && r != -ENXIO ? now_ns : 0;
}

void bpf_state_reconcile_tasks(struct bpf_state *state)
{
	const uint64_t unexplained = state->hook->losses->unexplained;

	if (unexplained != state->unexplained &&
	    hook_reconcile_tasks(state->hook, state->counts_root) >= 0)
		state->unexplained = unexplained;
}

void bpf_state_flush_cpu(struct bpf_state *state, size_t slot)
{
	const struct bpf_state_row *row = &state->rows[slot];

	flush_row(state, slot, row->stalled_ns != 0 ? HOOK_RUN : 0, row->next_live);
}

void bpf_state_end_flush(struct bpf_state *state)
{
	collect_flush_faults(state);
	bpf_state_reconcile_tasks(state);
}

void bpf_state_flush(struct bpf_state *state)
{
	for (size_t slot = 0; slot < state->n_rows; slot++)
		bpf_state_flush_cpu(state, slot);
	bpf_state_end_flush(state);
}

bool bpf_state_is_surveyed(const struct bpf_state *state, size_t slot)
{
	const struct cpu *cpu = cpu_of(state, slot);

	return cpu->online && state->rows[slot].stalled_ns == 0 && hook_cpu(state->hook, cpu->id);
}

bool bpf_state_survey(struct bpf_state *state)
{
	if (hook_survey(state->hook) < 0) {
		bpf_state_flush(state);
		return false;
	}
	for (size_t slot = 0; slot < state->n_rows; slot++) {
		state->rows[slot].flush_fault.cause = NULL;
		state->rows[slot].idle_since_ns = 0;
		if (!bpf_state_is_surveyed(state, slot))
			bpf_state_flush_cpu(state, slot);
	}
	return true;
}

void bpf_state_set_fault(struct bpf_state *state, struct counter_fault fault)
{
	state->flush_fault = fault;
	for (size_t slot = 0; slot < state->n_rows; slot++)
		state->rows[slot].flush_fault = fault;
}

static void add_to_events_map(const struct bpf_state *state, uint32_t cpu,
                              const struct event_group *group)
{
	for (size_t i = 0; i < group->size; i++) {
		struct group_member *member = &group->members[i];

		if (member->fd < 0)
			continue;

		const int r = hook_set_event(state->hook, cpu, group->leader + i, member->fd);

		if (r >= 0)
			continue;
		member->fault = counter_fault_of(CAUSE_UNSHARED, "share", cpu, r);
		event_group_close(member, 1, state->host->budget);
	}
}

/* Opens the groups in the mask, disabled. */
static void open_groups(const struct bpf_state *state, size_t slot, uint64_t mask,
                        uint64_t closing_fds)
{
	const struct group_site site = site_of(state, slot, closing_fds);

	EVENT_GROUP_FOREACH(group, &state->columns.list, state->rows[slot].members) {
		if (mask >> group.leader & 1)
			event_group_open(&group, &site,
			                 slot > 0 ? &state->rows[slot - 1].members[group.leader]
			                          : NULL);
		add_to_events_map(state, site.cpu, &group);
	}
}

static void enable_groups(const struct bpf_state *state, size_t slot, uint64_t mask)
{
	const struct group_site site = site_of(state, slot, 0);

	EVENT_GROUP_FOREACH(group, &state->columns.list, state->rows[slot].members)
		if (mask >> group.leader & 1)
			event_group_enable(&group, &site);
}

static void disable_groups(const struct bpf_state *state, size_t slot, uint64_t mask)
{
	EVENT_GROUP_FOREACH(group, &state->columns.list, state->rows[slot].members)
		if (mask >> group.leader & 1)
			event_group_disable(&group);
}

static void delete_inherited(struct bpf_state *state, size_t slot, uint64_t mask)
{
	struct bpf_state_row *row = &state->rows[slot];

	for (size_t i = 0; i < state->columns.list.count; i++) {
		if (!((row->inherited & mask) >> i & 1))
			continue;
		hook_set_event(state->hook, cpu_of(state, slot)->id, i, -1);
		state->deleted_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
	row->inherited &= ~mask;
}

/* Moves over the events that both states have, so those never stop. Returns their columns. */
static uint64_t take_groups(struct bpf_state *state, const struct bpf_state *old, size_t slot)
{
	uint64_t taken = 0;

	EVENT_GROUP_FOREACH(group, &state->columns.list, state->rows[slot].members) {
		const size_t old_leader = columns_find_group(&old->columns, &group);

		if (old_leader == SIZE_MAX ||
		    (old->rows[slot].inherited >> old_leader & group_mask(&group) >> group.leader))
			continue;
		for (size_t i = 0; i < group.size; i++) {
			group.members[i] = old->rows[slot].members[old_leader + i];
			old->rows[slot].members[old_leader + i].fd = -1;
			taken |= group_mask(&group);
		}
	}
	return taken;
}

void bpf_state_start(struct bpf_state *state, struct bpf_state *old)
{
	for (size_t slot = 0; slot < state->n_rows; slot++) {
		struct bpf_state_row *row = &state->rows[slot];
		const bool takes_over = old && slot < old->n_rows &&
		                        old->rows[slot].epoch == cpu_of(state, slot)->epoch;

		row->epoch = cpu_of(state, slot)->epoch;
		if (!cpu_of(state, slot)->online)
			continue;

		const uint64_t fresh = takes_over ? ~take_groups(state, old, slot) : UINT64_MAX;

		open_groups(state, slot, fresh,
		            takes_over ? (uint64_t)__builtin_popcountll(open_mask(old, slot)) : 0);
		if (takes_over)
			disable_groups(old, slot, UINT64_MAX << old->columns.n_plain % 64);
		enable_groups(state, slot, fresh);
		row->live = row->next_live = open_mask(state, slot);
		row->paused = paused_mask(state, slot);

		if (old && slot < old->n_rows)
			flush_row(old, slot, HOOK_STOP, 0);
		flush_row(state, slot, HOOK_RUN, row->live);
		if (old && slot < old->n_rows)
			delete_inherited(old, slot, UINT64_MAX);
	}
	if (old) {
		bpf_state_reconcile_tasks(old);
		state->deleted_ns = old->deleted_ns;
	}
	collect_faults(state);
}

int bpf_state_inherit(struct bpf_state *state, size_t slot, size_t column, uint64_t id)
{
	struct bpf_state_row *row = &state->rows[slot];

	if (!(row->live >> column & 1) ||
	    !hook_has_event(state->hook, cpu_of(state, slot)->id, column, id))
		return 0;
	if (!row->inherited_ids)
		row->inherited_ids = calloc(state->columns.list.count, sizeof(*row->inherited_ids));
	if (!row->inherited_ids)
		return -ENOMEM;
	row->inherited_ids[column] = id;
	row->inherited |= UINT64_C(1) << column;
	return 1;
}

uint64_t bpf_state_event_id(const struct bpf_state *state, size_t slot, size_t column)
{
	const struct bpf_state_row *row = &state->rows[slot];
	uint64_t id = 0;

	if (row->inherited >> column & 1)
		return row->inherited_ids[column];
	if (row->members[column].fd >= 0)
		counter_id(row->members[column].fd, &id);
	return id;
}

bool bpf_state_restart(struct bpf_state *state)
{
	bool stopped = false;

	for (size_t slot = 0; slot < state->n_rows; slot++)
		stopped |= run_hook(state, slot, HOOK_RUN, state->rows[slot].live) > 0;
	return stopped;
}

/* Opens a second copy of the group, which is never enabled, to see which members fail. */
static void diagnose_group(const struct bpf_state *state, size_t slot,
                           const struct event_group *group)
{
	const struct group_site site = site_of(state, slot, group->size);
	struct group_member members[HOOK_COLUMNS_MAX];
	const struct event_group trial = { group->events, members, group->size, 0 };

	for (size_t i = 0; i < group->size; i++)
		members[i] = GROUP_MEMBER_EMPTY;
	event_group_open(&trial, &site, NULL);
	event_group_close(members, group->size, state->host->budget);

	for (size_t i = 0; i < group->size; i++) {
		if (open_mask(state, slot) >> (group->leader + i) & 1)
			continue;
		if (!members[i].fault.cause && !members[i].elsewhere)
			members[i].fault = counter_fault_of(CAUSE_REOPENING, NULL, 0, -EAGAIN);
		group->members[i].elsewhere = members[i].elsewhere;
		group->members[i].fault = members[i].fault;
	}
}

void bpf_state_diagnose(struct bpf_state *state)
{
	state->paused = false;
	for (size_t slot = 0; slot < state->n_rows; slot++)
		EVENT_GROUP_FOREACH(group, &state->columns.list, state->rows[slot].members)
			if (cpu_of(state, slot)->online &&
			    (group_mask(&group) & ~open_mask(state, slot)) != 0)
				diagnose_group(state, slot, &group);
	collect_faults(state);
}

static bool is_pinned_out(const struct bpf_state *state, size_t slot,
                          const struct event_group *group)
{
	const struct bpf_state_row *row = &state->rows[slot];

	if (!(row->inherited >> group->leader & 1))
		return event_group_is_pinned_out(group);
	return !hook_has_event(state->hook, cpu_of(state, slot)->id, group->leader,
	                       row->inherited_ids[group->leader]);
}

static bool must_reopen(const struct bpf_state *state, size_t slot, const struct event_group *group,
                        bool retry_all)
{
	if (state->rows[slot].maybe_dead)
		return true;
	if (!cpu_of(state, slot)->online)
		return false;
	if (state->paused != state->host->paused &&
	    event_group_uses_core_pmu(group, state->host->sysfs))
		return true;
	if (retry_all && (open_mask(state, slot) & group_mask(group)) == 0)
		return true;

	/* A new event with :D may have lost to the inherited one that it replaces. */
	const bool replacing = state->deleted_ns != 0 &&
	                       clock_now_ns(CLOCK_MONOTONIC) - state->deleted_ns < CLOSING_MAX_NS;

	if ((retry_all || replacing) && is_pinned_out(state, slot, group))
		return true;
	return event_group_wants_retry(group, state->host->budget);
}

bool bpf_state_release(struct bpf_state *state, bool retry_all)
{
	bool changes = false;

	for (size_t slot = 0; slot < state->n_rows; slot++) {
		struct bpf_state_row *row = &state->rows[slot];

		row->maybe_dead |= row->epoch != cpu_of(state, slot)->epoch;
		EVENT_GROUP_FOREACH(group, &state->columns.list, state->rows[slot].members)
			if (must_reopen(state, slot, &group, retry_all))
				row->wanted |= group_mask(&group);
		if (row->wanted == 0 && !row->maybe_dead)
			continue;
		row->next_live = row->live & ~row->wanted;
		changes = true;

		/* Trying again to open an event that is closed is no reason to interrupt a CPU. */
		if (row->next_live != row->live || row->maybe_dead)
			flush_row(state, slot, HOOK_RUN, row->next_live);
	}
	state->paused = state->host->paused;
	return changes;
}

bool bpf_state_reopen(struct bpf_state *state)
{
	bool changed = false;

	for (size_t slot = 0; slot < state->n_rows; slot++) {
		struct bpf_state_row *row = &state->rows[slot];
		const struct cpu *cpu = cpu_of(state, slot);
		const uint64_t wanted = row->wanted;

		row->wanted = 0;
		row->maybe_dead = false;
		row->epoch = cpu->epoch;
		if (wanted == 0)
			continue;

		changed |= (open_mask(state, slot) & wanted) != 0;
		disable_groups(state, slot, wanted);
		delete_inherited(state, slot, wanted);
		for (size_t i = 0; i < state->columns.list.count; i++) {
			if (!(wanted >> i & 1))
				continue;
			hook_set_event(state->hook, cpu->id, i, -1);
			event_group_close(&row->members[i], 1, state->host->budget);
			row->members[i] = GROUP_MEMBER_EMPTY;
			row->activity[i].waiting_ns = 0;
		}
		if (cpu->online) {
			open_groups(state, slot, wanted, 0);
			enable_groups(state, slot, wanted);
		}
		if (open_mask(state, slot) != row->next_live)
			flush_row(state, slot, HOOK_RUN, open_mask(state, slot));
		row->next_live = open_mask(state, slot);
		changed |= (row->next_live & wanted) != 0;
		row->paused |= paused_mask(state, slot);
	}
	collect_faults(state);
	return changed;
}

void bpf_state_commit(struct bpf_state *state)
{
	for (struct bpf_state_row *row = state->rows; row < state->rows + state->n_rows; row++) {
		row->live = row->next_live;
		row->paused &= ~row->live;
	}
}

void bpf_state_unstore_events(const struct backend_host *host)
{
	/* Removal is by name, so dropping an unclaimed bundle later would drop a new one too. */
	for (int fd = -1; (fd = fd_store_take(host->store, STORED_EVENTS_NAME)) >= 0;)
		close(fd);
	fd_store_remove(host->store, STORED_EVENTS_NAME);
}

void bpf_state_store_events(const struct bpf_state *state)
{
	const size_t n_columns = state->columns.list.count;

	if (!state->host->store->available || state->host->store->pins)
		return;

	_cleanup_free_ int *fds = calloc(state->n_rows * n_columns + 1, sizeof(*fds));

	for (size_t i = 0; fds && i < state->n_rows * n_columns; i++)
		fds[i] = state->rows[i / n_columns].members[i % n_columns].fd;

	_cleanup_close_ int bundle_fd =
		fds ? fd_bundle_new(fds, state->n_rows * n_columns) : -ENOMEM;

	/* An old bundle is better than none: a new daemon takes from it the events that it wants.
	 */
	if (bundle_fd < 0) {
		log_warning("cannot leave the events with systemd: %s; a restart may lose counts",
		            strerror(-bundle_fd));
		return;
	}
	bpf_state_unstore_events(state->host);
	fd_store_add(state->host->store, STORED_EVENTS_NAME, &bundle_fd, 1);

	/* The daemon that came before may have stored each event by itself. */
	if (state->host->store->count > 0)
		fd_store_remove(state->host->store, STORED_EVENT_NAME);
}

void bpf_state_stop(struct bpf_state *state)
{
	for (size_t slot = 0; slot < state->n_rows; slot++) {
		flush_row(state, slot, HOOK_STOP, 0);
		disable_groups(state, slot, UINT64_MAX);
		delete_inherited(state, slot, UINT64_MAX);
	}
	hook_unstore(state->hook, state->host->store);
}

bool bpf_state_column_open(const struct bpf_state *state, size_t column)
{
	for (size_t slot = 0; slot < state->n_rows; slot++)
		if (state->rows[slot].live >> column & 1)
			return true;
	return false;
}
