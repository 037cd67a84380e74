/* Thinning a profile's rows, against the rows that it was given. */
#include "tests/unit/support.h"

#include "lib/export/pprof-limits.h"
#include "lib/export/pprof-rows.h"

enum {
	N_ROWS = 3000,
	ROWS_MAX = 200,
	N_SEEDS = 40,
	HEAVY_PLACE = 1234,
	HEAVY_EVENTS = 500
};

/* Even places have three times the events of odd ones. The last ten rows are of another event. */
static struct pprof_rows make_rows(uint32_t n_labels)
{
	struct pprof_rows rows = { calloc(N_ROWS, sizeof(struct pprof_row)), N_ROWS };

	for (uint32_t i = 0; i < N_ROWS; i++)
		rows.items[i] = (struct pprof_row){ .event = i >= N_ROWS - 10,
			                            .labels = i % n_labels,
			                            .place = i,
			                            .count = 1,
			                            .events = i % 2 == 0 ? 3 : 1 };
	rows.items[HEAVY_PLACE].events = HEAVY_EVENTS;
	return rows;
}

/* A negative labels stands for all. */
static uint64_t events_of(const struct pprof_rows *rows, uint32_t event, int64_t labels)
{
	uint64_t sum = 0;

	for (const struct pprof_row *row = rows->items; row < rows->items + rows->count; row++)
		if (row->event == event && (labels < 0 || row->labels == labels))
			sum += row->events;
	return sum;
}

static void totals_and_heavy_rows_stay_and_light_ones_have_no_bias(void **state)
{
	struct pprof_rows rows = make_rows(3);
	struct pprof_rows thinned = {};
	uint64_t odd_events = 0;

	for (uint64_t seed = 0; seed < N_SEEDS; seed++) {
		uint64_t heavy_events = 0;
		uint64_t count = 0;

		assert_int_equal(pprof_rows_thin(&rows, ROWS_MAX, seed, &thinned), 0);
		assert_in_range(thinned.count, ROWS_MAX * 3 / 4, ROWS_MAX);
		for (uint32_t i = 0; i < 2 * 3; i++)
			assert_int_equal(events_of(&thinned, i / 3, i % 3),
			                 events_of(&rows, i / 3, i % 3));
		for (size_t i = 0; i < thinned.count; i++) {
			const struct pprof_row *row = &thinned.items[i];

			count += row->count;
			odd_events += row->place % 2 == 1 ? row->events : 0;
			heavy_events += row->place == HEAVY_PLACE ? row->events : 0;
		}
		assert_int_equal(count, N_ROWS);
		assert_int_equal(heavy_events, HEAVY_EVENTS);
	}
	assert_in_range(odd_events / N_SEEDS, N_ROWS * 47 / 100, N_ROWS * 53 / 100);
	pprof_rows_deinit(&thinned);
	pprof_rows_deinit(&rows);
}

static void rows_fit_even_if_each_has_labels_of_its_own(void **state)
{
	struct pprof_rows rows = make_rows(N_ROWS);
	struct pprof_rows thinned = {};

	assert_int_equal(pprof_rows_thin(&rows, ROWS_MAX, 0, &thinned), 0);
	assert_in_range(thinned.count, 1, ROWS_MAX);
	for (uint32_t event = 0; event < 2; event++)
		assert_int_equal(events_of(&thinned, event, -1), events_of(&rows, event, -1));
	pprof_rows_deinit(&thinned);
	pprof_rows_deinit(&rows);
}

static void a_long_label_keeps_its_end_and_whole_characters(void **state)
{
	struct buffer value = {};
	struct buffer fitted = {};

	for (size_t i = 0; i < 2000; i++)
		buffer_puts(&value, "é");
	buffer_puts(&value, "\033z");
	pprof_limits_fit_label(&fitted, value.data);
	assert_int_equal(fitted.length, 2047);
	assert_memory_equal(fitted.data, "...é", strlen("...é"));
	assert_string_equal(fitted.data + fitted.length - strlen("é%1Bz"), "é%1Bz");
	buffer_deinit(&fitted);
	buffer_deinit(&value);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_and_heavy_rows_stay_and_light_ones_have_no_bias),
		cmocka_unit_test(rows_fit_even_if_each_has_labels_of_its_own),
		cmocka_unit_test(a_long_label_keeps_its_end_and_whole_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
