/* The arithmetic of Metric=. */
#include "support.h"

#include "event/metric.h"

#include <math.h>

static struct pmud_event events[] = {
	{ .name = "cycles" }, { .name = "page-faults" }, { .name = "cycles:u" },
	{ .name = "idle" },   { .name = "dead" },
};
static const struct pmud_event_list list = { events, ARRAY_SIZE(events) };
static const double inputs[] = { 100, 8, 40, 0, NAN };

static double evaluate(const char *text)
{
	struct pmud_error error;
	struct metric metric;
	size_t offset = 0;

	require(metric_init(&metric, text, &list, &offset, &error) == 0, "%s", error.message);

	const double value = metric_evaluate(&metric, inputs);

	metric_deinit(&metric);
	return value;
}

/* Returns the place of the fault. */
static size_t refuse(const char *text, const char *cause)
{
	struct pmud_error error;
	struct metric metric;
	size_t offset = 0;

	require(metric_init(&metric, text, &list, &offset, &error) < 0, "'%s' is taken", text);
	assert_contains(error.message, cause);
	return offset;
}

static void products_bind_tighter_than_sums(void **state)
{
	assert_true(evaluate("m = 2 + 3 * 4 - 6 / 2") == 11);
	assert_true(evaluate("m = (2 + 3) * 4") == 20);
}

static void operators_group_from_the_left(void **state)
{
	assert_true(evaluate("m = 10 - 3 - 2") == 5);
	assert_true(evaluate("m = 64 / 4 / 2") == 8);
	assert_true(evaluate("m = 64 / 4 * 2") == 32);
}

static void a_minus_sign_negates(void **state)
{
	assert_true(evaluate("m = -2 + 5") == 3);
	assert_true(evaluate("m = 2 * -(1 - -3)") == -8);
}

static void names_stand_for_their_events(void **state)
{
	assert_true(evaluate("m=cycles/page-faults") == 12.5);
	assert_true(evaluate("m = Cycles - \"cycles:u\"") == 60);
	assert_true(evaluate("m = 1e3 * .5 * page-faults") == 4000);
}

static void a_dead_input_gives_null_even_times_zero(void **state)
{
	assert_true(isnan(evaluate("m = cycles + dead")));
	assert_true(isnan(evaluate("m = 0 * dead")));
}

static void dividing_by_zero_gives_null(void **state)
{
	assert_true(isnan(evaluate("m = cycles / idle")));
	assert_true(isnan(evaluate("m = 1 / (cycles / idle)")));
	assert_true(evaluate("m = idle / cycles") == 0);
}

static void an_overflow_gives_null_and_not_zero(void **state)
{
	assert_true(isnan(evaluate("m = 1 / (1e300 * 1e300)")));
}

static const char *nested(char *text, int depth)
{
	char *end = stpcpy(text, "m = ");

	for (int i = 0; i < depth; i++)
		end = stpcpy(end, "1+1*(");
	end = stpcpy(end, "1+1*1");
	for (int i = 0; i < depth; i++)
		end = stpcpy(end, ")");
	return text;
}

static void nesting_works_up_to_32_levels(void **state)
{
	char text[512];

	assert_true(evaluate(nested(text, 32)) == 34);
	refuse(nested(text, 33), "more than 32 deep");
}

static void a_fault_is_placed_and_explained(void **state)
{
	assert_int_equal(refuse("m = 1 + cylces", "did you mean 'cycles'"), 8);
	assert_int_equal(refuse("m = cycles-idle", "subtraction needs spaces"), 4);
	assert_int_equal(refuse("m = cycles:u", "quote a name"), 10);
	assert_int_equal(refuse("m = (1 + 2", "expected ')'"), 10);
	assert_int_equal(refuse("m = 1 2", "expected an operator"), 6);
	assert_int_equal(refuse("m = 1,5", "expected an operator"), 5);
	refuse("m = \"cycles", "closing quote");
	refuse("m = 1e999", "too large");
	refuse("m =", "the expression ends");
	refuse("cycles/idle", "NAME = EXPRESSION");
	refuse("caf\xc3\xa9 = 1", "ASCII letters");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(products_bind_tighter_than_sums),
		cmocka_unit_test(operators_group_from_the_left),
		cmocka_unit_test(a_minus_sign_negates),
		cmocka_unit_test(names_stand_for_their_events),
		cmocka_unit_test(a_dead_input_gives_null_even_times_zero),
		cmocka_unit_test(dividing_by_zero_gives_null),
		cmocka_unit_test(an_overflow_gives_null_and_not_zero),
		cmocka_unit_test(nesting_works_up_to_32_levels),
		cmocka_unit_test(a_fault_is_placed_and_explained),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
