#include "daemon/count/bpf/bpf-state.h"

#include "lib/base/array.h"

#define CAUSE_UNFLUSHED "the value lacks what the task that is running there has done"

static struct group row_group(const struct rig *rig, size_t slot, size_t leader)
{
	struct group group = columns_group(&rig->columns, leader);

	group.cells = &rig->rows[slot].cells[leader];
	return group;
}

static struct group whole_row(const struct rig *rig, size_t slot)
{
	return (struct group){ rig->columns.list.events, rig->rows[slot].cells,
		               rig->columns.list.count };
}

static const struct cpu *cpu_of(const struct rig *rig, size_t slot)
{
	return &rig->host->cpus->slots[slot];
}

static uint64_t open_mask(const struct rig *rig, size_t slot)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < rig->columns.list.count; i++)
		mask |= (uint64_t)(rig->rows[slot].cells[i].fd >= 0) << i;
	return mask;
}

static uint64_t paused_mask(const struct rig *rig, size_t slot)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < rig->columns.list.count; i++)
		mask |= (uint64_t)rig->rows[slot].cells[i].fault.paused << i;
	return mask;
}

static uint64_t group_mask(const struct group *group, size_t leader)
{
	return UINT64_MAX >> (64 - group->size) << leader;
}

int rig_grow(struct rig *rig)
{
	while (rig->n_rows < rig->host->cpus->count) {
		_cleanup_free_ struct cell *cells =
			calloc(rig->columns.list.count + 1, sizeof(*cells));
		struct rig_row *row = cells ? ARRAY_APPEND(rig->rows, rig->n_rows) : NULL;

		if (!row)
			return -ENOMEM;
		for (size_t i = 0; i < rig->columns.list.count; i++)
			cells[i] = CELL_EMPTY;
		row->cells = TAKE(cells);
	}
	return 0;
}

int rig_new(const struct backend_host *host, struct columns *columns, struct hook *hook,
            struct rig **ret)
{
	_cleanup_(rig_freep) struct rig *rig = malloc(sizeof(*rig));

	if (!rig) {
		hook_free(hook);
		return -ENOMEM;
	}
	*rig = (struct rig){
		.host = host, .columns = *columns, .hook = hook, .paused = host->paused
	};
	*columns = (struct columns){};

	int r = notices_init(&rig->notices, hook->fds[HOOK_FD_NOTICES]);

	if (r >= 0)
		r = rig_grow(rig);
	if (r < 0)
		return r;
	*ret = TAKE(rig);
	return 0;
}

void rig_free(struct rig *rig)
{
	if (!rig)
		return;
	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		const struct group all = whole_row(rig, slot);

		group_close(&all, rig->host->budget);
		free(rig->rows[slot].cells);
	}
	rig->host->budget->denied -= rig->n_denied;
	free(rig->rows);
	notices_deinit(&rig->notices);
	hook_free(rig->hook);
	columns_deinit(&rig->columns);
	free(rig);
}

static void count_denied(struct rig *rig)
{
	rig->host->budget->denied -= rig->n_denied;
	rig->n_denied = 0;
	for (size_t slot = 0; slot < rig->n_rows; slot++)
		for (size_t i = 0; i < rig->columns.list.count; i++)
			rig->n_denied += rig->rows[slot].cells[i].fault.code == -EMFILE;
	rig->host->budget->denied += rig->n_denied;
	fd_budget_update(rig->host->budget);
}

/* An order that fails is given again, at once and then with every flush. */
static void flush_row(struct rig *rig, size_t slot, uint64_t mode, uint64_t live)
{
	const struct cpu *cpu = cpu_of(rig, slot);
	struct rig_row *row = &rig->rows[slot];
	int r = cpu->online ? hook_flush(rig->hook, cpu->id, mode, live) : 0;

	if (r < 0 && mode != 0)
		r = hook_flush(rig->hook, cpu->id, mode, live);
	row->flush_fault = (struct fault){
		.cause = r < 0 ? CAUSE_UNFLUSHED : NULL, .verb = "flush", .cpu = cpu->id, .code = r
	};
	if (mode != HOOK_RUN)
		return;

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (row->stalled_ns != 0)
		rig->lost_ns += now_ns - row->stalled_ns;
	row->stalled_ns = r < 0 && r != -ENXIO ? now_ns : 0;
}

void rig_settle_tasks(struct rig *rig)
{
	const uint64_t unexplained = rig->hook->losses->unexplained;

	if (unexplained != rig->unexplained && hook_settle_tasks(rig->hook) >= 0)
		rig->unexplained = unexplained;
}

void rig_flush(struct rig *rig)
{
	for (size_t slot = 0; slot < rig->n_rows; slot++)
		flush_row(rig, slot, rig->rows[slot].stalled_ns != 0 ? HOOK_RUN : 0,
		          rig->rows[slot].next_live);
	rig_settle_tasks(rig);
}

