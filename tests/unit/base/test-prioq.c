/* The priority queue, at sizes that a host with few CPUs never reaches, against a search. */
#include "tests/unit/support.h"

#include "lib/base/hash.h"
#include "lib/base/prioq.h"

enum {
	N_ITEMS = 257,
	N_STEPS = 20000
};

static void the_largest_is_first_whatever_comes_goes_or_changes(void **state)
{
	struct sized {
		size_t bytes;
		size_t index;
		bool present;
	} items[N_ITEMS] = {};
	struct prioq queue = {};

	for (uint64_t step = 0; step < N_STEPS; step++) {
		const uint64_t random = hash_add(0, step);
		struct sized *item = &items[random % N_ITEMS];
		const struct sized *largest = NULL;

		if (!item->present)
			assert_int_equal(prioq_put(&queue, 0, item, &item->index), 0);
		item->present = random >> 16 & 3;
		item->bytes = (random >> 32) % 1000;
		if (item->present)
			prioq_update(&queue, item->index, prioq_descending(item->bytes));
		else
			prioq_remove(&queue, item->index);

		/* Of equals, this finds the one at the lowest address. */
		for (size_t i = 0; i < N_ITEMS; i++)
			if (items[i].present && (!largest || items[i].bytes > largest->bytes))
				largest = &items[i];
		assert_ptr_equal(prioq_peek(&queue), largest);
	}
	prioq_deinit(&queue);
}

static void a_merge_gives_every_time_of_every_sequence_in_order(void **state)
{
	struct sequence {
		uint64_t time_ns;
		size_t left;
	} sequences[N_ITEMS], *first = NULL;
	struct prioq merge = {};
	uint64_t latest_ns = 0;
	size_t left = 0;

	for (size_t i = 0; i < N_ITEMS; i++) {
		sequences[i] = (struct sequence){ hash_add(1, i) % 5000, 1 + i % 50 };
		left += sequences[i].left;
		assert_int_equal(prioq_put(&merge, sequences[i].time_ns, &sequences[i], NULL), 0);
	}
	for (; (first = prioq_peek(&merge)); left--) {
		assert_true(first->time_ns >= latest_ns);
		latest_ns = first->time_ns;
		first->time_ns += hash_add(2, left) % 300;
		if (--first->left > 0)
			prioq_update(&merge, 0, first->time_ns);
		else
			prioq_remove(&merge, 0);
	}
	assert_int_equal(left, 0);
	prioq_deinit(&merge);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_largest_is_first_whatever_comes_goes_or_changes),
		cmocka_unit_test(a_merge_gives_every_time_of_every_sequence_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
