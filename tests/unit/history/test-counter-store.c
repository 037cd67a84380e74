/* Counters in a store: what comes out is what went in, through merging, coarsening and eviction. */
#include "lib/base/clock.h"
#include "lib/history/batch.h"
#include "lib/history/columns.h"
#include "lib/history/counter-builder.h"
#include "lib/history/counter-walk.h"
#include "lib/history/history-export.h"
#include "lib/history/upkeep.h"
#include "tests/unit/support.h"

#define TICK_NS (10 * NS_PER_S)
#define DAY_NS (86400 * NS_PER_S)
#define START_NS (20000 * DAY_NS)
#define COUNTED (PMUD_STATE_COUNTED | STATUS_HAS_VALUE | STATUS_HAS_TIMES)

enum {
	CGROUPS_MAX = 256
};

struct host {
	struct history_db *db;
	struct history_upkeep upkeep;
	struct history_batch batch;
	struct counter_builder builder;
	uint64_t seed;
	uint64_t n_ticks;
	uint64_t totals[CGROUPS_MAX];
};

/* What a walk has found. */
struct found {
	uint64_t n_intervals;
	uint64_t elapsed_ns;
	uint64_t longest_ns;
	uint64_t last_ns;
	uint64_t totals[CGROUPS_MAX];
	uint64_t covered_ns[CGROUPS_MAX];
	uint64_t waited_ns;
	uint32_t flags;
};

static int set_up(void **state)
{
	struct host *host = *state = calloc(1, sizeof(*host));

	host->upkeep.limits = (struct history_limits){ 7 * DAY_NS, 1 << 30 };
	return history_db_new(&host->db, NULL);
}

static int tear_down(void **state)
{
	history_db_free(((struct host *)*state)->db);
	free(*state);
	return 0;
}

static void begin_tick(struct host *host)
{
	const uint64_t from_ns = host->n_ticks++ * TICK_NS;

	host->batch = (struct history_batch){ .interval = { "boot", from_ns, from_ns + TICK_NS,
		                                            START_NS, 0 } };
	counter_builder_add_tick(&host->builder,
	                         &(struct counter_tick){ from_ns, from_ns + TICK_NS, 4 });
}

/* Each of the events gets about that value. */
static struct series_row add_row(struct host *host, uint64_t id, size_t n_events, uint64_t value,
                                 uint32_t flags, uint64_t doubt_ns)
{
	struct pmud_event events[32] = {};
	uint64_t fields[32 * N_COUNTER_FIELDS] = {};
	const struct profile profile = { .name = (char *)"p", .events = { events, n_events } };
	_cleanup_(buffer_deinit) struct buffer layout = {};
	_cleanup_(buffer_deinit) struct buffer status = {};
	char path[16];

	for (size_t i = 0; i < n_events; i++) {
		events[i].name = (char *)"e";
		fields[i * N_COUNTER_FIELDS + FIELD_VALUE] =
			i > 0 ? random_next(&host->seed) : value;
		counter_status_put(&status, &(struct counter_status){ flags, "why" });
	}
	fields[FIELD_ENABLED_NS] = value;
	fields[FIELD_DOUBT_NS] = doubt_ns;
	counter_layout_encode(&profile, &layout);

	struct series_row row = { id, .fields = fields, .n_events = n_events };

	row.layout = counter_builder_add_text(&host->builder, cursor_of_buffer(&layout));
	row.status = counter_builder_add_text(&host->builder, cursor_of_buffer(&status));
	counter_builder_add_row(&host->builder, &row);
	host->totals[id] += value;
	snprintf(path, sizeof(path), "/%" PRIu64, id);
	if (host->n_ticks == 1)
		history_batch_add_cgroup(
			&host->batch,
			&(struct history_cgroup){ 0, id, path, "", "", .until_ns = 99 * DAY_NS });
	return row;
}

static int add_to_batch(void *batch, const struct history_block *block)
{
	history_batch_add_block(batch, block);
	return 0;
}

static void end_tick(struct host *host)
{
	int r = 0;

	assert_int_equal(counter_builder_finish(&host->builder, 0, 0, add_to_batch, &host->batch),
	                 0);
	assert_int_equal(history_batch_write(&host->batch, host->db), 0);
	/* Sending a batch again, as after the writer's death, changes nothing. */
	if (host->n_ticks % 50 == 0)
		assert_int_equal(history_batch_write(&host->batch, host->db), 0);
	history_batch_deinit(&host->batch);
	while (host->n_ticks % 30 == 0 && (r = history_upkeep_step(&host->upkeep, host->db)) != 0)
		require(r > 0, "%s", host->db->error.message);
}

