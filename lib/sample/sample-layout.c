#include "lib/sample/sample-layout.h"

#include "lib/base/array.h"

/* The fields that take one word, in the order of a sample. All others come after the period. */
static const uint64_t fields[] = {
	PERF_SAMPLE_IDENTIFIER,
	PERF_SAMPLE_IP,
	PERF_SAMPLE_TID,
	PERF_SAMPLE_TIME,
	PERF_SAMPLE_ADDR,
	PERF_SAMPLE_ID,
	PERF_SAMPLE_STREAM_ID,
	PERF_SAMPLE_CPU,
	PERF_SAMPLE_PERIOD,
	PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT,
	PERF_SAMPLE_DATA_SRC,
	PERF_SAMPLE_TRANSACTION,
	PERF_SAMPLE_PHYS_ADDR,
	PERF_SAMPLE_CGROUP,
	PERF_SAMPLE_DATA_PAGE_SIZE,
	PERF_SAMPLE_CODE_PAGE_SIZE,
};

struct sample_layout sample_layout_of(const struct perf_event_attr *attr)
{
	struct sample_layout layout = {};
	uint64_t unplaced = attr->sample_type;
	uint16_t offset = sizeof(struct perf_event_header);

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!(unplaced & fields[i]))
			continue;
		if (fields[i] == PERF_SAMPLE_TIME)
			layout.time_offset = offset;
		if ((fields[i] & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) &&
		    layout.id_offset == 0)
			layout.id_offset = offset;
		offset += sizeof(uint64_t);
		unplaced &= ~fields[i];
	}
	layout.size = unplaced == 0 ? offset : 0;
	return layout;
}
