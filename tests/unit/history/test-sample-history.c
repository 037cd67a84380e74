/* Samples in a history: what comes out is what went in, through merging, thinning and a lack of
 * room. */
#include "daemon/history/summed-budget.h"
#include "lib/history/batch.h"
#include "lib/history/sample-source.h"
#include "lib/history/sample-thinning.h"
#include "lib/history/sample-upkeep.h"
#include "lib/history/upkeep.h"
#include "tests/unit/support.h"

#include <math.h>

#define MINUTE_NS (60 * NS_PER_S)
#define DAY_NS (1440 * MINUTE_NS)
#define START_NS (20000 * DAY_NS)
#define PERIOD 1000
/* A load that hit a modified line in another core's cache. */
#define HITM (PERF_MEM_S(OP, LOAD) | PERF_MEM_S(SNOOP, HITM))

struct host {
	struct history_db *db;
	struct history_upkeep upkeep;
	struct sample_names names;
	uint64_t seed;
	/* CLOCK_MONOTONIC. */
	uint64_t now_ns;
};

/* What a source has given. */
struct found {
	uint64_t samples;
	uint64_t events;
	uint64_t from_ns;
	uint64_t to_ns;
	char notes[1024];
};

static int set_up(void **state)
{
	struct host *host = *state = calloc(1, sizeof(*host));

	sample_names_init(&host->names);
	if (history_db_new(&host->db, NULL) < 0)
		return -1;
	return history_upkeep_set_limits(&host->upkeep, host->db,
	                                 &(struct history_limits){ 7 * DAY_NS, 1 << 30 });
}

static int tear_down(void **state)
{
	struct host *host = *state;

	history_db_free(host->db);
	sample_names_deinit(&host->names);
	free(host);
	return 0;
}

/* A block of one window. Each sample's stack is a caller from 0 to 3, and one of so many leaves. */
static void make_block(struct host *host, struct sample_block *block, uint64_t span_ns,
                       size_t n_samples, uint64_t n_leaves)
{
	struct sample_names *names = &host->names;
	const char *text = sample_names_text(names, "x");
	const uint32_t set =
		sample_names_add_set(names, &(struct kept_set){ .name = text, text, text });
	const uint32_t file = sample_names_add_file(names, &(struct kept_file){ .path = text });
	const struct sample_window window = { .from_ns = host->now_ns,
		                              .to_ns = host->now_ns + span_ns,
		                              .sums = { span_ns } };
	struct kept_row row = { .event = sample_names_add_evsel(names,
		                                                &(struct evsel){ .name = "x" }),
		                .task = sample_names_add_task(names, &(struct kept_task){}),
		                .data = KEPT_NONE,
		                .count = 1,
		                .events = PERIOD,
		                .squares = PERIOD * PERIOD };

	sample_block_init(block, names);
	row.window = sample_block_add_window(block, set, 0, &window);
	for (size_t i = 0; i < n_samples; i++) {
		const uint32_t caller = sample_block_add_node(
			block, KEPT_NONE, sample_names_add_offset(names, file, i % 4));

		row.node = sample_block_add_node(
			block, caller,
			sample_names_add_offset(names, file,
		                                4 + random_below(&host->seed, n_leaves)));
		sample_block_add_row(block, &row);
	}
}

/* The cgroups /s/1, /s/2 and so on each get so many samples. The first number is the host's, and 0.
 */
