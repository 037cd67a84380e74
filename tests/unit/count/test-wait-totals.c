/* The bounded list of neighbours behind which a cgroup has waited. */
#include "tests/unit/support.h"

#include "daemon/count/wait-totals.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
	HOG = 1
};

/* One second in which a hundred small neighbours, new ones each time, take a millisecond each. */
static void add_crowd(struct wait_totals *totals, uint64_t second)
{
	for (uint64_t i = 0; i < 100; i++)
		wait_totals_add_neighbour(totals, second * 100 + i, "/small", NS_PER_MS,
		                          second * NS_PER_S);
}

/* path is NULL for the sum over all other cgroups. */
static uint64_t growth_of(const struct wait_totals *now, const struct wait_totals *before,
                          const char *path)
{
	struct wait_row rows[WAIT_ROWS_MAX];
	const size_t count = wait_totals_since(now, before, rows);

	for (size_t i = 0; i < count; i++)
		if (path ? rows[i].cgroup && text_equal(rows[i].cgroup, path) : !rows[i].cgroup)
			return rows[i].ns;
	return 0;
}

static void a_hog_that_comes_late_is_kept_whole_among_a_crowd(void **state)
{
	_cleanup_(wait_totals_freep) struct wait_totals *totals = calloc(1, sizeof(*totals));
	_cleanup_(wait_totals_freep) struct wait_totals *before = NULL;

	for (uint64_t second = 1; second <= 1000; second++)
		add_crowd(totals, second);
	assert_int_equal(wait_totals_copy(&before, totals), 0);

	/* It runs for three of the ten seconds until the next read. */
	for (uint64_t second = 1001; second <= 1010; second++) {
		if (second <= 1003)
			wait_totals_add_neighbour(totals, HOG, "/hog", 50 * NS_PER_MS,
			                          second * NS_PER_S);
		add_crowd(totals, second);
	}
	assert_int_equal(growth_of(totals, before, "/hog"), 150 * NS_PER_MS);
	assert_int_equal(growth_of(totals, before, NULL), 1150 * NS_PER_MS);
}

static void a_neighbour_that_left_the_list_begins_again(void **state)
{
	_cleanup_(wait_totals_freep) struct wait_totals *totals = calloc(1, sizeof(*totals));
	_cleanup_(wait_totals_freep) struct wait_totals *before = NULL;

	wait_totals_add_neighbour(totals, HOG, "/hog", 50 * NS_PER_MS, NS_PER_S);
	assert_int_equal(wait_totals_copy(&before, totals), 0);
	add_crowd(totals, 1000);
	assert_int_equal(growth_of(totals, NULL, "/hog"), 0);
	wait_totals_add_neighbour(totals, HOG, "/hog", 20 * NS_PER_MS, 1001 * NS_PER_S);
	assert_int_equal(growth_of(totals, before, "/hog"), 20 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hog_that_comes_late_is_kept_whole_among_a_crowd),
		cmocka_unit_test(a_neighbour_that_left_the_list_begins_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
