/* The two heaps of sampling, at sizes that a host with few CPUs never reaches, against a search. */
#include "tests/unit/support.h"

#include "daemon/sample/store/ladder.h"
#include "daemon/sample/store/merge.h"
#include "lib/base/hash.h"

enum {
	N_ITEMS = 257,
	N_STEPS = 20000
};

static void a_ladder_has_the_largest_on_top_whatever_comes_goes_or_changes(void **state)
{
	struct rung rungs[N_ITEMS] = {};
	bool present[N_ITEMS] = {};
	struct ladder ladder = {};

	for (uint64_t step = 0; step < N_STEPS; step++) {
		const uint64_t dice = hash_add(0, step);
		const size_t index = dice % N_ITEMS;
		size_t largest = 0;

		if (!present[index])
			assert_int_equal(ladder_add(&ladder, &rungs[index]), 0);
		present[index] = dice >> 16 & 3;
		if (present[index])
			ladder_resize(&ladder, &rungs[index], (dice >> 32) % 1000);
		else
			ladder_remove(&ladder, &rungs[index]);

		for (size_t i = 0; i < N_ITEMS; i++)
			if (present[i] && rungs[i].bytes > largest)
				largest = rungs[i].bytes;
		if (ladder.count > 0)
			assert_int_equal(((struct rung *)ladder_largest(&ladder))->bytes, largest);
	}
	ladder_deinit(&ladder);
}

static void a_merge_gives_every_time_of_every_sequence_in_order(void **state)
{
	struct sequence {
		uint64_t time_ns;
		size_t left;
	} sequences[N_ITEMS], *first = NULL;
	struct merge merge = {};
	uint64_t latest_ns = 0;
	size_t left = 0;

	for (size_t i = 0; i < N_ITEMS; i++) {
		sequences[i] = (struct sequence){ hash_add(1, i) % 5000, 1 + i % 50 };
		left += sequences[i].left;
		assert_int_equal(merge_add(&merge, &sequences[i], sequences[i].time_ns), 0);
	}
	for (; (first = merge_first(&merge)); left--) {
		assert_true(first->time_ns >= latest_ns);
		latest_ns = first->time_ns;
		first->time_ns += hash_add(2, left) % 300;
		if (--first->left > 0)
			merge_advance(&merge, first->time_ns);
		else
			merge_finish(&merge);
	}
	assert_int_equal(left, 0);
	merge_deinit(&merge);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ladder_has_the_largest_on_top_whatever_comes_goes_or_changes),
		cmocka_unit_test(a_merge_gives_every_time_of_every_sequence_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
