/* Decimal digits, against printf(). */
#include "tests/unit/support.h"

#include "lib/base/decimal.h"

static void check(uint64_t number)
{
	char expected[DECIMAL_DIGITS_MAX + 1];
	char text[DECIMAL_DIGITS_MAX + 1];

	snprintf(expected, sizeof(expected), "%" PRIu64, number);
	assert_int_equal(decimal_length(number), strlen(expected));
	*decimal_write(text, number) = '\0';
	assert_string_equal(text, expected);
}

static void numbers_of_every_length_are_written_as_printf_would(void **state)
{
	uint64_t seed = 1;

	for (uint64_t power = 1, digits = 0; digits < DECIMAL_DIGITS_MAX; power *= 10, digits++) {
		check(power - 1);
		check(power);
	}
	check(UINT64_MAX);
	for (uint32_t i = 0; i < 10000; i++)
		check(random_next(&seed) >> i % 64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_of_every_length_are_written_as_printf_would),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
