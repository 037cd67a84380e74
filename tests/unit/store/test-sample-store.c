/* The sample store, filled with made-up samples whose bytes follow from their times. */
#include "tests/unit/support.h"

#include "daemon/sample/store/sample-store.h"

enum {
	/* A sample has a header, and up to this many words. */
	WORDS_MAX = 24,
	N_MANY = 20000,
	LIMIT = 256 * 1024,
	/* The largest chunk, with room to spare for its header and its stream. */
	CHUNK_BYTES = 17 * 1024
};

static const struct cgroup_key web = { .id = 1, .subtree = 100 };
static const struct cgroup_key web_child = { .id = 2, .subtree = 100 };
static const struct cgroup_key database = { .id = 3, .subtree = 200 };

static struct processes processes;
static struct sample_store store;
static struct event_desc_list descs;
static struct event_desc *stacks;
static struct event_desc *memory;

struct test_sample {
	struct perf_event_header header;
	uint64_t words[WORDS_MAX];
};

static struct test_sample sample_at(uint64_t time_ns)
{
	uint64_t seed = time_ns;
	const size_t n_words = 1 + random_below(&seed, WORDS_MAX);
	struct test_sample sample = { .header = { .type = PERF_RECORD_SAMPLE } };

	sample.header.size = (uint16_t)(sizeof(sample.header) + n_words * sizeof(uint64_t));
	for (size_t i = 0; i < n_words; i++)
		sample.words[i] = random_next(&seed);
	return sample;
}

/* Returns the size of the sample's record. */
static size_t add_from(uint32_t pid, struct cgroup_key key, struct event_desc *desc,
                       uint64_t time_ns)
{
	const struct test_sample sample = sample_at(time_ns);
	const struct record record = {
		.bytes = &sample,
		.size = sample.header.size,
		.pid = pid,
		.tid = pid,
		.time_ns = time_ns,
		.sample = { .period = 3 * time_ns, .cgroup_id = key.id },
	};

	assert_int_equal(sample_store_add(&store, key, "/cgroup", desc, &record), 0);
	return record.size;
}

/* Each cgroup has one process, whose PID is the cgroup's ID. */
static size_t add(struct cgroup_key key, struct event_desc *desc, uint64_t time_ns)
{
	return add_from((uint32_t)key.id, key, desc, time_ns);
}

static const struct store_cgroup *find_cgroup(struct cgroup_key key)
{
	return id_map_get(&store.accounts.by_id, key.id);
}

static size_t bytes_of(struct cgroup_key key)
{
	return find_cgroup(key) ? find_cgroup(key)->account.bytes : 0;
}

struct stream_summary {
	uint64_t count;
	uint64_t first_ns;
	uint64_t last_ns;
};

/* Checks that the stream's samples are intact, and that each comes step_ns after the last. */
static struct stream_summary check_stream(struct cgroup_key key, const struct event_desc *desc,
                                          uint64_t step_ns)
{
	const struct store_cgroup *cgroup = find_cgroup(key);
	const struct store_stream *stream = cgroup ? LIST_FIRST(&cgroup->streams) : NULL;
	struct stream_summary summary = {};

	while (stream && stream->desc != desc)
		stream = LIST_NEXT(stream, link);
	for (const struct store_chunk *chunk = stream ? stream->oldest : NULL; chunk;
	     chunk = chunk->next) {
		const struct stored_sample *stored = NULL;

		for (size_t at = 0; (stored = store_chunk_sample(chunk, at));
		     at += stored_sample_size(stored)) {
			const struct test_sample expected = sample_at(stored->time_ns);

			assert_memory_equal(stored->record, &expected, expected.header.size);
			assert_int_equal(stored->period, 3 * stored->time_ns);
			assert_int_equal(stored->process->pid, key.id);
			if (summary.count++ == 0)
				summary.first_ns = stored->time_ns;
			else
				assert_int_equal(stored->time_ns, summary.last_ns + step_ns);
			summary.last_ns = stored->time_ns;
		}
	}
	return summary;
}

static struct event_desc *desc_new(enum sample_kind kind)
{
	const struct event_set set = { .kind = kind, .identity = 1 + kind };

	return event_desc_get(&descs, &set, sample_kinds[kind].name, &(struct sampling_spec){});
}