static void tick(struct host *host, uint64_t span_ns, const size_t *n_samples, size_t count)
{
	struct history_batch batch = { .interval = { "boot", host->now_ns, host->now_ns + span_ns,
		                                     (int64_t)START_NS, 0 } };
	_cleanup_(buffer_deinit) struct buffer bytes = {};

	for (size_t id = 0; id < count; id++) {
		_cleanup_(sample_block_deinit) struct sample_block block = {};
		struct history_block stored = { .kind = sample_history_kind(SAMPLE_STACKS),
			                        .cgroup = id };
		char path[32];

		snprintf(path, sizeof(path), "/s/%zu", id);
		make_block(host, &block, span_ns, n_samples[id], 100 * n_samples[id]);
		assert_int_equal(sample_block_encode(&block, &bytes, &stored), 0);
		history_batch_add_block(&batch, &stored);
		if (id != HISTORY_HOST)
			history_batch_add_cgroup(
				&batch, &(struct history_cgroup){ 0, id, path, "", "",
			                                          .until_ns = stored.to_ns });
	}
	assert_int_equal(history_batch_write(&batch, host->db), 0);
	history_batch_deinit(&batch);
	host->now_ns += span_ns;
	for (int r = 1; r != 0;)
		require((r = history_upkeep_step(&host->upkeep, host->db)) >= 0, "%s",
		        host->db->error.message);
}

static int add_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct found *found = context;

	if (record->type == PERF_RECORD_SAMPLE) {
		found->samples += record->sample.count;
		found->events += record->sample.period;
	}
	return 0;
}

static struct found ask(struct host *host, const char *cgroup, uint64_t from_ns, uint64_t to_ns)
{
	const struct sample_request request = { .scope = { cgroup, NULL, START_NS + from_ns,
		                                           START_NS + to_ns },
		                                .kinds = sample_kind_mask(SAMPLE_STACKS) };
	_cleanup_(sample_source_deinit) struct sample_source samples = {};
	struct found found = {};
	struct pmud_error error;

	require(sample_source_init(&samples, host->db, &request, &error) == 0, "%s", error.message);
	assert_int_equal(samples.source.replay(&samples.source, add_record, &found, &error), 0);
	found.from_ns = samples.from_ns - START_NS;
	found.to_ns = samples.to_ns - START_NS;
	for (size_t i = 0, at = 0; i < samples.source.notes.count && at < sizeof(found.notes); i++)
		at += (size_t)snprintf(found.notes + at, sizeof(found.notes) - at, "%s\n",
		                       samples.source.notes.items[i]);
	return found;
}

static uint64_t count_blocks(struct host *host)
{
	uint64_t count = 0;

	assert_int_equal(
		HISTORY_RUN(host->db, &count, "SELECT count(*) FROM blocks WHERE cgroup = ?", 1),
		0);
	return count;
}

static void any_division_of_merged_days_has_each_sample_once(void **state)
{
	struct host *host = *state;
	const uint64_t tick_ns = 7 * MINUTE_NS + NS_PER_S;
	uint64_t n_ticks = 0;

	for (; host->now_ns < 4 * DAY_NS - 100 * MINUTE_NS; n_ticks++)
		tick(host, tick_ns, (size_t[]){ 0, 3, 1 }, 3);
	assert_in_range(count_blocks(host), 4, 20);

	struct found last = {};
	uint64_t samples = 0;

	for (uint64_t from_ns = 0; from_ns < host->now_ns;) {
		const uint64_t to_ns =
			from_ns + 40 * MINUTE_NS + random_below(&host->seed, DAY_NS / 2);
		const struct found found = ask(host, "/s/*", from_ns, to_ns);

		assert_int_equal(found.from_ns, last.to_ns);
		assert_int_equal(found.samples, 4 * (found.to_ns - found.from_ns) / tick_ns);
		assert_int_equal(found.events, found.samples * PERIOD);
		samples += found.samples;
		last = found;
		from_ns = to_ns;
	}
	assert_int_equal(samples, 4 * n_ticks);
}

static void a_narrow_question_gets_the_window_around_it_and_is_told_so(void **state)
{
	struct host *host = *state;

	for (size_t i = 0; i < 30; i++)
		tick(host, MINUTE_NS, (size_t[]){ 0, 2 }, 2);
	tick(host, 3 * DAY_NS, (size_t[]){ 0 }, 1);

	const struct found found = ask(host, "/s/1", 16 * MINUTE_NS, 17 * MINUTE_NS);

	assert_int_equal(found.from_ns, 15 * MINUTE_NS);
	assert_int_equal(found.to_ns, 30 * MINUTE_NS);
	assert_int_equal(found.samples, 30);
	assert_contains(found.notes, "kept in windows of up to 900 s");
}

