/*
 * How a profile's events are packed into groups. The counters of each thread, with SMT on, are from
 * the vendors' manuals: Skylake has 4 general ones, and fixed ones for instructions, cycles and
 * reference cycles; Ice Lake has 8 general ones; Zen 3 has 6, and no fixed one. The packer leaves
 * room for the NMI watchdog, which counts cycles.
 */
#include "tests/unit/support.h"

#include "lib/plan/packer.h"

#define SKYLAKE "GenuineIntel-6-55"
#define ICE_LAKE "GenuineIntel-6-6A"
#define ZEN_3 "AuthenticAMD-25-1"

/* Events a to g, which any general counter of those processors can count. */
#define EVENTS                                                                      \
	"Events=r1c4/name=a/,r2c4/name=b/,r4c4/name=c/,r8c4/name=d/,r10c4/name=e/," \
	"r20c4/name=f/,r40c4/name=g/\n"

static struct profile *pack(const char *cpu, const char *lines)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_free_ char *text = text_format("[Match]\nCGroup=/a\n[Count]\n%s", lines);

	assert_int_equal(encoder_new_offline(cpu, NULL, &encoder, NULL), 0);

	struct profile *profile = profile_parse("test.conf", text, encoder, &diagnostics);

	require(diagnostics.count == 0, "%s", diagnostics.items[0].message);
	assert_int_equal(packer_arrange(&(struct planner){ .encoder = encoder }, profile), 0);
	return profile;
}

/* expected has commas within a group, spaces between groups, and hidden events in parentheses. */
static void assert_groups(const char *cpu, const char *lines, const char *expected)
{
	_cleanup_(profile_unrefp) struct profile *profile = pack(cpu, lines);
	_cleanup_(buffer_deinit) struct buffer groups = {};

	for (size_t i = 0; i < profile->events.count; i++) {
		const struct pmud_event *event = &profile->events.events[i];

		if (i > 0)
			buffer_putc(&groups, event->leader == i ? ' ' : ',');
		buffer_printf(&groups, event->hidden ? "(%s)" : "%s", event->name);
	}
	assert_string_equal(buffer_text(&groups), expected);
}

static void the_events_of_a_metric_become_one_group(void **state)
{
	assert_groups(SKYLAKE, EVENTS "Metric=m = a / c", "a,c b d e f g");
}

static void metrics_that_share_an_event_share_a_group_if_it_fits(void **state)
{
	assert_groups(SKYLAKE, EVENTS "Metric=m = a / b\nMetric=n = b + c + d", "a,b,c,d e f g");
}

static void no_group_needs_more_general_counters_than_there_are(void **state)
{
	const char *five = EVENTS "Metric=m = a + b + c + d + e";

	assert_groups(SKYLAKE, five, "a b c d e f g");
	assert_groups(ICE_LAKE, five, "a,b,c,d,e f g");
	assert_groups(ZEN_3, five, "a,b,c,d,e f g");
}

static void a_counter_is_left_for_the_nmi_watchdog(void **state)
{
	assert_groups(ZEN_3, EVENTS "Metric=m = a + b + c + d + e + f", "a b c d e f g");
}

static void an_event_on_a_fixed_counter_takes_no_general_one(void **state)
{
	assert_groups(SKYLAKE,
	              EVENTS "Events=instructions\nMetric=m = (a + b + c + d) / instructions",
	              "a,b,c,d,instructions e f g");
}

static void an_event_that_two_groups_need_is_shown_once(void **state)
{
	assert_groups(SKYLAKE, EVENTS "Metric=m = a + b + c + d\nMetric=n = a + e + f",
	              "a,b,c,d (a#2),e,f g");
}

static void a_metric_reads_the_copy_in_its_own_group(void **state)
{
	_cleanup_(profile_unrefp) struct profile *profile =
		pack(SKYLAKE, EVENTS "Metric=m = a + b + c + d\nMetric=n = a + e + f");
	/* For a, b, c, d, the copy of a, e, f and g. */
	const double counts[] = { 1, 2, 4, 8, 16, 32, 64, 128 };
	const struct expression_span span = { .seconds = 1, .cpus = 1 };

	assert_true(metric_evaluate(&profile->metrics[0], counts, &span) == 1 + 2 + 4 + 8);
	assert_true(metric_evaluate(&profile->metrics[1], counts, &span) == 16 + 32 + 64);
}

static void a_written_group_stays_whole_even_if_it_does_not_fit(void **state)
{
	assert_groups(SKYLAKE, "Events={r1c4,r2c4,r4c4,r8c4,r10c4}", "r1c4,r2c4,r4c4,r8c4,r10c4");
}

static void written_groups_are_not_regrouped_for_a_metric(void **state)
{
	assert_groups(SKYLAKE, "Events={r1c4,r2c4},{r4c4,r8c4}\nMetric=m = r1c4 / r4c4",
	              "r1c4,r2c4 r4c4,r8c4");
}

static void a_weak_group_is_split_only_if_it_does_not_fit(void **state)
{
	const char *weak = "Events={r1c4,r2c4,r4c4,r8c4,r10c4}:W";

	assert_groups(SKYLAKE, weak, "r1c4 r2c4 r4c4 r8c4 r10c4");
	assert_groups(ZEN_3, weak, "r1c4,r2c4,r4c4,r8c4,r10c4");
}

static void software_events_go_last_in_their_group(void **state)
{
	assert_groups(SKYLAKE, "Events={page-faults,r1c4}", "r1c4,page-faults");
}

static void slots_leads_a_topdown_event(void **state)
{
	assert_groups(ICE_LAKE, "Events=topdown-retiring,slots", "slots,topdown-retiring");
	assert_groups(ICE_LAKE, "Events=topdown-retiring",
	              "(slots#topdown-retiring),topdown-retiring");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_events_of_a_metric_become_one_group),
		cmocka_unit_test(metrics_that_share_an_event_share_a_group_if_it_fits),
		cmocka_unit_test(no_group_needs_more_general_counters_than_there_are),
		cmocka_unit_test(a_counter_is_left_for_the_nmi_watchdog),
		cmocka_unit_test(an_event_on_a_fixed_counter_takes_no_general_one),
		cmocka_unit_test(an_event_that_two_groups_need_is_shown_once),
		cmocka_unit_test(a_metric_reads_the_copy_in_its_own_group),
		cmocka_unit_test(a_written_group_stays_whole_even_if_it_does_not_fit),
		cmocka_unit_test(written_groups_are_not_regrouped_for_a_metric),
		cmocka_unit_test(a_weak_group_is_split_only_if_it_does_not_fit),
		cmocka_unit_test(software_events_go_last_in_their_group),
		cmocka_unit_test(slots_leads_a_topdown_event),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