static int set_up(void **state)
{
	processes_init(&processes);
	store = (struct sample_store){ .processes = &processes,
		                       .span_ns = 900 * NS_PER_S,
		                       .bytes_max = SIZE_MAX };
	stacks = desc_new(SAMPLE_STACKS);
	memory = desc_new(SAMPLE_MEMORY);
	return stacks && memory ? 0 : -1;
}

/* Every test ends with the check that an emptied store has given everything back. */
static int tear_down(void **state)
{
	sample_store_deinit(&store);
	assert_int_equal(store.bytes, 0);
	assert_int_equal(store.n_samples, 0);
	processes_expire(&processes, UINT64_MAX);
	assert_int_equal(id_map_count(&processes.by_pid), 0);
	processes_deinit(&processes);
	event_desc_unref(stacks);
	event_desc_unref(memory);
	assert_true(LIST_EMPTY(&descs));
	return 0;
}

static void each_stream_has_its_samples_intact_and_in_order(void **state)
{
	for (uint64_t i = 1; i <= N_MANY; i++) {
		add(web, stacks, 3 * i);
		add(web, memory, 3 * i + 1);
		add(database, stacks, 3 * i + 2);
	}
	assert_int_equal(check_stream(web, stacks, 3).count, N_MANY);
	assert_int_equal(check_stream(web, memory, 3).count, N_MANY);
	assert_int_equal(check_stream(database, stacks, 3).count, N_MANY);
	assert_int_equal(check_stream(database, memory, 3).count, 0);
	assert_int_equal(store.n_samples, 3 * N_MANY);
}

static void a_sample_too_large_to_replay_is_refused(void **state)
{
	static struct perf_event_header bytes[65536 / sizeof(struct perf_event_header)];
	struct record record = { .bytes = bytes, .size = 65520, .pid = 1 };

	/* A replay adds 16 bytes, and a record's size must fit in 16 bits. */
	assert_int_equal(sample_store_add(&store, web, "/web", stacks, &record), -E2BIG);
	assert_int_equal(store.bytes, 0);
	record.size = bytes->size = 65512;
	assert_int_equal(sample_store_add(&store, web, "/web", stacks, &record), 0);
}

static void old_samples_expire_at_most_a_minute_late_and_never_early(void **state)
{
	for (uint64_t second = 1; second <= 3000; second++) {
		add(web, stacks, second * NS_PER_S);
		sample_store_expire(&store, second * NS_PER_S);

		const uint64_t first = check_stream(web, stacks, NS_PER_S).first_ns / NS_PER_S;

		if (second <= 900)
			assert_int_equal(first, 1);
		else
			assert_in_range(second - first, 900, 960);
	}
	assert_int_equal(store.n_evicted, 0);
	assert_int_equal(find_cgroup(web)->evicted_ns[SAMPLE_STACKS], 0);
}

static void a_cgroup_goes_when_its_last_sample_expires(void **state)
{
	add(web, stacks, NS_PER_S);
	add(database, stacks, 2 * NS_PER_S);
	sample_store_expire(&store, 901 * NS_PER_S);
	assert_non_null(find_cgroup(web));
	sample_store_expire(&store, 901 * NS_PER_S + 1);
	assert_null(find_cgroup(web));
	assert_non_null(find_cgroup(database));
	assert_int_equal(store.cgroup_evicted_ns, 0);
}

static void at_the_limit_the_oldest_samples_are_evicted_and_counted(void **state)
{
	store.bytes_max = LIMIT;
	for (uint64_t i = 1; i <= N_MANY; i++) {
		add(web, stacks, i);
		assert_in_range(store.bytes, store.n_evicted > 0 ? LIMIT - CHUNK_BYTES : 1, LIMIT);
	}

	const struct stream_summary kept = check_stream(web, stacks, 1);

	assert_true(kept.first_ns > 1);
	assert_int_equal(kept.last_ns, N_MANY);
	assert_int_equal(store.n_samples, kept.count);
	assert_int_equal(store.n_evicted, N_MANY - kept.count);
	assert_int_equal(find_cgroup(web)->evicted_ns[SAMPLE_STACKS], kept.first_ns - 1);
	assert_int_equal(find_cgroup(web)->evicted_ns[SAMPLE_MEMORY], 0);
}