static int note_interval(void *userdata, const struct counter_interval *interval)
{
	struct found *found = userdata;

	found->n_intervals++;
	found->elapsed_ns += interval->elapsed_ns;
	found->longest_ns = MAX(found->longest_ns, interval->elapsed_ns);
	found->last_ns = interval->elapsed_ns;
	for (size_t i = 0; i < interval->n_sums; i++) {
		const struct counter_sum *sum = interval->sums[i];

		found->totals[sum->cgroup_id] += sum->fields[FIELD_VALUE];
		found->covered_ns[sum->cgroup_id] += sum->covered_ns;
		found->waited_ns += sum->n_waits > 0 ? sum->waits[0].ns : 0;
		found->flags = sum->statuses[0].flags;
	}
	return 0;
}

static struct found find(struct history_db *db, struct history_scope scope, uint64_t step_ns)
{
	_cleanup_(history_selection_deinit) struct history_selection selection = {};
	struct found found = {};
	_cleanup_(counter_walk_deinit) struct counter_walk walk = {
		db, &selection, step_ns, true, note_interval, .userdata = &found
	};

	assert_int_equal(history_select(db, &scope, &selection), 0);
	assert_int_equal(counter_walk_selection(&walk), 0);
	assert_int_equal(db->n_damaged, 0);
	return found;
}

static uint64_t ask(struct history_db *db, const char *sql)
{
	uint64_t number = 0;

	assert_int_equal(history_db_run(db, sql, NULL, 0, &number), 0);
	return number;
}

static void any_table_survives_packing(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		const size_t n_rows = 1 + random_below(&seed, 40);
		const size_t n_columns = 1 + random_below(&seed, 20);
		_cleanup_(buffer_deinit) struct buffer out = {};
		_cleanup_(decoded_columns_deinit) struct decoded_columns decoded = {};
		uint64_t cells[40 * 20];
		uint64_t again[40 * 20] = {};

		for (size_t column = 0; column < n_columns; column++) {
			const uint64_t *other =
				cells + random_below(&seed, MAX(column, 1)) * n_rows;
			const uint64_t factor = column > 0 ? random_below(&seed, 3) : 0;
			const uint64_t base = random_below(&seed, 2) * random_next(&seed);
			const uint64_t noise = (random_next(&seed) >> random_below(&seed, 64)) *
			                       random_below(&seed, 2);

			for (size_t row = 0; row < n_rows; row++)
				cells[column * n_rows + row] =
					(factor > 0 ? factor * other[row] : base) +
					(random_next(&seed) & noise);
		}
		columns_encode(cells, n_columns, n_rows, &out);
		assert_int_equal(
			columns_decode(cursor_of_buffer(&out), n_columns, n_rows, &decoded), 0);
		for (size_t i = 0; i < decoded.count; i++)
			memcpy(again + decoded.columns[i].number * n_rows,
			       decoded.cells + decoded.columns[i].start, n_rows * sizeof(uint64_t));
		assert_memory_equal(cells, again, n_columns * n_rows * sizeof(uint64_t));
	}
}

