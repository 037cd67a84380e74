/* The hash table, against a plain array. */
#include "tests/unit/support.h"

#include "lib/base/id-map.h"

enum {
	KEYS = 300
};

static void it_agrees_with_an_array_through_random_changes(void **state)
{
	static char values[KEYS];
	void *expected[KEYS] = {};
	struct id_map map = {};
	uint64_t seed = 1;

	for (size_t step = 0; step < 20000; step++) {
		const uint64_t key = random_below(&seed, KEYS);
		size_t count = 0;

		expected[key] = random_below(&seed, 2) ? &values[random_below(&seed, KEYS)] : NULL;
		if (expected[key])
			assert_int_equal(id_map_put(&map, key * key << 13, expected[key]), 0);
		else
			id_map_remove(&map, key * key << 13);

		for (uint64_t i = 0; i < KEYS; i++) {
			require(id_map_get(&map, i * i << 13) == expected[i], "step %zu", step);
			count += expected[i] != NULL;
		}
		assert_int_equal(id_map_count(&map), count);
		for (size_t i = 0; i < count; i++) {
			const struct id_map_entry *entry = hashmap_at(&map.map, i);

			assert_ptr_equal(id_map_get(&map, entry->key.a), id_map_at(&map, i));
		}
	}
	id_map_deinit(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_agrees_with_an_array_through_random_changes),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
