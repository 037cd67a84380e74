/* The arithmetic of Metric=. */
#include "tests/unit/support.h"

#include "lib/metric/compiler.h"

#include <math.h>
#include <sys/resource.h>

static const char *const names[] = { "cycles", "page-faults", "cycles:u", "idle", "dead" };
static const double inputs[] = { 100, 8, 40, 0, NAN };
static const struct expression_span span = { .seconds = 2.5, .cpus = 4 };

/* Returns 0, or a negative errno with the place of the fault in ret_offset. */
static int compute(const char *text, double *ret, size_t *ret_offset, struct pmud_error *error)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	_cleanup_(metric_deinit) struct metric metric = {};

	assert_int_equal(pmud_encoder_new("GenuineIntel-6-F", SYSFS_WITHOUT_PMUS, &encoder, NULL),
	                 0);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_int_equal(
			event_list_add(&list, &(struct pmud_event){ .name = strdup(names[i]) }), 0);

	const struct metric_scope scope = { .encoder = encoder,
		                            .constants = &(struct constants){ .encoder = encoder },
		                            .events = &list };
	const int r = metric_define(&metric, &scope, text, ret_offset, error);

	if (r >= 0)
		*ret = metric_evaluate(&metric, inputs, &span);
	return r;
}

static double evaluate(const char *text)
{
	struct pmud_error error;
	size_t offset = 0;
	double value = 0;

	require(compute(text, &value, &offset, &error) == 0, "%s", error.message);
	return value;
}

/* Returns the place of the fault. */
static size_t refuse(const char *text, const char *cause)
{
	struct pmud_error error;
	size_t offset = 0;
	double value = 0;

	require(compute(text, &value, &offset, &error) < 0, "'%s' is taken", text);
	assert_contains(error.message, cause);
	return offset;
}

static void min_and_max_take_any_number_of_arguments(void **state)
{
	assert_true(evaluate("m = min(cycles, 7)") == 7);
	assert_true(evaluate("m = MAX (1, cycles - 90, page-faults)") == 10);
	assert_true(isnan(evaluate("m = max(1, cycles / idle)")));
}

static void comparisons_give_one_or_zero_and_bind_loosely(void **state)
{
	assert_true(evaluate("m = cycles > 99") == 1);
	assert_true(evaluate("m = cycles < 50 + 50") == 0);
	assert_true(evaluate("m = cycles <= 100 & cycles >= 100 & cycles > = 100") == 1);
	assert_true(evaluate("m = cycles == 100 && idle != 0") == 0);
	assert_true(evaluate("m = 1 | 0 & 0") == 1);
	assert_true(evaluate("m = 3 ^ idle") == 1);
}

static void a_choice_may_guard_a_division(void **state)
{
	assert_true(evaluate("m = cycles / idle if idle > 0 else 5") == 5);
	assert_true(evaluate("m = 1 if idle else 2 if cycles < 5 else 3") == 3);
	assert_true(evaluate("m = 2 * (3 if cycles else 4) + 1") == 7);
	assert_true(isnan(evaluate("m = 1 if cycles / idle else 2")));
	refuse("m = 1 if cycles", "'else'");
}

static void a_dead_input_is_null_even_on_the_branch_not_taken(void **state)
{
	assert_true(isnan(evaluate("m = 1 if cycles > 0 else dead")));
	assert_true(isnan(evaluate("m = 0 * dead")));
	assert_true(isnan(evaluate("m = d_ratio(cycles, idle)")));
}

static void a_branch_that_this_host_never_takes_needs_no_event(void **state)
{
	assert_true(evaluate("m = missing if #core_wide else cycles") == 100);
	assert_true(evaluate("m = NO.SUCH if has_event(NO.SUCH) else 6") == 6);
	assert_true(evaluate("m = has_event(cycles) + source_count(cycles)") == 2);
}

static void time_and_the_host_have_names(void **state)
{
	assert_true(evaluate("m = cycles / duration_time") == 40);
	assert_true(evaluate("m = #NUM_CPUS_ONLINE") == (double)sysconf(_SC_NPROCESSORS_ONLN));
	refuse("m = #smt_no", "did you mean '#smt_on'");
}

static void perfs_own_spelling_of_a_name_works(void **state)
{
	assert_true(evaluate("m = page\\-faults + page\\\\-faults") == 16);
	assert_true(evaluate("m = cycles:u / cycles") == 0.4);
	refuse("m = cpu@event\\=1", "closing '@'");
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
	assert_int_equal(refuse("m = cycles:k", "is not among"), 4);
	assert_int_equal(refuse("m = (1 + 2", "expected ')'"), 10);
	assert_int_equal(refuse("m = 1 2", "expected an operator"), 6);
	assert_int_equal(refuse("m = 1,5", "expected an operator"), 5);
	refuse("m = \"cycles", "closing quote");
	refuse("m = 1e999", "too large");
	refuse("m =", "the expression ends");
	refuse("cycles/idle", "NAME = EXPRESSION");
	refuse("caf\xc3\xa9 = 1", "ASCII letters");
}

static void a_constant_that_cannot_be_read_is_null(void **state)
{
	static const char *const asked[] = { "#smt_on", "#num_cpus", "#num_cores" };
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	double values[ARRAY_SIZE(asked)] = {};
	struct rlimit limit;

	assert_int_equal(pmud_encoder_new(NULL, SYSFS_WITHOUT_PMUS, &encoder, NULL), 0);
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }), 0);
	for (size_t i = 0; i < ARRAY_SIZE(asked); i++)
		constants_get(&(struct constants){ .encoder = encoder }, asked[i], &values[i],
		              NULL);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	for (size_t i = 0; i < ARRAY_SIZE(asked); i++)
		require(isnan(values[i]), "%s is %g", asked[i], values[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(min_and_max_take_any_number_of_arguments),
		cmocka_unit_test(comparisons_give_one_or_zero_and_bind_loosely),
		cmocka_unit_test(a_choice_may_guard_a_division),
		cmocka_unit_test(a_dead_input_is_null_even_on_the_branch_not_taken),
		cmocka_unit_test(a_branch_that_this_host_never_takes_needs_no_event),
		cmocka_unit_test(time_and_the_host_have_names),
		cmocka_unit_test(perfs_own_spelling_of_a_name_works),
		cmocka_unit_test(products_bind_tighter_than_sums),
		cmocka_unit_test(operators_group_from_the_left),
		cmocka_unit_test(a_minus_sign_negates),
		cmocka_unit_test(names_stand_for_their_events),
		cmocka_unit_test(a_dead_input_gives_null_even_times_zero),
		cmocka_unit_test(dividing_by_zero_gives_null),
		cmocka_unit_test(an_overflow_gives_null_and_not_zero),
		cmocka_unit_test(nesting_works_up_to_32_levels),
		cmocka_unit_test(a_fault_is_placed_and_explained),
		cmocka_unit_test(a_constant_that_cannot_be_read_is_null),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