static void hand_to_hook(const struct rig *rig, size_t slot, const struct group *group,
                         size_t leader)
{
	for (size_t i = 0; i < group->size; i++) {
		struct cell *cell = &group->cells[i];
		const int r = cell->fd >= 0 ? hook_set_event(rig->hook, cpu_of(rig, slot)->id,
		                                             leader + i, cell->fd)
		                            : 0;

		if (r >= 0)
			continue;
		cell->fault = (struct fault){ .cause = "BPF cannot read it; use Backend=kernel",
			                      .verb = "share",
			                      .cpu = cpu_of(rig, slot)->id,
			                      .code = r };
		group_close(&(struct group){ &group->events[i], cell, 1 }, rig->host->budget);
	}
}

/* Opens the groups in the mask, disabled. */
static void open_groups(const struct rig *rig, size_t slot, uint64_t mask, uint64_t credit)
{
	const struct group_site site = {
		.host = rig->host, .cgroup_fd = -1, .cpu = cpu_of(rig, slot), .credit = credit
	};
	struct group group = {};

	for (size_t leader = 0; leader < rig->columns.list.count; leader += group.size) {
		group = row_group(rig, slot, leader);
		if (mask >> leader & 1)
			group_open(&group, &site,
			           slot > 0 ? &rig->rows[slot - 1].cells[leader] : NULL);
		hand_to_hook(rig, slot, &group, leader);
	}
}

static void enable_groups(const struct rig *rig, size_t slot, uint64_t mask)
{
	const struct group_site site = { .host = rig->host, .cpu = cpu_of(rig, slot) };
	struct group group = {};

	for (size_t leader = 0; leader < rig->columns.list.count; leader += group.size) {
		group = row_group(rig, slot, leader);
		if (mask >> leader & 1)
			group_enable(&group, &site);
	}
}

static void disable_groups(const struct rig *rig, size_t slot, uint64_t mask)
{
	struct group group = {};

	for (size_t leader = 0; leader < rig->columns.list.count; leader += group.size) {
		group = row_group(rig, slot, leader);
		if (mask >> leader & 1)
			group_disable(&group);
	}
}

/* Moves over the events that both rigs have, which so never stop. Returns their columns. */
static uint64_t take_groups(struct rig *rig, const struct rig *old, size_t slot)
{
	struct group group = {};
	uint64_t taken = 0;

	for (size_t leader = 0; leader < rig->columns.list.count; leader += group.size) {
		group = row_group(rig, slot, leader);

		const size_t old_leader = columns_find_group(&old->columns, &group);

		for (size_t i = 0; old_leader != SIZE_MAX && i < group.size; i++) {
			group.cells[i] = old->rows[slot].cells[old_leader + i];
			old->rows[slot].cells[old_leader + i].fd = -1;
			taken |= group_mask(&group, leader);
		}
	}
	return taken;
}

void rig_start(struct rig *rig, struct rig *old)
{
	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		struct rig_row *row = &rig->rows[slot];
		const bool takes_over = old && slot < old->n_rows &&
		                        old->rows[slot].epoch == cpu_of(rig, slot)->epoch;

		row->epoch = cpu_of(rig, slot)->epoch;
		if (!cpu_of(rig, slot)->online)
			continue;

		const uint64_t fresh = takes_over ? ~take_groups(rig, old, slot) : UINT64_MAX;

		open_groups(rig, slot, fresh,
		            takes_over ? (uint64_t)__builtin_popcountll(open_mask(old, slot)) : 0);
		if (takes_over)
			disable_groups(old, slot, UINT64_MAX << old->columns.n_plain % 64);
		enable_groups(rig, slot, fresh);
		row->live = row->next_live = open_mask(rig, slot);
		row->paused = paused_mask(rig, slot);

		if (old && slot < old->n_rows)
			flush_row(old, slot, HOOK_STOP, 0);
		flush_row(rig, slot, HOOK_RUN, row->live);
	}
	if (old)
		rig_settle_tasks(old);
	count_denied(rig);
}

bool rig_restart(struct rig *rig)
{
	bool stopped = false;

	for (size_t slot = 0; slot < rig->n_rows; slot++)
		stopped |= hook_flush(rig->hook, cpu_of(rig, slot)->id, HOOK_RUN,
		                      rig->rows[slot].live) > 0;
	return stopped;
}

