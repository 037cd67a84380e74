/*
 * A perf.data file: header, ids, attrs, records and sections. The header gives the size of the
 * records, so they are read twice: to measure them, and to write them.
 */
#include "lib/base/error.h"
#include "lib/export/perf-features.h"
#include "lib/export/perf-host.h"
#include "lib/perfdata/perf-header.h"

enum {
	/* The end of a round tells perf that it need not hold the whole file to sort it. */
	RECORDS_PER_ROUND = 4096
};

struct writer {
	struct export_output *output;
	struct perf_dsos *dsos;
	bool is_live;
	uint64_t n_records;
	uint64_t size;
	uint64_t lost_in_rings;
};

static int measure_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct writer *writer = context;

	writer->size += record->size;
	if (++writer->n_records % RECORDS_PER_ROUND == 0)
		writer->size += sizeof(struct perf_event_header);
	if (record->type == PERF_RECORD_LOST)
		writer->lost_in_rings += record->lost;
	if (writer->is_live && perf_dsos_observe(writer->dsos, record) < 0)
		return error_oom(error);
	return 0;
}

static int write_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct writer *writer = context;
	struct buffer *out = &writer->output->pending;

	perf_dsos_put_record(writer->dsos, record, out);
	if (++writer->n_records % RECORDS_PER_ROUND == 0)
		perf_encode_header(out, PERF_RECORD_FINISHED_ROUND, 0,
		                   sizeof(struct perf_event_header));
	return export_output_flush_if_full(writer->output, error);
}

/* Returns where the records end. */
static uint64_t put_head(const struct record_source *source, uint64_t data_size,
                         const struct feature_bits *features, struct buffer *out)
{
	const uint32_t attr_size = perf_encode_attr_size(source);
	const uint64_t entry_size = attr_size + 2 * sizeof(uint64_t);
	const uint64_t attrs_size = source->n_events * entry_size;
	uint64_t attrs_offset = PERF_FILE_HEADER_SIZE;

	for (size_t i = 0; i < source->n_events; i++)
		attrs_offset += source->events[i]->n_ids * sizeof(uint64_t);

	const uint64_t data_offset = attrs_offset + attrs_size;
	const uint64_t header[(PERF_FILE_HEADER_SIZE - sizeof(*features)) / sizeof(uint64_t)] = {
		PERF_MAGIC, PERF_FILE_HEADER_SIZE, entry_size, attrs_offset,
		attrs_size, data_offset,           data_size,
	};

	buffer_append(out, (const char *)header, sizeof(header));
	buffer_append(out, (const char *)features, sizeof(*features));
	for (size_t i = 0; i < source->n_events; i++)
		for (size_t j = 0; j < source->events[i]->n_ids; j++)
			perf_encode_u64(out, source->events[i]->ids[j]);
	for (size_t i = 0, ids_offset = PERF_FILE_HEADER_SIZE; i < source->n_events; i++) {
		const size_t ids_size = source->events[i]->n_ids * sizeof(uint64_t);

		perf_encode_attr(out, source->events[i], attr_size);
		perf_encode_u64(out, ids_offset);
		perf_encode_u64(out, ids_size);
		ids_offset += ids_size;
	}
	return data_offset + data_size;
}

/* A file in which no sample can have a kernel address does not tell where the kernel is either. */
static bool samples_kernel(const struct record_source *source)
{
	for (size_t i = 0; i < source->n_events; i++)
		if (!source->events[i]->attr.exclude_kernel)
			return true;
	return false;
}

/* Where the kernel keeps count, perf adds a total that includes what the rings have told. */
static void put_lost(const struct record_source *source, uint64_t lost_in_rings, struct buffer *out)
{
	const bool is_total = source->events[0]->attr.read_format & RECORD_FORMAT_LOST;
	const uint64_t lost = source->lost + (is_total ? lost_in_rings : 0);
	_cleanup_(buffer_deinit) struct buffer body = {};

	perf_encode_u64(&body, lost);
	if (lost > 0)
		perf_encode_record(out, source, PERF_RECORD_LOST_SAMPLES, 0, &body);
}

static int write_perf(struct export_input *input, const struct export_options *options,
                      struct export_output *output, struct pmud_error *error)
{
	_cleanup_(perf_dsos_deinit) struct perf_dsos dsos = PERF_BINARIES_EMPTY;
	_cleanup_(perf_features_deinit) struct perf_features sections = {};
	_cleanup_(buffer_deinit) struct buffer own = {};
	struct record_source *source = &input->source;
	struct writer writer = { .output = output, .dsos = &dsos, .is_live = source->is_live };

	input->keeps_groups = true;

	int r = export_input_replay(input, measure_record, &writer, error);

	if (r < 0)
		return r;
	if (source->is_live && !source->hides_kernel && samples_kernel(source))
		perf_host_put_kernel_maps(source, &own);
	put_lost(source, writer.lost_in_rings, &own);
	if (own.failed || perf_dsos_identify(&dsos, source) < 0 ||
	    perf_features_init(&sections, input, options, &dsos) < 0)
		return error_oom(error);

	const uint64_t end =
		put_head(source, own.length + writer.size, &sections.present, &output->pending);

	buffer_append(&output->pending, buffer_text(&own), own.length);
	writer.n_records = 0;
	r = export_input_replay(input, write_record, &writer, error);
	if (r == 0)
		r = export_output_flush(output, error);
	if (r < 0)
		return r;
	if (output->written != end)
		return error_set(error, -ESTALE, "%s changed while it was being read",
		                 source->name);
	perf_features_put(&sections, end, &output->pending);
	return 0;
}

const struct export_format perf_format = {
	.name = "perf",
	.kind = SAMPLE_ANY,
	.is_private = true,
	.write = write_perf,
};
