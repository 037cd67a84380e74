#include "lib/plan/group-probe.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"
#include "lib/plan/counter-model.h"

#include <sched.h>

struct attempt {
	struct trial *trial;
	void (*work)(void);
	bool pinned;
	/* The config of the PMU's generic count of cycles. */
	uint64_t cycles_config;
	int fds[TRIAL_MEMBERS_MAX];
	size_t n_open;
};

static void attempt_deinit(struct attempt *attempt)
{
	while (attempt->n_open > 0)
		close(attempt->fds[--attempt->n_open]);
}

/* The modes do not change which counters it takes, and user mode alone needs the least privilege.
 */
static int open_member(const struct pmud_event *event, int group_fd, bool pinned)
{
	struct perf_event_attr attr = event->attr;

	attr.pinned = pinned;
	attr.exclusive = false;

	const int fd = counter_open_own(&attr, group_fd);

	if (fd != -EACCES || attr.exclude_kernel)
		return fd;
	attr.exclude_kernel = true;
	return counter_open_own(&attr, group_fd);
}

static bool says_nothing(int code)
{
	return code == -EACCES || code == -EPERM || code == -ENOSYS || code == -EBUSY ||
	       error_is_shortage(code);
}

static bool open_all(struct attempt *attempt)
{
	struct trial *trial = attempt->trial;

	for (struct trial_member *member = trial->members; member < trial->members + trial->count;
	     member++) {
		const int leader_fd = attempt->n_open > 0 ? attempt->fds[0] : -1;
		const int fd = open_member(member->event, leader_fd, attempt->pinned);

		*member = (struct trial_member){ .event = member->event, .code = MIN(fd, 0) };
		if (says_nothing(fd))
			return false;
		if (fd >= 0) {
			attempt->fds[attempt->n_open++] = fd;
			continue;
		}

		_cleanup_close_ int alone = leader_fd < 0 || counters_needs_slots(member->event)
		                                    ? fd
		                                    : open_member(member->event, -1, false);

		member->place = alone >= 0 ? TRIAL_CROWDED_OUT : TRIAL_REFUSED;
	}
	return true;
}

static enum trial_result attempt_run(struct attempt *attempt)
{
	uint64_t words[3 + TRIAL_MEMBERS_MAX];
	struct counter_values *values = (struct counter_values *)words;
	struct trial *trial = attempt->trial;

	if (!open_all(attempt))
		return TRIAL_UNKNOWN;
	if (attempt->n_open == 0)
		return TRIAL_RAN;
	if (counter_enable(attempt->fds[0]) < 0)
		return TRIAL_UNKNOWN;
	if (attempt->work)
		attempt->work();

	const int r = counter_read(attempt->fds[0], values, attempt->n_open);

	if (r == -ENODATA)
		return TRIAL_STARVED;
	if (r < 0 || values->count != attempt->n_open || values->enabled_ns == 0)
		return TRIAL_UNKNOWN;

	for (size_t i = 0, next = 0; i < trial->count; i++)
		if (trial->members[i].place == TRIAL_IN)
			trial->members[i].value = values->values[next++];
	/* A count of known work is worth nothing unless it is whole. */
	return values->running_ns >= (attempt->work ? values->enabled_ns : 1) ? TRIAL_RAN
	                                                                      : TRIAL_STARVED;
}

/*
 * A task's events come after every CPU-wide one, though those would take turns with it. Pinned to
 * this thread it comes after the pinned ones only, which are the question, and can oust none.
 */
static void run_attempts(void *userdata)
{
	const struct attempt *model = userdata;

	for (int pinned = 0; pinned <= 1; pinned++) {
		_cleanup_(attempt_deinit) struct attempt attempt = { .trial = model->trial,
			                                             .work = model->work,
			                                             .pinned = pinned };

		model->trial->result = attempt_run(&attempt);
		if (model->trial->result != TRIAL_STARVED)
			return;
	}
}

static void open_attempt(void *userdata)
{
	_cleanup_(attempt_deinit) struct attempt attempt = *(const struct attempt *)userdata;
	const struct pmud_event watchdog = { .attr = { .config = attempt.cycles_config,
		                                       .exclude_guest = true } };

	if (!open_all(&attempt))
		return;
	attempt.trial->result = TRIAL_RAN;
	if (attempt.n_open == 0 || !diagnose_watchdog_on())
		return;

	_cleanup_close_ int fd = open_member(&watchdog, attempt.fds[0], false);

	if (fd < 0)
		attempt.trial->result = says_nothing(fd) ? TRIAL_UNKNOWN : TRIAL_STARVED;
}

bool trial_on_cpus_of(const struct pmu_set *pmus, const struct pmu *pmu,
                      void (*run)(void *userdata), void *userdata)
{
	struct bitmap allowed;
	struct bitmap wanted;

	if (pmus->n_cores == 1) {
		run(userdata);
		return true;
	}
	if (sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed) < 0 ||
	    sysfs_pmu_cpus(pmus->sysfs, pmu->name, &wanted) < 0 ||
	    sched_setaffinity(0, sizeof(wanted), (const cpu_set_t *)&wanted) < 0)
		return false;
	run(userdata);
	sched_setaffinity(0, sizeof(allowed), (const cpu_set_t *)&allowed);
	return true;
}

void trial_run(struct trial *trial, const struct pmu_set *pmus, const struct pmu *pmu,
               void (*work)(void))
{
	trial->result = TRIAL_UNKNOWN;
	trial_on_cpus_of(pmus, pmu, run_attempts,
	                 &(struct attempt){ .trial = trial, .work = work });
}

void trial_open(struct trial *trial, const struct pmu_set *pmus, const struct pmu *pmu)
{
	const uint64_t type = pmus->n_cores > 1 ? pmu->sysfs.type : 0;
	struct attempt attempt = {
		.trial = trial,
		.cycles_config = type << PERF_PMU_TYPE_SHIFT | PERF_COUNT_HW_CPU_CYCLES,
	};

	trial->result = TRIAL_UNKNOWN;
	trial_on_cpus_of(pmus, pmu, open_attempt, &attempt);
}
