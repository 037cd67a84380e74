/* The input is a struct attr_fields, which decides the layout, and then one record. */
#include "checks.h"
#include "lib/codec/data-src.h"
#include "lib/sample/callchain.h"
#include "scratch.h"

struct attr_fields {
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t registers;
	uint32_t sample_id_all;
	uint32_t foreign;
};

static void use_sample(const struct record *record)
{
	static struct callchain_frame frames[CALLCHAIN_FRAMES_MAX];
	const struct memory_access access = data_src_classify(record->sample.data_src);
	uint64_t id = 0;

	CHECK(access.level < MEMORY_LEVEL_COUNT && access.tlb < MEMORY_TLB_COUNT &&
	      access.operation < MEMORY_OPERATION_COUNT);
	CHECK(callchain_from_sample(record, frames) > 0);
	for (size_t i = 0; i < record->sample.n_branches; i++)
		CHECK(record_branch(record, i).kind < BRANCH_KIND_COUNT);
	for (size_t i = 0; i < record->sample.n_reads; i++)
		record_read(record, i, &id);
}

static const char *text_of(const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		CHECK(record->mmap.build_id.size <= BUILD_ID_SIZE_MAX);
		return record->mmap.path;
	case PERF_RECORD_COMM:
		return record->comm;
	case PERF_RECORD_KSYMBOL:
		return record->ksymbol.name;
	case PERF_RECORD_CGROUP:
		return record->new_cgroup.path;
	default:
		return "";
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct attr_fields fields;

	if (size <= sizeof(fields))
		return 0;
	memcpy(&fields, data, sizeof(fields));
	size -= sizeof(fields);

	_cleanup_free_ void *bytes = memcpy(malloc(size), data + sizeof(fields), size);
	const struct evsel event = { .attr = {
					     .sample_type = fields.sample_type,
					     .read_format = fields.read_format,
					     .branch_sample_type = fields.branch_sample_type,
					     .sample_regs_user = fields.registers,
					     .sample_regs_intr = fields.registers,
					     .sample_id_all = fields.sample_id_all & 1,
				     } };
	struct pmud_error error = {};
	struct record record;
	uint64_t id = 0;

	record_peek_id(&event.attr, bytes, size, &id);
	record_peek_time(&event.attr, bytes, size);

	const int r = fields.foreign & 1
	                      ? record_decode_foreign(&event, bytes, size, &record, &error)
	                      : record_decode(&event, bytes, size, &record, &error);

	check_explained(r, &error);
	if (r < 0)
		return 0;
	CHECK(record.size <= size && strlen(text_of(&record)) < record.size);
	if (record.type == PERF_RECORD_SAMPLE)
		use_sample(&record);
	return 0;
}
