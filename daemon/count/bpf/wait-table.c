#include "daemon/count/bpf/wait-table.h"

#include "daemon/count/bpf/meter.h"
#include "daemon/count/wait-totals.h"
#include "lib/event/wait.h"
#include "lib/sample/syscall-class.h"

void wait_table_classify_syscalls(__u8 ret[static HOOK_SYSCALLS])
{
	for (int64_t number = 0; number < HOOK_SYSCALLS; number++)
		ret[number] = (__u8)syscall_class_of(number);
}

bool wait_table_is_supported(void)
{
	return access("/proc/self/schedstat", F_OK) == 0 || errno != ENOENT;
}

static bool contains(const struct cgroup_node *top, const struct cgroup_node *node)
{
	while (node && node != top)
		node = node->parent;
	return node != NULL;
}

/*
 * What to call the cgroup behind which another waited: the nearest counted one that it is in, as a
 * service's own subgroups are, unless that holds the waiting one too.
 */
static const struct cgroup_node *neighbour_for(const struct cgroup_node *waiting,
                                               const struct cgroup_node *other)
{
	for (const struct cgroup_node *node = other; node && !contains(node, waiting);
	     node = node->parent)
		if (!LIST_EMPTY(&shared_cgroup_of(node)->meters))
			return node;
	return other;
}

static void add_neighbour(struct wait_totals *totals, const struct cgroup_node *neighbour,
                          uint64_t ns, uint64_t now_ns)
{
	if (neighbour)
		wait_totals_add_neighbour(totals, neighbour->id, neighbour->path, ns, now_ns);
}

static enum wait_cause cause_of_kind(uint64_t kind)
{
	switch (kind) {
	case HOOK_WAIT_IDLE:
		return WAIT_WAKE_UP;
	case HOOK_WAIT_THROTTLED:
		return WAIT_QUOTA;
	case HOOK_WAIT_STEAL:
		return WAIT_STEAL;
	case HOOK_WAIT_IO:
		return WAIT_IO;
	case HOOK_WAIT_MEMORY:
		return WAIT_MEMORY;
	default:
		return WAIT_LOCK;
	}
}

/* NULL if the meter does not count run-delay, or without memory. */
static struct wait_totals *totals_of(struct shared_meter *meter)
{
	if (!meter->meter.waits && event_list_has_run_delay(&meter->profile->events))
		meter->meter.waits = calloc(1, sizeof(struct wait_totals));
	return meter->meter.waits;
}

static void add_wait(const struct cgroup_table *table, const struct hook_wait *wait,
                     uint64_t now_ns)
{
	const bool is_kind = wait->cause & HOOK_WAIT_IS_KIND;
	const struct cgroup_node *other = is_kind ? NULL : cgroup_table_find(table, wait->cause);
	struct shared_meter *meter = NULL;

	for (const struct cgroup_node *node = cgroup_table_find(table, wait->cgroup_id); node;
	     node = node->parent) {
		LIST_FOREACH(meter, &shared_cgroup_of(node)->meters, link) {
			struct wait_totals *totals = totals_of(meter);

			if (!totals)
				continue;
			if (is_kind)
				totals->ns[cause_of_kind(wait->cause & ~HOOK_WAIT_IS_KIND)] +=
					wait->ns;
			else if (contains(node, other))
				totals->ns[WAIT_OWN_THREADS] += wait->ns;
			else
				add_neighbour(totals, neighbour_for(node, other), wait->ns, now_ns);
		}
	}
}

void wait_table_drain(const struct hook *hook, const struct cgroup_table *table)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (uint32_t i = 0; i < hook->config.n_waits; i++) {
		struct hook_wait *slot = &hook->waits[i];
		const uint64_t tag = __atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE);
		struct hook_wait wait = { tag, slot->cgroup_id, slot->cause, 0 };

		if (tag == 0 || tag != HOOK_WAIT_TAG(wait.cgroup_id, wait.cause))
			continue;
		wait.ns = __atomic_exchange_n(&slot->ns, 0, __ATOMIC_ACQ_REL);

		/* Only an idle slot is freed, so that the hook is hardly about to add to it. */
		if (wait.ns == 0) {
			__atomic_store_n(&slot->tag, 0, __ATOMIC_SEQ_CST);
			if (__atomic_load_n(&slot->ns, __ATOMIC_SEQ_CST) > 0)
				__atomic_compare_exchange_n(&slot->tag, &(__u64){ 0 }, tag, false,
				                            __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
		} else {
			add_wait(table, &wait, now_ns);
		}
	}
}