static void merging_keeps_every_tick_and_idle_cgroups_take_no_room(void **state)
{
	struct host *host = *state;
	_cleanup_(history_db_freep) struct history_db *file = NULL;
	const void *bytes = NULL;
	size_t size = 0;

	for (int tick = 0; tick < 400; tick++) {
		begin_tick(host);
		for (uint64_t id = 3; id < 100; id++)
			add_row(host, id, 1, 0, COUNTED, 0);
		add_row(host, 2, 1, tick % 7 == 0 ? 5 : 0, COUNTED, 0);

		const struct series_row row =
			add_row(host, 1, 2, random_below(&host->seed, 1 << 30), COUNTED, 0);

		if (tick % 4 == 0)
			counter_builder_add_wait(&host->builder, &row, "otherCGroup", "/2",
			                         NS_PER_MS);
		end_tick(host);
	}
	assert_int_equal(ask(host->db, "SELECT count(*) FROM blocks WHERE level = 0"), 40);
	assert_int_equal(ask(host->db, "SELECT max(cgroup) FROM blocks"), 1);
	assert_in_range(ask(host->db, "SELECT max(size) FROM blocks WHERE cgroup = 0"), 1, 400);

	const struct found all = find(host->db, (struct history_scope){}, 0);

	assert_int_equal(all.n_intervals, 400);
	assert_int_equal(all.covered_ns[50], 400 * TICK_NS);
	assert_int_equal(all.waited_ns, 100 * NS_PER_MS);
	assert_memory_equal(all.totals, host->totals, sizeof(all.totals));
	assert_int_equal(find(host->db, (struct history_scope){}, 60 * NS_PER_S).n_intervals, 67);

	const struct history_scope window = { "/2", .from_ns = START_NS + 175 * TICK_NS,
		                              .to_ns = START_NS + 245 * TICK_NS };

	assert_int_equal(history_db_new(&file, NULL), 0);
	assert_int_equal(history_export(host->db, &window, file, &bytes, &size), 0);

	const struct found copied = find(file, (struct history_scope){}, 0);

	assert_int_equal(copied.n_intervals, 70);
	assert_int_equal(copied.totals[2], 10 * 5);
	assert_int_equal(copied.covered_ns[1], 0);
}

static void a_full_store_gives_up_detail_before_time(void **state)
{
	struct host *host = *state;

	host->upkeep.limits.bytes_max = 512 << 10;
	for (int tick = 0; tick < 2400; tick++) {
		begin_tick(host);
		add_row(host, 1, 30, random_below(&host->seed, 1 << 30), COUNTED, 0);
		end_tick(host);
	}

	const struct found all = find(host->db, (struct history_scope){}, 0);

	assert_in_range(ask(host->db, "PRAGMA page_count") * HISTORY_PAGE_SIZE, 1, 384 << 10);
	assert_int_equal(all.elapsed_ns, 2400 * TICK_NS);
	assert_int_equal(all.totals[1], host->totals[1]);
	assert_in_range(all.longest_ns, 60 * NS_PER_S, 600 * NS_PER_S);
	assert_int_equal(all.last_ns, TICK_NS);
}

static void a_busy_cgroup_does_not_push_out_a_quiet_one(void **state)
{
	struct host *host = *state;
	uint64_t noise[2048];

	for (int tick = 0; tick < 60; tick++) {
		struct history_block block = { .kind = 60,
			                       .from_ns = (uint64_t)tick * TICK_NS,
			                       .data = noise };

		begin_tick(host);
		add_row(host, 1, 1, 1, COUNTED, 0);
		add_row(host, 2, 1, 1, COUNTED, 0);
		for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
			noise[i] = random_next(&host->seed);
		block.to_ns = block.from_ns + TICK_NS;
		for (block.cgroup = 1; block.cgroup <= 2; block.cgroup++) {
			block.size = block.cgroup == 1 ? sizeof(noise) : 512;
			history_batch_add_block(&host->batch, &block);
		}
		host->upkeep.limits.bytes_max = 512 << 10;
		end_tick(host);
	}
	assert_in_range(ask(host->db, "PRAGMA page_count") * HISTORY_PAGE_SIZE, 1, 384 << 10);
	assert_int_equal(
		ask(host->db, "SELECT count(*) FROM blocks WHERE kind = 60 AND cgroup = 2"), 60);
	assert_int_equal(
		ask(host->db, "SELECT max(to_ns) FROM blocks WHERE kind = 60 AND cgroup = 1"),
		START_NS + 60 * TICK_NS);
	assert_int_equal(find(host->db, (struct history_scope){}, 0).totals[1], 60);
}

static void removed_rows_are_a_gap_and_not_zeros(void **state)
{
	struct host *host = *state;

	for (int tick = 0; tick < 210; tick++) {
		begin_tick(host);
		add_row(host, 1, 2, 7, COUNTED, 0);
		end_tick(host);
	}
	ask(host->db, "DELETE FROM blocks WHERE cgroup = 1");
	assert_int_equal(find(host->db, (struct history_scope){}, 0).covered_ns[1], 30 * TICK_NS);
	assert_int_equal(find(host->db, (struct history_scope){}, COUNTER_STEP_WHOLE).flags &
	                         STATUS_STATE_MASK,
	                 PMUD_STATE_PARTIAL);
}

static enum pmud_state state_of_first(struct host *host, uint64_t n_ticks)
{
	const struct history_scope scope = { .to_ns = START_NS + n_ticks * TICK_NS };

