#include "lib/plan/planner.h"

#include "lib/perf/diagnose.h"
#include "lib/plan/counter-model.h"

#include <sys/param.h>

static void ask_model(const struct planner *planner, const struct pmu *pmu,
                      struct group_probe *probe, struct group_fit *fit)
{
	counter_model_assign(probe, &planner->encoder->cpu, pmu, true);
	fit->tried = false;
	if (probe->result != GROUP_STARVED || (planner->may_try && diagnose_watchdog_on()))
		return;
	fit->needs_watchdog_off |= !planner->may_try;
	probe->result = GROUP_RAN;
}

static void check_on_pmu(const struct planner *planner, const struct pmu *pmu,
                         const struct pmud_event *const *events, size_t count,
                         enum planner_method method, struct group_fit *fit)
{
	const struct pmu_set *pmus = planner->encoder->pmus;
	const uint32_t pmu_bit = 1U << (pmu - pmus->items) % 32;
	size_t indexes[GROUP_PROBE_MEMBERS_MAX] = {};
	struct group_probe probe = {};

	for (size_t i = 0; i < count; i++) {
		const struct pmud_event *part = counter_model_takes_counter(events[i], pmus)
		                                        ? event_part_on(events[i], pmu->name)
		                                        : NULL;

		if (part && probe.count == GROUP_PROBE_MEMBERS_MAX) {
			fit->members[i] =
				(struct fit_member){ .place = MEMBER_NO_ROOM, .pmus = pmu_bit };
		} else if (part) {
			indexes[probe.count] = i;
			probe.members[probe.count++].event = part;
		}
	}
	if (probe.count == 0)
		return;

	if (planner->may_try && method == PLANNER_BY_RUNNING && !planner->held)
		group_probe_run(&probe, pmus, pmu, NULL);
	else if (planner->may_try && method != PLANNER_BY_MODEL)
		group_probe_open(&probe, pmus, pmu);
	if (probe.result == GROUP_UNKNOWN)
		ask_model(planner, pmu, &probe, fit);

	for (size_t i = 0; i < probe.count; i++) {
		const struct probe_member *found = &probe.members[i];
		struct fit_member *member = &fit->members[indexes[i]];

		if (found->place == MEMBER_FITS)
			continue;
		if (member->place != found->place)
			*member = (struct fit_member){ .place = found->place, .code = found->code };
		member->pmus |= pmu_bit;
	}
	if (probe.result != GROUP_RAN && fit->result != GROUP_STARVED)
		fit->result = probe.result;
}

void planner_check_group(const struct planner *planner, const struct pmu *only,
                         const struct pmud_event *const *events, size_t count,
                         enum planner_method method, struct group_fit *ret)
{
	const struct pmu_set *pmus = planner->encoder->pmus;

	*ret = (struct group_fit){ .result = GROUP_RAN, .tried = true };
	for (size_t i = 0; i < pmus->n_cores; i++)
		if (!only || only == &pmus->items[i])
			check_on_pmu(planner, &pmus->items[i], events, count, method, ret);
	for (size_t i = 0; i < count; i++) {
		ret->n_without_room += ret->members[i].place == MEMBER_NO_ROOM;
		ret->n_refused += ret->members[i].place == MEMBER_REFUSED;
	}
}

void planner_run_self_test(struct planner *planner)
{
	const struct pmu_set *pmus = planner->encoder->pmus;

	if (!planner->may_try || planner->held || planner->self_test != SELFTEST_SKIPPED)
		return;

	for (const struct pmu *pmu = pmus->items; pmu < pmus->items + pmus->n_cores; pmu++) {
		for (size_t i = 0; i < N_BASIC_COUNT_TESTS; i++) {
			const struct selftest_result result =
				count_test_run(&basic_count_tests[i], planner->encoder, pmu, 2);

			planner->self_test = MAX(planner->self_test, result.outcome);
		}
	}
}

const char *planner_self_test_name(enum selftest_outcome outcome)
{
	return outcome == SELFTEST_SKIPPED ? "notRun" : selftest_outcome_name(outcome);
}