static void a_busy_kind_takes_nothing_from_a_quiet_one(void **state)
{
	store.bytes_max = LIMIT;
	add(web, memory, 1);
	for (uint64_t i = 2; store.n_evicted == 0; i++)
		add(web, stacks, i);
	assert_int_equal(check_stream(web, memory, 1).count, 1);
	assert_int_equal(find_cgroup(web)->evicted_ns[SAMPLE_MEMORY], 0);
	assert_int_equal(find_cgroup(web)->evicted_ns[SAMPLE_STACKS], 1 + store.n_evicted);
}

static void a_lowered_limit_applies_at_the_next_expiry(void **state)
{
	add(web, stacks, 5);
	add(database, stacks, 7);
	store.bytes_max = 0;
	sample_store_expire(&store, 8);
	assert_int_equal(store.n_samples, 0);
	assert_int_equal(store.n_evicted, 2);
	assert_int_equal(store.cgroup_evicted_ns, 7);
	assert_int_equal(store.group_evicted_ns, 7);
}

static void a_busy_cgroup_takes_nothing_from_a_quiet_one(void **state)
{
	store.bytes_max = LIMIT;
	for (uint64_t i = 1; i <= 100; i++) {
		add(database, stacks, i);
		add(web_child, stacks, i);
	}
	for (uint64_t i = 101; i <= N_MANY; i++)
		add(web, stacks, i);
	assert_true(store.n_evicted > 0);
	assert_int_equal(check_stream(database, stacks, 1).count, 100);
	assert_int_equal(check_stream(web_child, stacks, 1).count, 100);
}

static void a_subtree_gains_nothing_by_having_many_cgroups(void **state)
{
	store.bytes_max = LIMIT;
	for (uint64_t i = 1; i <= N_MANY; i++) {
		add(database, stacks, i);
		for (uint64_t child = 10; child < 14; child++)
			add((struct cgroup_key){ child, web.subtree }, stacks, i);
	}
	assert_in_range(bytes_of(database), LIMIT / 2 - 2 * CHUNK_BYTES, LIMIT / 2 + CHUNK_BYTES);
}

static void bytes_are_those_of_the_samples_and_little_more(void **state)
{
	size_t web_bytes = 0;
	size_t database_bytes = 0;

	for (uint64_t i = 1; i <= N_MANY; i++) {
		web_bytes += sizeof(struct stored_sample) + add(web, stacks, i);
		if (i % 4 == 0)
			database_bytes += sizeof(struct stored_sample) + add(database, stacks, i);
	}
	assert_in_range(bytes_of(web), web_bytes, web_bytes * 102 / 100 + CHUNK_BYTES);
	assert_in_range(bytes_of(database), database_bytes,
	                database_bytes * 102 / 100 + CHUNK_BYTES);
	assert_int_equal(store.bytes, bytes_of(web) + bytes_of(database));
}

static void a_process_is_charged_to_the_cgroup_of_its_latest_sample(void **state)
{
	static char path[4000];
	const struct record mapping = { .type = PERF_RECORD_MMAP2,
		                        .pid = 77,
		                        .mmap = { .length = 4096, .inode = 1, .path = path } };

	memset(path, 'x', sizeof(path) - 1);
	add_from(77, web, stacks, 1);
	assert_true(bytes_of(web) < sizeof(path));
	processes_update(&processes, &mapping);
	add_from(77, web, stacks, 2);
	assert_true(bytes_of(web) > sizeof(path));
	add_from(77, database, stacks, 3);
	assert_true(bytes_of(web) < sizeof(path));
	assert_true(bytes_of(database) > sizeof(path));
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(each_stream_has_its_samples_intact_and_in_order),
		STORE_TEST(a_sample_too_large_to_replay_is_refused),
		STORE_TEST(old_samples_expire_at_most_a_minute_late_and_never_early),
		STORE_TEST(a_cgroup_goes_when_its_last_sample_expires),
		STORE_TEST(at_the_limit_the_oldest_samples_are_evicted_and_counted),
		STORE_TEST(a_busy_kind_takes_nothing_from_a_quiet_one),
		STORE_TEST(a_lowered_limit_applies_at_the_next_expiry),
		STORE_TEST(a_busy_cgroup_takes_nothing_from_a_quiet_one),
		STORE_TEST(a_subtree_gains_nothing_by_having_many_cgroups),
		STORE_TEST(bytes_are_those_of_the_samples_and_little_more),
		STORE_TEST(a_process_is_charged_to_the_cgroup_of_its_latest_sample),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