	return find(host->db, scope, COUNTER_STEP_WHOLE).flags & STATUS_STATE_MASK;
}

static void doubt_is_weighed_against_the_whole_step_but_a_fault_is_not(void **state)
{
	struct host *host = *state;

	for (int tick = 0; tick < 21; tick++) {
		begin_tick(host);
		if (tick == 1)
			add_row(host, 1, 1, 1000,
			        PMUD_STATE_PARTIAL | STATUS_HAS_VALUE | STATUS_BY_DOUBT, 500);
		else
			add_row(host, 1, 1, 1000, tick == 20 ? PMUD_STATE_PAUSED : COUNTED, 0);
		end_tick(host);
	}
	assert_int_equal(state_of_first(host, 1), PMUD_STATE_COUNTED);
	assert_int_equal(state_of_first(host, 4), PMUD_STATE_PARTIAL);
	assert_int_equal(state_of_first(host, 5), PMUD_STATE_ESTIMATED);
	assert_int_equal(state_of_first(host, 21), PMUD_STATE_PARTIAL);
}

static void a_link_to_a_store_shows_what_is_still_in_its_log(void **state)
{
	struct host *host = *state;
	char directory[] = "/tmp/pmud-test-XXXXXX";
	struct history_db *reader = NULL;

	require(mkdtemp(directory) && chdir(directory) == 0, "cannot make a directory");
	history_db_free(TAKE(host->db));
	assert_int_equal(history_db_open("store", HISTORY_WRITE_STORE, &host->db, NULL), 0);
	begin_tick(host);
	add_row(host, 1, 1, 7, COUNTED, 0);
	end_tick(host);

	assert_int_equal(symlink("store", "link"), 0);
	assert_int_equal(history_db_open("link", HISTORY_READ_FILE, &reader, NULL), 0);

	const struct found found = find(reader, (struct history_scope){}, 0);

	history_db_free(reader);
	history_db_free(TAKE(host->db));
	unlink("link");
	unlink("store");
	unlink("store-wal");
	unlink("store-shm");
	assert_int_equal(rmdir(directory), 0);
	assert_int_equal(found.totals[1], 7);
}

static void add_interval(struct timeline *timeline, const char *boot, uint64_t from_s,
                         uint64_t date_ns)
{
	struct timeline_interval interval = { "", from_s * NS_PER_S, (from_s + 10) * NS_PER_S,
		                              (int64_t)(date_ns - from_s * NS_PER_S), 0 };

	snprintf(interval.boot_id, sizeof(interval.boot_id), "%s", boot);
	assert_int_equal(timeline_add(timeline, &interval), 0);
	timeline_place(timeline);
}

static void a_boot_with_a_wrong_date_moves_no_other_once_it_is_corrected(void **state)
{
	const uint64_t wrong[] = { 5 * NS_PER_S, START_NS + 9000 * DAY_NS };
	const uint64_t later_ns = START_NS + 600 * NS_PER_S;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		_cleanup_(timeline_deinit) struct timeline timeline = {};

		add_interval(&timeline, "one", 5000, START_NS);
		add_interval(&timeline, "two", 5, wrong[i]);
		add_interval(&timeline, "two", 15, later_ns + TICK_NS);

		const struct timeline_clock *clocks = timeline.clocks;

		assert_in_range(clocks[1].from_ns - clocks[0].to_ns, 1, DAY_NS);
		assert_int_equal(timeline_date_of_start(&timeline, clocks[0].from_ns), START_NS);
		assert_int_equal(timeline_date_of_start(&timeline, clocks[1].from_ns), later_ns);
		assert_int_equal(timeline_from_date(&timeline, later_ns + 1),
		                 clocks[1].from_ns + 1);
	}
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_table_survives_packing),
		WITH_STORE(merging_keeps_every_tick_and_idle_cgroups_take_no_room),
		WITH_STORE(a_full_store_gives_up_detail_before_time),
		WITH_STORE(a_busy_cgroup_does_not_push_out_a_quiet_one),
		WITH_STORE(removed_rows_are_a_gap_and_not_zeros),
		WITH_STORE(doubt_is_weighed_against_the_whole_step_but_a_fault_is_not),
		WITH_STORE(a_link_to_a_store_shows_what_is_still_in_its_log),
		cmocka_unit_test(a_boot_with_a_wrong_date_moves_no_other_once_it_is_corrected),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