static void on_a_small_disk_only_the_busy_cgroup_is_thinned(void **state)
{
	struct host *host = *state;

	host->upkeep.limits.bytes_max = 256 * 1024UL;
	for (size_t i = 0; i < 12; i++)
		tick(host, 5 * MINUTE_NS, (size_t[]){ 0, 6000, 40 }, 3);

	const struct found busy = ask(host, "/s/1", 0, host->now_ns);
	const struct found quiet = ask(host, "/s/2", 0, host->now_ns);

	assert_int_equal(busy.events, 12 * 6000 * PERIOD);
	assert_contains(busy.notes, "stand in for others");
	assert_int_equal(quiet.samples, 12 * 40);
	assert_string_equal(quiet.notes, "");
}

static void rows_that_were_dropped_are_not_taken_for_idle_time(void **state)
{
	struct host *host = *state;

	host->upkeep.limits = (struct history_limits){ 30 * MINUTE_NS, 256 * 1024UL };
	host->db->retention_ns = host->upkeep.limits.retention_ns;
	for (size_t i = 0; i < 150; i++)
		tick(host, NS_PER_S, (size_t[]){ 0, 300 }, 2);

	const struct found found = ask(host, "/s/1", 0, host->now_ns);

	assert_true(found.from_ns > 0);
	assert_int_equal(found.samples, 300 * (found.to_ns - found.from_ns) / NS_PER_S);
	assert_contains(found.notes, "dropped to stay within DiskMax=");
}

static uint64_t offset_of(const struct sample_block *block, uint64_t node)
{
	return sample_names_location(block->names,
	                             (uint32_t)sample_block_node(block, (uint32_t)node)->key.b)
	        ->key.b;
}

/* The sums over the rows whose leaf is a multiple of 10, which are spread all over the tree. */
static struct kept_row sum_tenth(const struct sample_block *block)
{
	struct kept_row sum = {};

	for (size_t i = 0; i < block->rows.count; i++) {
		const struct kept_row *row = hashmap_at(&block->rows, i);

		sum.events += offset_of(block, row->node) % 10 == 0 ? row->events : 0;
		sum.squares += offset_of(block, row->node) % 10 == 0 ? row->squares : 0;
	}
	return sum;
}

static void thinning_has_no_bias_and_no_more_error_than_it_says(void **state)
{
	enum {
		RUNS = 60
	};
	struct host *host = *state;
	double errors = 0;
	double squared_errors = 0;
	double stated = 0;

	for (size_t run = 0; run < RUNS; run++, host->now_ns += NS_PER_S) {
		_cleanup_(sample_block_deinit) struct sample_block block = {};
		uint64_t by_caller[4] = {};

		make_block(host, &block, NS_PER_S, 2000, 3000);

		const struct kept_row before = sum_tenth(&block);

		assert_int_equal(sample_block_thin(&block, 600) | sample_block_thin(&block, 200),
		                 0);
		assert_in_range(block.rows.count, 190, 210);

		const struct kept_row after = sum_tenth(&block);
		const double error = (double)after.events - (double)before.events;

		errors += error;
		squared_errors += error * error;
		stated += after.squares - before.squares;
		for (size_t i = 0; i < block.rows.count; i++) {
			const struct kept_row *row = hashmap_at(&block.rows, i);

			by_caller[offset_of(&block, sample_block_node(&block, row->node)->key.a)] +=
				row->count;
		}
		assert_int_equal(by_caller[0] + by_caller[1] + by_caller[2] + by_caller[3], 2000);
		assert_in_range(by_caller[1], 475, 525);
	}
	assert_true(fabs(errors) < 3 * sqrt(stated));
	assert_true(squared_errors < 1.3 * stated && squared_errors > 0.3 * stated);
}