/* The trial is a second copy of the group, which is never enabled. */
static void explain_group(const struct rig *rig, size_t slot, const struct group *group)
{
	const struct group_site site = {
		.host = rig->host, .cgroup_fd = -1, .cpu = cpu_of(rig, slot), .credit = group->size
	};
	struct cell cells[HOOK_COLUMNS_MAX];
	const struct group trial = { group->events, cells, group->size };

	for (size_t i = 0; i < group->size; i++)
		cells[i] = CELL_EMPTY;
	group_open(&trial, &site, NULL);
	group_close(&trial, rig->host->budget);

	for (size_t i = 0; i < group->size; i++) {
		const struct fault passing = { .cause = "it is about to be opened again",
			                       .code = -EAGAIN };

		if (group->cells[i].fd >= 0)
			continue;
		group->cells[i].elsewhere = cells[i].elsewhere;
		group->cells[i].fault =
			cells[i].fault.cause || cells[i].elsewhere ? cells[i].fault : passing;
	}
}

void rig_explain(struct rig *rig)
{
	struct group group = {};

	rig->paused = false;
	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		for (size_t leader = 0;
		     cpu_of(rig, slot)->online && leader < rig->columns.list.count;
		     leader += group.size) {
			group = row_group(rig, slot, leader);
			if (group_descriptors(&group) < group.size)
				explain_group(rig, slot, &group);
		}
	}
}

static bool must_swap(const struct rig *rig, size_t slot, const struct group *group, bool thorough)
{
	if (rig->rows[slot].suspect)
		return true;
	if (!cpu_of(rig, slot)->online)
		return false;
	if (rig->paused != rig->host->paused && group_uses_core_pmu(group, rig->host->sysfs))
		return true;
	return (thorough && (group_descriptors(group) == 0 || group_is_pinned_out(group))) ||
	       group_wants_retry(group, rig->host->budget);
}

bool rig_release(struct rig *rig, bool thorough)
{
	bool changes = false;

	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		struct rig_row *row = &rig->rows[slot];
		struct group group = {};

		row->suspect |= row->epoch != cpu_of(rig, slot)->epoch;
		for (size_t leader = 0; leader < rig->columns.list.count; leader += group.size) {
			group = row_group(rig, slot, leader);
			if (must_swap(rig, slot, &group, thorough))
				row->wanted |= group_mask(&group, leader);
		}
		if (row->wanted == 0 && !row->suspect)
			continue;
		row->next_live = row->live & ~row->wanted;
		flush_row(rig, slot, HOOK_RUN, row->next_live);
		changes = true;
	}
	rig->paused = rig->host->paused;
	return changes;
}

bool rig_reopen(struct rig *rig)
{
	bool changed = false;

	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		struct rig_row *row = &rig->rows[slot];
		const struct cpu *cpu = cpu_of(rig, slot);
		const uint64_t wanted = row->wanted;

		row->wanted = 0;
		row->suspect = false;
		row->epoch = cpu->epoch;
		if (wanted == 0)
			continue;

		changed |= (open_mask(rig, slot) & wanted) != 0;
		disable_groups(rig, slot, wanted);
		for (size_t i = 0; i < rig->columns.list.count; i++) {
			if (!(wanted >> i & 1))
				continue;
			hook_set_event(rig->hook, cpu->id, i, -1);
			group_close(
				&(struct group){ &rig->columns.list.events[i], &row->cells[i], 1 },
				rig->host->budget);
			row->cells[i] = CELL_EMPTY;
		}
		if (cpu->online) {
			open_groups(rig, slot, wanted, 0);
			enable_groups(rig, slot, wanted);
		}
		row->next_live = open_mask(rig, slot);
		flush_row(rig, slot, HOOK_RUN, row->next_live);
		changed |= (row->next_live & wanted) != 0;
		row->paused |= paused_mask(rig, slot);
	}
	count_denied(rig);
	return changed;
}

void rig_settle(struct rig *rig)
{
	for (struct rig_row *row = rig->rows; row < rig->rows + rig->n_rows; row++) {
		row->live = row->next_live;
		row->paused &= ~row->live;
	}
}

void rig_store_events(const struct rig *rig)
{
	int fds[HOOK_COLUMNS_MAX];

	/* Removal goes by name, so dropping unclaimed ones later would take these with them. */
	for (int fd = -1; (fd = fd_store_take(rig->host->store, RIG_EVENTS)) >= 0;)
		close(fd);

	/* First, since systemd takes no second copy of a descriptor that it has. */
	fd_store_remove(rig->host->store, RIG_EVENTS);
	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		for (size_t i = 0; i < rig->columns.list.count; i++)
			fds[i] = rig->rows[slot].cells[i].fd;
		fd_store_add(rig->host->store, RIG_EVENTS, fds, rig->columns.list.count);
	}
}

void rig_retire(struct rig *rig)
{
	for (size_t slot = 0; slot < rig->n_rows; slot++) {
		flush_row(rig, slot, HOOK_STOP, 0);
		disable_groups(rig, slot, UINT64_MAX);
	}
	hook_unstore(rig->hook, rig->host->store);
}

bool rig_column_open(const struct rig *rig, size_t column)
{
	for (size_t slot = 0; slot < rig->n_rows; slot++)
		if (rig->rows[slot].live >> column & 1)
			return true;
	return false;
}
