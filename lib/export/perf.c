/*
 * The perf format: a perf.data file, with a header, event IDs, attrs, records and feature sections.
 * The header gives the size of the records, so the input is replayed twice: once to measure them,
 * and once to write them.
 */
#include "lib/base/error.h"
#include "lib/export/perf-features.h"
#include "lib/export/perf-host.h"
#include "lib/perfdata/perf-header.h"
#include "lib/sample/callchain.h"

enum {
	/* With FINISHED_ROUND records, perf need not hold the whole file in memory to sort it. */
	RECORDS_PER_ROUND = 4096
};

struct perf_writer {
	struct export_output *output;
	struct perf_dsos *dsos;
	bool is_live;
	uint64_t n_records;
	uint64_t size;
	uint64_t lost_in_rings;
	struct unwinding unwinding;
};

static enum stack_end end_of(const struct record *record)
{
	return record->type == PERF_RECORD_SAMPLE ? callchain_end(&record->sample) : STACK_END_NONE;
}

/* perf discards a callchain that has a marker which it does not know. */
static void put_without_marker(const struct record *record, struct buffer *out)
{
	const struct record_sample *sample = &record->sample;
	const char *body = (const char *)record->bytes + sizeof(struct perf_event_header);
	const char *length = (const char *)(sample->callchain - 1);
	const char *rest = (const char *)(sample->callchain + sample->n_callchain);

	perf_encode_header(out, record->type, record->misc, record->size - sizeof(uint64_t));
	buffer_append(out, body, (size_t)(length - body));
	perf_encode_u64(out, sample->n_callchain - 1);
	buffer_append(out, (const char *)sample->callchain,
	              (sample->n_callchain - 1) * sizeof(uint64_t));
	buffer_append(out, rest, (size_t)((const char *)record->bytes + record->size - rest));
}

static int measure_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct perf_writer *writer = context;

	writer->size += record->size;
	if (end_of(record) != STACK_END_NONE) {
		writer->unwinding.samples[end_of(record)]++;
		writer->size -= sizeof(uint64_t);
	}
	if (++writer->n_records % RECORDS_PER_ROUND == 0)
		writer->size += sizeof(struct perf_event_header);
	if (record->type == PERF_RECORD_LOST)
		writer->lost_in_rings += record->lost;
	if (writer->is_live && perf_dsos_add_record(writer->dsos, record) < 0)
		return error_oom(error);
	return 0;
}

static int write_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct perf_writer *writer = context;
	struct buffer *out = &writer->output->pending;

	if (end_of(record) != STACK_END_NONE)
		put_without_marker(record, out);
	else
		perf_dsos_put_record(writer->dsos, record, out);
	if (++writer->n_records % RECORDS_PER_ROUND == 0)
		perf_encode_header(out, PERF_RECORD_FINISHED_ROUND, 0,
		                   sizeof(struct perf_event_header));
	return export_output_flush_if_full(writer->output, error);
}

/* Appends the header, the IDs and the attrs. Returns the offset at which the records will end. */
static uint64_t put_file_header(const struct record_source *source, uint64_t data_size,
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

/* If no event samples the kernel, the file does not reveal the kernel's addresses either. */
static bool samples_kernel(const struct record_source *source)
{
	for (size_t i = 0; i < source->n_events; i++)
		if (!source->events[i]->attr.exclude_kernel)
			return true;
	return false;
}

/*
 * With PERF_FORMAT_LOST, perf writes a total that includes the losses in PERF_RECORD_LOST records.
 */
static void put_lost(const struct record_source *source, uint64_t lost_in_rings, struct buffer *out)
{
	const bool is_total = source->events[0]->attr.read_format & RECORD_FORMAT_LOST;
	const uint64_t lost = source->lost + (is_total ? lost_in_rings : 0);
	_cleanup_(buffer_deinit) struct buffer body = {};

	perf_encode_u64(&body, lost);
	if (lost > 0)
		perf_encode_record(out, source, PERF_RECORD_LOST_SAMPLES, 0, &body);
}

static int write_perf(struct export_input *input, struct export_output *output,
                      struct pmud_error *error)
{
	_cleanup_(perf_dsos_deinit) struct perf_dsos dsos = { .table =
		                                                      HASHMAP_OF(struct perf_dso) };
	_cleanup_(perf_features_deinit) struct perf_features features = {};
	_cleanup_(buffer_deinit) struct buffer synthesized = {};
	struct record_source *source = &input->source;
	struct perf_writer writer = { .output = output, .dsos = &dsos, .is_live = source->is_live };

	input->keeps_groups = true;

	int r = export_input_replay(input, measure_record, &writer, error);

	if (r < 0)
		return r;
	if (source->is_live && !source->hides_kernel && samples_kernel(source))
		perf_host_put_kernel_maps(source, &synthesized);
	put_lost(source, writer.lost_in_rings, &synthesized);
	input->unwinding = writer.unwinding;
	if (synthesized.failed || unwinding_note(&input->unwinding, source) < 0 ||
	    perf_dsos_read_build_ids(&dsos, source) < 0 ||
	    perf_features_init(&features, input, &dsos) < 0)
		return error_oom(error);

	const uint64_t end = put_file_header(source, synthesized.length + writer.size,
	                                     &features.present, &output->pending);

	buffer_append(&output->pending, buffer_text(&synthesized), synthesized.length);
	writer.n_records = 0;
	r = export_input_replay(input, write_record, &writer, error);
	if (r == 0)
		r = export_output_flush(output, error);
	if (r < 0)
		return r;
	if (output->written != end)
		return error_set(error, -ESTALE, "%s changed while it was being read",
		                 source->name);
	perf_features_put(&features, end, &output->pending);
	return 0;
}

const struct export_format perf_format = {
	.name = "perf",
	.kind = SAMPLE_ANY,
	.is_private = true,
	.write = write_perf,
};
