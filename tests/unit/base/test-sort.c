/* Sorting and bisection, against qsort() and counting. */
#include "tests/unit/support.h"

#include "lib/base/bisect.h"
#include "lib/base/hash.h"
#include "lib/base/sort.h"

enum {
	COUNT_MAX = 300
};

struct item {
	uint64_t key;
	uint64_t position;
};

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left;
	const struct item *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

/* Rising runs of about that length, with many equal keys. */
static void fill(struct item *items, size_t count, uint64_t run_length)
{
	uint64_t key = 0;

	for (size_t i = 0; i < count; i++) {
		const uint64_t random = hash_add(count, i << 16);

		key = random % run_length == 0 ? (random >> 32) % 50 : key + (random >> 32) % 3;
		items[i] = (struct item){ key, i };
	}
}

static void equal_keys_keep_their_order_however_long_the_runs(void **state)
{
	for (size_t count = 0; count <= COUNT_MAX; count++) {
		for (uint64_t run_length = 1; run_length <= 1000; run_length *= 10) {
			struct item items[COUNT_MAX] = {};
			struct item expected[COUNT_MAX] = {};

			fill(items, count, run_length);
			fill(expected, count, run_length);
			qsort(expected, count, sizeof(*expected), compare_items);
			assert_int_equal(sort_by_key(items, count, sizeof(*items)), 0);
			assert_memory_equal(items, expected, sizeof(items));
		}
	}
}

static void bisection_counts_the_keys_up_to_a_value(void **state)
{
	for (size_t count = 0; count <= 70; count++) {
		struct item items[COUNT_MAX];
		size_t expected = 0;

		fill(items, count, 1);
		qsort(items, count, sizeof(*items), compare_items);
		for (uint64_t value = 0; value <= 50; value++) {
			assert_int_equal(bisect_from(items, count, sizeof(*items), value),
			                 expected);
			while (expected < count && items[expected].key <= value)
				expected++;
			assert_int_equal(bisect_above(items, count, sizeof(*items), value),
			                 expected);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_keys_keep_their_order_however_long_the_runs),
		cmocka_unit_test(bisection_counts_the_keys_up_to_a_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
