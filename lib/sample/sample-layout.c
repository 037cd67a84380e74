#include "lib/sample/sample-layout.h"

#include "lib/base/array.h"

#define MEMBER(name) offsetof(struct record, name)

_Static_assert(MEMBER(tid) == MEMBER(pid) + sizeof(uint32_t), "the two are copied as one word");

/*
 * The fields that take one word, in the order of a sample. All others come after the period. A
 * member of 0 means that the word is not copied as it is.
 */
static const struct {
	uint64_t bits;
	uint16_t member;
} fields[SAMPLE_LAYOUT_WORDS_MAX] = {
	{ PERF_SAMPLE_IDENTIFIER, MEMBER(id) },
	{ PERF_SAMPLE_IP, MEMBER(sample.ip) },
	{ PERF_SAMPLE_TID, MEMBER(pid) },
	{ PERF_SAMPLE_TIME, MEMBER(time_ns) },
	{ PERF_SAMPLE_ADDR, MEMBER(sample.address) },
	{ PERF_SAMPLE_ID, MEMBER(id) },
	{ PERF_SAMPLE_STREAM_ID, 0 },
	{ PERF_SAMPLE_CPU, 0 },
	{ PERF_SAMPLE_PERIOD, MEMBER(sample.period) },
	{ PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, MEMBER(sample.weight) },
	{ PERF_SAMPLE_DATA_SRC, MEMBER(sample.data_src) },
	{ PERF_SAMPLE_TRANSACTION, MEMBER(sample.transaction) },
	{ PERF_SAMPLE_PHYS_ADDR, MEMBER(sample.physical_address) },
	{ PERF_SAMPLE_CGROUP, MEMBER(sample.cgroup_id) },
	{ PERF_SAMPLE_DATA_PAGE_SIZE, MEMBER(sample.data_page_size) },
	{ PERF_SAMPLE_CODE_PAGE_SIZE, MEMBER(sample.code_page_size) },
};

struct sample_layout sample_layout_of(const struct perf_event_attr *attr)
{
	struct sample_layout layout = { .has_weight_struct =
		                                attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT };
	uint64_t unplaced = attr->sample_type;
	uint16_t offset = sizeof(struct perf_event_header);

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!(unplaced & fields[i].bits))
			continue;
		if (fields[i].bits == PERF_SAMPLE_TIME)
			layout.time_offset = offset;
		if (fields[i].bits == PERF_SAMPLE_CPU)
			layout.cpu_offset = offset;
		if (fields[i].member == MEMBER(id) && layout.id_offset == 0)
			layout.id_offset = offset;
		if (fields[i].member != 0)
			layout.words[layout.n_words++] =
				(struct sample_word){ offset, fields[i].member };
		offset += sizeof(uint64_t);
		unplaced &= ~fields[i].bits;
	}
	for (; layout.n_words % SAMPLE_LAYOUT_STEP != 0; layout.n_words++)
		layout.words[layout.n_words] = layout.words[layout.n_words - 1];
	layout.size = unplaced == 0 ? offset : 0;
	return layout;
}
