/* The predicted fit on Alder Lake, whose big cores have 8 general counters and its small ones 6. */
#include "tests/unit/support.h"

#include "lib/plan/fit-prediction.h"

#define SEVEN(pmu)                                                                                \
	pmu "/r1c4/," pmu "/r2c4/," pmu "/r4c4/," pmu "/r8c4/," pmu "/r10c4/," pmu "/r20c4/," pmu \
	    "/r40c4/"
#define NINE(pmu) SEVEN(pmu) "," pmu "/r1c5/," pmu "/r2c5/"

/* Checks one event's fit, and which PMUs its reason names. */
static void check(const char *events, size_t index, enum fit_kind kind, bool core, bool atom)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_(fit_prediction_deinit) struct fit_prediction prediction = {};
	_cleanup_free_ char *text = text_format("[Match]\nCGroup=/a\n[Count]\nEvents=%s", events);
	struct pmu_usage usage = {};

	assert_int_equal(encoder_new_offline("GenuineIntel-6-97", NULL, &encoder, NULL), 0);

	_cleanup_(profile_unrefp) struct profile *profile =
		profile_parse("p.conf", text, encoder, &diagnostics);
	const struct planner planner = { .encoder = encoder };

	require(profile && index < profile->events.count, "the profile lacks events");
	pmu_usage_add_groups(&usage, &planner, profile, true);
	assert_int_equal(fit_prediction_init(&prediction, &planner, profile, &usage), 0);

	const char *reason = prediction.items[index].reason ?: "";

	assert_int_equal(prediction.items[index].kind, kind);
	assert_int_equal(strstr(reason, "cpu_core") != NULL, core);
	assert_int_equal(strstr(reason, "cpu_atom") != NULL, atom);
}

static void an_event_is_not_multiplexed_by_those_of_another_pmu(void **state)
{
	const char *events = "cpu_core/r1c4/," SEVEN("cpu_atom");

	check(events, 0, EVENT_FITS, false, false);
	check(events, 1, EVENT_MULTIPLEXES, false, true);
}

static void an_event_is_told_of_its_own_pmus(void **state)
{
	const char *events = "branches," NINE("cpu_core") "," SEVEN("cpu_atom");

	check(events, 0, EVENT_MULTIPLEXES, true, true);
	check(events, 1, EVENT_MULTIPLEXES, true, false);
	check(events, 10, EVENT_MULTIPLEXES, false, true);
}

static void a_member_without_room_is_told_of_its_own_pmu(void **state)
{
	const char *events = "{" NINE("cpu_core") "," SEVEN("cpu_atom") "}";

	check(events, 8, EVENT_NEVER_FITS, true, false);
	check(events, 15, EVENT_NEVER_FITS, false, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_event_is_not_multiplexed_by_those_of_another_pmu),
		cmocka_unit_test(an_event_is_told_of_its_own_pmus),
		cmocka_unit_test(a_member_without_room_is_told_of_its_own_pmu),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
