#include "daemon/count/bpf/task-credit.h"

#include "lib/base/array.h"

/* The scheduler starts a slice when it wakes the task, about this long before the switch. */
#define SLICE_ERROR_NS (20 * NS_PER_US)

static uint64_t run_time_error(const uint64_t *tail)
{
	return MIN(tail[HOOK_TAIL_RUN_NS], (tail[HOOK_TAIL_SWITCHES] + 1) * SLICE_ERROR_NS);
}

struct task_credit task_credit_of(const struct column_source *source, const uint64_t *tail,
                                  bool for_root)
{
	const uint64_t run_ns = tail[HOOK_TAIL_RUN_NS];
	const uint64_t minor_faults = tail[HOOK_TAIL_MINOR_FAULTS];
	const uint64_t major_faults = tail[HOOK_TAIL_MAJOR_FAULTS];
	struct task_credit credit = { .run_ns = for_root ? 0 : run_ns };

	if (for_root && source->word != HOOK_WORD_SWITCHES &&
	    source->word != HOOK_WORD_CGROUP_SWITCHES)
		return credit;

	switch (source->credit) {
	case CREDIT_RUN_TIME:
		credit.count = run_ns;
		credit.uncertainty.count = tail[HOOK_TAIL_UNCERTAIN_NS] + run_time_error(tail);
		break;
	case CREDIT_SWITCHES:
		credit.count = tail[HOOK_TAIL_SWITCHES];
		break;
	case CREDIT_FAULTS:
	case CREDIT_MINOR_FAULTS:
		credit.count = minor_faults + (source->credit == CREDIT_FAULTS ? major_faults : 0);
		credit.uncertainty.count = tail[HOOK_TAIL_UNCERTAIN_FAULTS];
		break;
	case CREDIT_MAJOR_FAULTS:
		credit.count = major_faults;
		credit.uncertainty.ns = tail[HOOK_TAIL_UNCERTAIN_NS];
		break;
	case CREDIT_AT_MOST_SWITCHES:
		credit.uncertainty.count = tail[HOOK_TAIL_SWITCHES];
		break;
	case CREDIT_AT_MOST_FAULTS:
		credit.uncertainty.count =
			minor_faults + major_faults + tail[HOOK_TAIL_UNCERTAIN_FAULTS];
		break;
	case CREDIT_AT_MOST_MIGRATIONS:
		credit.uncertainty.count = tail[HOOK_TAIL_MIGRATIONS];
		break;
	case CREDIT_NEEDLESS:
		break;
	case CREDIT_NONE:
		credit.uncertainty.ns = run_ns + tail[HOOK_TAIL_UNCERTAIN_NS];
		if (source->kind == SOURCE_TIMED)
			credit.uncertainty.ns -= MIN(tail[HOOK_TAIL_COVERED_NS], run_ns);
		break;
	}
	return credit;
}
