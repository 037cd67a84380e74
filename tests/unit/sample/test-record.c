#include "lib/base/cleanup.h"
#include "lib/base/sandbox.h"
#include "lib/codec/data-src.h"
#include "lib/sample/callchain.h"
#include "lib/symbol/maps.h"
#include "tests/unit/support.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* The compiler lays out the kernel's own structs, in this machine's byte order. */
static void branch_flags_are_where_the_kernels_header_has_them(void **state)
{
	const struct perf_branch_entry entry = {
		.from = 1, .to = 2, .mispred = 1, .abort = 1, .cycles = 0x1234, .type = PERF_BR_RET
	};
	const struct branch branch = branch_decode(&entry);

	assert_true(branch.from == 1 && branch.to == 2 && branch.cycles == 0x1234);
	assert_true(branch.mispredicted && branch.aborted);
	assert_false(branch.predicted || branch.in_transaction);
	assert_string_equal(branch_kind_name(branch.kind), "ret");
}

static void data_src_fields_are_where_the_kernels_header_has_them(void **state)
{
	const union perf_mem_data_src source = {
		.mem_op = 2,
		.mem_lvl = 0x2345,
		.mem_snoop = 17,
		.mem_lock = 2,
		.mem_dtlb = 99,
		.mem_lvl_num = 13,
		.mem_remote = 1,
		.mem_snoopx = 2,
		.mem_blk = 5,
		.mem_hops = 3,
	};
	const uint64_t expected[] = { 2, 0x2345, 17, 2, 99, 13, 1, 2, 3 << 3 | 5, 5, 3, 0 };
	uint64_t word = 0;

	for (enum pmud_data_src_field field = 0; field < ARRAY_SIZE(expected); field++) {
		uint64_t value = 0;

		assert_int_equal(pmud_data_src_get(source.val, field, &value), 0);
		assert_int_equal(value, expected[field]);
		assert_int_equal(pmud_data_src_set(&word, field, value), 0);
	}
	assert_int_equal(word, source.val);
}

static void a_value_out_of_range_changes_nothing(void **state)
{
	uint64_t word = 5;

	assert_int_equal(pmud_branch_max(PMUD_BRANCH_CYCLES), 65535);
	assert_int_equal(pmud_data_src_max(PMUD_MEM_RSVD), 0xffffff);
	assert_int_equal(pmud_branch_set(&word, PMUD_BRANCH_CYCLES, 65536), -ERANGE);
	assert_int_equal(pmud_data_src_set(&word, PMUD_MEM_REMOTE, 2), -ERANGE);
	assert_int_equal(pmud_data_src_set(&word, PMUD_MEM_REGION + 1, 0), -EINVAL);
	assert_int_equal(pmud_branch_get(0, PMUD_BRANCH_PRIV + 1, &word), -EINVAL);
	assert_int_equal(word, 5);
}

static void big_endian_branch_flags_convert_both_ways(void **state)
{
	/* mispred is bit 63, cycles start at 44, type at 40 and priv at 31. */
	const uint64_t big =
		UINT64_C(1) << 63 | UINT64_C(12) << 44 | UINT64_C(1) << 40 | UINT64_C(2) << 31;
	uint64_t seed = 1;

	assert_int_equal(pmud_branch_from_big_endian(big), 0x801000c1);
	for (int i = 0; i < 1000; i++) {
		const uint64_t flags = random_next(&seed);

		assert_int_equal(pmud_branch_from_big_endian(pmud_branch_to_big_endian(flags)),
		                 flags);
	}
}

static bool lies_in(const struct record *record, const void *part, size_t size)
{
	const uint8_t *start = record->bytes;

	return size == 0 || ((const uint8_t *)part >= start &&
	                     size <= (size_t)(start + record->size - (const uint8_t *)part));
}

static void check_parts(const struct record *record)
{
	static struct callchain_frame frames[CALLCHAIN_FRAMES_MAX];
	const struct record_sample *sample = &record->sample;
	uint64_t id = 0;

	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		assert_true(lies_in(record, record->mmap.path, strlen(record->mmap.path) + 1));
	if (record->type != PERF_RECORD_SAMPLE)
		return;
	assert_true(lies_in(record, sample->callchain, sample->n_callchain * 8));
	assert_true(lies_in(record, sample->branches, sample->n_branches * BRANCH_ENTRY_SIZE));
	assert_true(lies_in(record, sample->reads, sample->n_reads * 8));
	if (sample->n_reads > 0)
		record_read(record, sample->n_reads - 1, &id);
	assert_in_range(callchain_from_sample(record, frames), 1, record->size / 8);
}