static void thinning_keeps_a_contended_line_and_the_mean_latency(void **state)
{
	struct host *host = *state;
	_cleanup_(sample_block_deinit) struct sample_block block = {};
	double latency = 0;
	uint64_t on_line = 0;

	make_block(host, &block, NS_PER_S, 1, 1);

	struct kept_row row = *(struct kept_row *)hashmap_at(&block.rows, 0);

	row.data = sample_names_add_offset(&host->names, 0, 0);
	for (uint64_t i = 0; i < 5000; i++) {
		row.address = i % 100 == 0 ? 0x1000 + i % 8 : 0x100000 + 64 * i;
		row.detail = i == 1000 ? HITM : PERF_MEM_S(OP, LOAD);
		row.latency_sum = (double)(PERIOD * (30 + random_below(&host->seed, 500)));
		latency += row.latency_sum;
		sample_block_add_row(&block, &row);
	}
	assert_int_equal(sample_block_thin(&block, 200), 0);
	for (size_t i = 0; i < block.rows.count; i++) {
		row = *(struct kept_row *)hashmap_at(&block.rows, i);
		on_line += row.address / 64 == 0x1000 / 64 ? row.count : 0;
		latency -= row.latency_sum;
	}
	assert_int_equal(on_line, 50);
	assert_true(fabs(latency) < 1);
}

static void add_summed(struct host *host, struct summed_blocks *blocks, uint64_t subtree,
                       uint64_t id, size_t n_samples)
{
	_cleanup_(sample_block_deinit) struct sample_block block = {};

	make_block(host, &block, 30 * NS_PER_S, n_samples, 100 * n_samples);
	assert_int_equal(
		summed_blocks_pack(blocks, &block,
	                           (struct summed_block){ .cgroup = { id, subtree }, .path = "" }),
		0);
}

static void in_memory_all_keep_the_whole_time_and_the_quiet_keep_every_row(void **state)
{
	struct host *host = *state;
	struct summed_budget budget = { .bytes = 160 * 1024UL,
		                        .slot_ns = 150 * NS_PER_S,
		                        .blocks_max = 4 };
	_cleanup_(summed_blocks_deinit) struct summed_blocks blocks = {};
	_cleanup_(buffer_deinit) struct buffer room = {};
	uint64_t samples[2] = {};

	for (; host->now_ns < 15 * MINUTE_NS; host->now_ns += 30 * NS_PER_S) {
		add_summed(host, &blocks, 1, 1, 100);
		for (uint64_t child = 2; child < 7; child++)
			add_summed(host, &blocks, 2, child, 600);
		assert_int_equal(summed_budget_apply(&budget, &blocks), 0);
		summed_blocks_sweep(&blocks);
		assert_true(blocks.bytes <= budget.bytes);
	}
	for (size_t i = 0; i < blocks.count; i++) {
		_cleanup_(sample_block_deinit) struct sample_block block = {};
		const bool is_quiet = blocks.items[i]->cgroup.id == 1;
		struct history_block stored;

		sample_block_init(&block, &host->names);
		assert_int_equal(summed_block_expand(blocks.items[i], &room, &stored), 0);
		assert_int_equal(sample_block_decode(&block, &stored, SAMPLE_PART_ROWS, NULL), 0);
		assert_false(is_quiet && sample_block_window(&block, 0)->flags != 0);
		for (size_t j = 0; j < block.rows.count; j++)
			samples[is_quiet] += ((struct kept_row *)hashmap_at(&block.rows, j))->count;
	}
	assert_int_equal(samples[true], 30 * 100);
	assert_int_equal(samples[false], 30 * 5 * 600);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(any_division_of_merged_days_has_each_sample_once),
		TEST(a_narrow_question_gets_the_window_around_it_and_is_told_so),
		TEST(on_a_small_disk_only_the_busy_cgroup_is_thinned),
		TEST(rows_that_were_dropped_are_not_taken_for_idle_time),
		TEST(thinning_has_no_bias_and_no_more_error_than_it_says),
		TEST(thinning_keeps_a_contended_line_and_the_mean_latency),
		TEST(in_memory_all_keep_the_whole_time_and_the_quiet_keep_every_row),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
