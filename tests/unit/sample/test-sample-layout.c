/* Decoding by a layout, against the general decoder, for random choices of fields. */
#include "tests/unit/support.h"

#include "lib/base/array.h"
#include "lib/base/hash.h"
#include "lib/sample/sample-layout.h"

#define VARYING_FIELDS                                                                           \
	(PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | \
	 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_AUX)

enum {
	N_CHOICES = 20000,
	/* Those up to PERF_SAMPLE_WEIGHT_STRUCT. */
	KNOWN_FIELDS = (1 << 25) - 1
};

struct stored_sample {
	struct perf_event_header header;
	uint64_t words[16];
};

static struct stored_sample random_sample(uint64_t seed, uint16_t size)
{
	struct stored_sample sample = { .header = { PERF_RECORD_SAMPLE, (uint16_t)seed, size } };

	for (size_t i = 0; i < ARRAY_SIZE(sample.words); i++)
		sample.words[i] = hash_add(seed << 8, i);
	return sample;
}

static uint64_t word_at(const struct stored_sample *sample, size_t offset)
{
	return offset == 0 ? 0 : sample->words[offset / sizeof(uint64_t) - 1];
}

static void a_fixed_layout_gives_the_same_record(void **state)
{
	for (uint64_t i = 0; i < N_CHOICES; i++) {
		const struct evsel event = { .attr.sample_type = hash_add(0, i) & KNOWN_FIELDS &
			                                         ~VARYING_FIELDS };
		const struct sample_layout layout = sample_layout_of(&event.attr);
		const struct stored_sample first = random_sample(2 * i, layout.size);
		const struct stored_sample second = random_sample(2 * i + 1, layout.size);
		const struct stored_sample cut = random_sample(i, layout.size - 1);
		struct record expected;
		struct record record;

		memset(&expected, 0, sizeof(expected));
		memset(&record, 0, sizeof(record));
		assert_int_equal(record_decode(&event, &first, layout.size, &record, NULL), 0);
		assert_int_equal(record_decode(&event, &second, layout.size, &expected, NULL), 0);
		sample_layout_decode((const uint8_t *)&second, &record);
		assert_memory_equal(&record, &expected, sizeof(record));
		assert_int_equal(record_decode(&event, &cut, layout.size, &record, NULL), -EBADMSG);
	}
}

static void the_time_and_the_id_are_found_in_any_layout(void **state)
{
	for (uint64_t i = 0; i < N_CHOICES; i++) {
		const struct perf_event_attr attr = { .sample_type =
			                                      hash_add(0, i) & KNOWN_FIELDS };
		const struct sample_layout layout = sample_layout_of(&attr);
		const struct stored_sample sample = random_sample(i, sizeof(sample));
		uint64_t id = 0;

		record_peek_id(&attr, &sample, sizeof(sample), &id);
		assert_int_equal(word_at(&sample, layout.id_offset), id);
		assert_int_equal(word_at(&sample, layout.time_offset),
		                 record_peek_time(&attr, &sample, sizeof(sample)));
		assert_int_equal(layout.size == 0, (attr.sample_type & VARYING_FIELDS) != 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fixed_layout_gives_the_same_record),
		cmocka_unit_test(the_time_and_the_id_are_found_in_any_layout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