/* Each record has an allocation of its exact size, so that a sanitizer sees any overrun. */
static void random_records_are_decoded_within_their_bytes_or_refused(void **state)
{
	uint64_t seed = 2;
	size_t n_decoded = 0;

	for (int i = 0; i < 100000; i++) {
		const bool is_foreign = i % 4 == 0;
		const struct evsel event = { .attr = {
						     .sample_type = random_next(&seed) >>
			                                            random_below(&seed, 64),
						     .read_format = random_below(&seed, 32),
						     .branch_sample_type = random_next(&seed),
						     .sample_regs_user = random_below(&seed, 16),
						     .sample_id_all = i % 3 > 0,
					     } };
		const struct perf_event_header header = {
			i % 2 ? PERF_RECORD_SAMPLE : (uint32_t)random_below(&seed, 24),
			(uint16_t)random_next(&seed), (uint16_t)(8 + random_below(&seed, 300))
		};
		_cleanup_free_ uint8_t *bytes = calloc(header.size, 1);
		struct record record;
		uint64_t id = 0;

		require(bytes, "out of memory");
		for (size_t at = 0; at + 8 <= header.size; at += 8) {
			uint64_t word = random_next(&seed) >> (random_below(&seed, 8) ? 62 : 0);

			word = is_foreign ? __builtin_bswap64(word) : word;
			memcpy(bytes + at, &word, sizeof(word));
		}
		memcpy(bytes, &header, sizeof(header));
		record_peek_id(&event.attr, bytes, header.size, &id);
		assert_int_equal(record_decode(&event, bytes, header.size - 1, &record, NULL),
		                 -EBADMSG);
		if ((is_foreign ? record_decode_foreign(&event, bytes, header.size, &record, NULL)
		                : record_decode(&event, bytes, header.size, &record, NULL)) < 0)
			continue;
		check_parts(&record);
		n_decoded++;
	}
	assert_in_range(n_decoded, 10000, 90000);
}

static void a_map_list_agrees_with_a_table_of_every_byte(void **state)
{
	enum {
		BYTES = 200
	};
	uint64_t offsets[BYTES] = {};
	struct map_list *list = NULL;
	uint64_t seed = 3;

	for (uint64_t step = 1; step < 2000; step++) {
		const uint64_t start = random_below(&seed, BYTES - 20);
		const struct map map = { start, start + random_below(&seed, 20),
			                 .offset = step * 1000 };
		struct map_list *forked = step % 3 ? NULL : map_list_ref(list);
		const struct map *inherited = map_list_find(forked, start);

		assert_int_equal(map_list_insert(&list, &map), 0);
		if (inherited)
			assert_int_equal(map_resolve(inherited, start).offset, offsets[start]);
		map_list_unref(forked);

		for (uint64_t at = 0; at < BYTES; at++) {
			const struct map *found = map_list_find(list, at);

			if (at >= map.start && at < map.end)
				offsets[at] = map.offset + at - start;
			assert_int_equal(found ? map_resolve(found, at).offset : 0, offsets[at]);
		}
	}
	map_list_unref(list);
}

/* Returns a bit for each forbidden thing that succeeded. */
static int try_what_is_forbidden(int inherited)
{
	const pid_t self = getpid();

	if (sandbox_enter(NULL) < 0)
		return 1;
	return (open("/dev/null", O_RDONLY) >= 0) << 1 |
	       (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) << 2 | (kill(self, 0) == 0) << 3 |
	       (close(inherited) == 0) << 4;
}

static void a_confined_process_can_open_nothing(void **state)
{
	/* An emulator has no seccomp. */
	if (prctl(PR_GET_SECCOMP) < 0)
		skip();

	_cleanup_close_ int inherited = open("/dev/null", O_RDONLY);
	const pid_t child = fork();
	int status = -1;

	if (child == 0)
		_exit(try_what_is_forbidden(inherited));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branch_flags_are_where_the_kernels_header_has_them),
		cmocka_unit_test(data_src_fields_are_where_the_kernels_header_has_them),
		cmocka_unit_test(a_value_out_of_range_changes_nothing),
		cmocka_unit_test(big_endian_branch_flags_convert_both_ways),
		cmocka_unit_test(random_records_are_decoded_within_their_bytes_or_refused),
		cmocka_unit_test(a_map_list_agrees_with_a_table_of_every_byte),
		cmocka_unit_test(a_confined_process_can_open_nothing),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
