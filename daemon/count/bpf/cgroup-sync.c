#include "daemon/count/bpf/cgroup-sync.h"

#include "daemon/base/log.h"
#include "daemon/count/bpf/flush.h"
#include "daemon/count/bpf/wait-table.h"

static void report_created(struct drain *drain, const struct cgroup_node *node, uint64_t created_ns)
{
	const struct cgroup_identity identity = { node->path, node->id, created_ns };

	drain->changed = true;
	drain->host->cgroup_found(drain->backend, &identity);
}

static void on_mkdir(struct drain *drain, const struct hook_notification *notification)
{
	struct cgroup_node *parent = cgroup_table_find(&drain->table, notification->parent_id);

	if (!parent || parent->removed_ns != 0 ||
	    cgroup_table_find(&drain->table, notification->id))
		return;

	const struct cgroup_node *node =
		cgroup_table_add(&drain->table, parent, notification->name, notification->id);
	const uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - notification->time_ns;

	if (node)
		report_created(drain, node, clock_now_ns(CLOCK_REALTIME) - age_ns);
	else
		drain->needs_rescan = true;
}

/* Also marks any descendant that is not marked yet, whose own notification must have been lost. */
static void mark_removed(struct drain *drain, struct cgroup_node *node, uint64_t now_ns)
{
	struct cgroup_node *first = cgroup_table_mark_removed(&drain->table, node, now_ns);

	if (first)
		drain->changed = true;
	if (!drain->unreported)
		drain->unreported = first;
}

/*
 * For a cgroup that a rescan has found. The hook has counted it since its creation, so its totals
 * are complete. Only sinceNs is late.
 */
static void on_found(void *userdata, struct cgroup_node *node)
{
	report_created(userdata, node, clock_now_ns(CLOCK_REALTIME));
}

static void rescan(struct drain *drain, uint64_t now_ns)
{
	struct cgroup_table *table = &drain->table;

	drain->missed_cgroups = true;
	if (cgroup_table_scan(table, drain->host->hierarchy, on_found, drain) < 0)
		return;
	drain->needs_rescan = false;
	CGROUP_TABLE_FOREACH(node, table)
		if (node->seen_in_scan != table->scan)
			mark_removed(drain, node, now_ns);
}

static void report_removed(struct drain *drain)
{
	drain_unreported(drain);
	wait_table_drain(drain->state->hook, &drain->table);
	drain->ending = true;
	for (struct cgroup_node *node = TAKE(drain->unreported); node;
	     node = TAILQ_NEXT(node, removed_link))
		if (!LIST_EMPTY(&shared_cgroup_of(node)->meters))
			drain->host->cgroup_removed(drain->backend, node->id);
	drain->ending = false;
}

void cgroup_sync(struct drain *drain)
{
	struct bpf_state *state = drain->state;
	const uint64_t end = ringbuf_end(&state->ringbuf);
	const __u64 lost = state->hook->losses->notifications;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct hook_notification notification;
	bool moved = false;

	while (ringbuf_next(&state->ringbuf, end, &notification)) {
		if (notification.kind == HOOK_NOTIFY_MKDIR)
			on_mkdir(drain, &notification);
		else if (notification.kind == HOOK_NOTIFY_RMDIR)
			mark_removed(drain, cgroup_table_find(&drain->table, notification.id),
			             now_ns);
		moved |= notification.kind == HOOK_NOTIFY_MOVE;
	}

	if (lost != drain->charged.notifications) {
		log_info("cgroups changed faster than they could be followed; rescanning");
		drain->charged.notifications = lost;
		drain->overflows++;
		drain->needs_rescan = true;
	}
	if (drain->needs_rescan)
		rescan(drain, now_ns);

	if (moved || drain->unreported || drain->missed_cgroups)
		flush_for_changes(drain);
	if (drain->unreported || drain->missed_cgroups)
		report_removed(drain);
}
