/* The names that reports give to IBS events, on an ibs_op PMU without the term ldlat. */
#include "tests/unit/support.h"

#include "lib/event/encoder.h"

static void encode(const char *text, struct pmud_event *ret)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;

	assert_int_equal(encoder_new_offline("AuthenticAMD-25-11", NULL, &encoder, NULL), 0);
	assert_int_equal(encoder_encode_one(encoder, text, ret, NULL), 0);
}

static void a_latency_threshold_is_kept_out_of_the_attr(void **state)
{
	_cleanup_(event_deinit) struct pmud_event event = {};

	encode("ibs_op/cnt_ctl=1,ldlat=150/", &event);
	require(event.failure == 0, "%s", event.failure_reason);
	/* IbsOpCntCtl is bit 19 of IbsOpCtl. */
	assert_int_equal(event.attr.config, 1 << 19);
	assert_int_equal(event.attr.config1, 0);
	assert_int_equal(event.min_latency, 150);
	assert_int_equal(event.warnings.count, 1);
}

static void a_bad_threshold_or_another_pmu_is_refused(void **state)
{
	const char *const texts[] = { "ibs_op/ldlat=65536/", "ibs_op/ldlat=x/",
		                      "ibs_fetch/ldlat=150/" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		_cleanup_(event_deinit) struct pmud_event event = {};

		encode(texts[i], &event);
		assert_int_not_equal(event.failure, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_latency_threshold_is_kept_out_of_the_attr),
		cmocka_unit_test(a_bad_threshold_or_another_pmu_is_refused),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
