#include "lib/plan/planner.h"

#include "lib/perf/diagnose.h"
#include "lib/plan/counter-model.h"
#include "lib/plan/selftest.h"

static void work_out(const struct planner *planner, const struct pmu *pmu, struct trial *trial,
                     struct fit *fit)
{
	counters_model(trial, &planner->encoder->cpu, pmu, true);
	fit->tried = false;
	if (trial->result != TRIAL_STARVED || (planner->may_try && diagnose_watchdog_on()))
		return;
	fit->tight |= !planner->may_try;
	trial->result = TRIAL_RAN;
}

static void try_on(const struct planner *planner, const struct pmu *pmu,
                   const struct pmud_event *const *events, size_t count, enum planner_method method,
                   struct fit *fit)
{
	const struct pmu_set *pmus = planner->encoder->pmus;
	size_t indexes[TRIAL_MEMBERS_MAX] = {};
	struct trial trial = {};

	for (size_t i = 0; i < count; i++) {
		const struct pmud_event *part = counter_model_takes_counter(events[i], pmus)
		                                        ? event_part_on(events[i], pmu->name)
		                                        : NULL;

		if (part && trial.count == TRIAL_MEMBERS_MAX) {
			fit->members[i].place = TRIAL_CROWDED_OUT;
		} else if (part) {
			indexes[trial.count] = i;
			trial.members[trial.count++].event = part;
		}
	}
	if (trial.count == 0)
		return;

	if (planner->may_try && method == PLANNER_BY_RUNNING && !planner->lent)
		trial_run(&trial, pmus, pmu, NULL);
	else if (planner->may_try && method != PLANNER_BY_TABLES)
		trial_open(&trial, pmus, pmu);
	if (trial.result == TRIAL_UNKNOWN)
		work_out(planner, pmu, &trial, fit);

	for (size_t i = 0; i < trial.count; i++) {
		if (trial.members[i].place == TRIAL_IN)
			continue;
		fit->members[indexes[i]] =
			(struct fit_member){ trial.members[i].place, trial.members[i].code };
		fit->pmu = pmu;
	}
	if (trial.result != TRIAL_RAN && fit->result != TRIAL_STARVED) {
		fit->result = trial.result;
		fit->pmu = pmu;
	}
}

void planner_try(const struct planner *planner, const struct pmud_event *const *events,
                 size_t count, enum planner_method method, struct fit *ret)
{
	const struct pmu_set *pmus = planner->encoder->pmus;

	*ret = (struct fit){ .result = TRIAL_RAN, .tried = true, .pmu = pmus->items };
	for (size_t i = 0; i < pmus->n_cores; i++)
		try_on(planner, &pmus->items[i], events, count, method, ret);
	for (size_t i = 0; i < count; i++) {
		ret->n_crowded_out += ret->members[i].place == TRIAL_CROWDED_OUT;
		ret->n_refused += ret->members[i].place == TRIAL_REFUSED;
	}
}

void planner_run_self_test(struct planner *planner)
{
	const struct pmu_set *pmus = planner->encoder->pmus;

	if (!planner->may_try || planner->lent || planner->self_test != PLANNER_NOT_TESTED)
		return;

	for (size_t i = 0; i < pmus->n_cores && planner->self_test != PLANNER_FAILED; i++) {
		const enum selftest_outcome verdict =
			selftest_quick(planner->encoder, &pmus->items[i]);

		if (verdict != SELFTEST_SKIPPED)
			planner->self_test =
				verdict == SELFTEST_PASSED ? PLANNER_PASSED : PLANNER_FAILED;
	}
}

const char *planner_self_test_name(enum planner_self_test result)
{
	static const char *const names[] = {
		[PLANNER_NOT_TESTED] = "notRun",
		[PLANNER_PASSED] = "passed",
		[PLANNER_FAILED] = "failed",
	};

	return names[result];
}
