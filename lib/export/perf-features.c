#include "lib/export/perf-features.h"

#include "lib/base/array.h"
#include "lib/export/perf-host.h"

#include <limits.h>

enum {
	CLOCK_SECTION_VERSION = 1
};

void perf_features_deinit(struct perf_features *features)
{
	for (size_t i = 0; i < HEADER_FEAT_BITS; i++)
		buffer_deinit(&features->sections[i]);
}

static void put_build_id(struct buffer *out, const char *path, const struct build_id *id,
                         bool is_kernel)
{
	/*
	 * Between the header and the path are the PID, the build-id, and its size padded to 4
	 * bytes.
	 */
	const size_t fixed_size = sizeof(struct perf_event_header) + 4 + BUILD_ID_SIZE_MAX + 4;
	const uint16_t mode = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	/* perf reads the path into a buffer of PATH_MAX bytes, whatever size the entry has. */
	if (id->size == 0 || perf_encode_string_size(path) > PATH_MAX)
		return;
	perf_encode_header(out, 0, mode | RECORD_MISC_BUILD_ID_SIZE,
	                   fixed_size + perf_encode_string_size(path));
	perf_encode_u32(out, UINT32_MAX);
	perf_encode_padded(out, id->bytes, id->size, BUILD_ID_SIZE_MAX);
	perf_encode_padded(out, &id->size, 1, 4);
	perf_encode_padded(out, path, strlen(path), perf_encode_string_size(path));
}

static void put_live_build_ids(struct buffer *out, const struct perf_dsos *dsos)
{
	const struct build_id kernel = build_id_of_kernel();

	put_build_id(out, "[kernel.kallsyms]", &kernel, true);
	for (size_t i = 0; i < dsos->table.count; i++) {
		const struct perf_dso *entry = hashmap_at(&dsos->table, i);

		put_build_id(out, entry->dso->path, &entry->build_id, false);
	}
}

static void put_event_desc(struct buffer *out, const struct record_source *source)
{
	const uint32_t attr_size = perf_encode_attr_size(source);

	perf_encode_u32(out, (uint32_t)source->n_events);
	perf_encode_u32(out, attr_size);
	for (size_t i = 0; i < source->n_events; i++) {
		const struct evsel *event = source->events[i];

		perf_encode_attr(out, event, attr_size);
		perf_encode_u32(out, (uint32_t)event->n_ids);
		perf_encode_string(out, event->name);
		for (size_t j = 0; j < event->n_ids; j++)
			perf_encode_u64(out, event->ids[j]);
	}
}

/* With this, "perf script -F tod" can show the time of day. */
static void put_clock_data(struct buffer *out, const struct export_input *input)
{
	const struct perf_event_attr *attr = &input->source.events[0]->attr;

	if (!input->options->has_realtime || !attr->use_clockid)
		return;
	perf_encode_u32(out, CLOCK_SECTION_VERSION);
	perf_encode_u32(out, (uint32_t)attr->clockid);
	perf_encode_u64(out, input->sampled.from_ns + (uint64_t)input->options->realtime_offset_ns);
	perf_encode_u64(out, input->sampled.from_ns);
}

/*
 * With HEADER_BRANCH_STACK, "perf report" shows branches by default and ignores samples without
 * them.
 */
static bool has_only_branch_samples(const struct export_input *input)
{
	for (size_t i = 0; i < input->source.n_events; i++)
		if (export_input_stats(input, i).samples > 0 &&
		    !evsel_has_branch_stack(input->source.events[i]))
			return false;
	return true;
}

/* perf report --time takes percentages of this span. */
static void put_sample_times(struct buffer *out, const struct export_input *input)
{
	if (input->sampled.to_ns == 0)
		return;
	perf_encode_u64(out, input->sampled.from_ns);
	perf_encode_u64(out, input->sampled.to_ns);
}

static bool is_copied(size_t feature)
{
	switch (feature) {
	/* These are generated afresh. */
	case HEADER_BUILD_ID:
	case HEADER_EVENT_DESC:
	case HEADER_BRANCH_STACK:
	case HEADER_SAMPLE_TIME:
	/* These describe how the recording was stored. */
	case HEADER_AUXTRACE:
	case HEADER_DIR_FORMAT:
	case HEADER_COMPRESSED:
		return false;
	default:
		return true;
	}
}

static void mark_present(struct perf_features *features, size_t feature)
{
	features->present.words[feature / 64] |= UINT64_C(1) << feature % 64;
}

static int copy_features(struct perf_features *features, struct record_source *source)
{
	const char *const strings[HEADER_FEAT_BITS] = {
		[HEADER_HOSTNAME] = source->hostname,
		[HEADER_OSRELEASE] = source->kernel_release,
		[HEADER_ARCH] = source->architecture,
		[HEADER_CPUDESC] = source->cpu,
	};
	size_t n_left_out = 0;

	for (size_t i = 1; i < HEADER_FEAT_BITS; i++) {
		const struct feature_section *stored = &source->sections[i];

		if (strings[i]) {
			perf_encode_string(&features->sections[i], strings[i]);
		} else if (is_copied(i) && stored->data) {
			buffer_append(&features->sections[i], stored->data, stored->size);
			mark_present(features, i);
		} else if (is_copied(i) && stored->size > 0) {
			n_left_out++;
		}
	}
	for (size_t i = 0; i < source->n_build_ids; i++)
		put_build_id(&features->sections[HEADER_BUILD_ID], source->build_ids[i].path,
		             &source->build_ids[i].build_id, source->build_ids[i].is_kernel);
	if (n_left_out == 0)
		return 0;
	return record_source_note(
		source,
		"%zu features of its header are left out: they have the other byte "
		"order, or more than %d MiB.",
		n_left_out, FEATURE_SIZE_MAX >> 20);
}

int perf_features_init(struct perf_features *features, struct export_input *input,
                       const struct perf_dsos *dsos)
{
	struct buffer *sections = features->sections;

	if (copy_features(features, &input->source) < 0)
		return -ENOMEM;
	put_sample_times(&sections[HEADER_SAMPLE_TIME], input);
	put_event_desc(&sections[HEADER_EVENT_DESC], &input->source);
	put_clock_data(&sections[HEADER_CLOCK_DATA], input);
	if (input->source.is_live) {
		perf_host_put_cpu_counts(&sections[HEADER_NRCPUS]);
		perf_host_put_nodes(&sections[HEADER_NUMA_TOPOLOGY]);
		put_live_build_ids(&sections[HEADER_BUILD_ID], dsos);
	}

	if (has_only_branch_samples(input))
		mark_present(features, HEADER_BRANCH_STACK);
	for (size_t i = 0; i < HEADER_FEAT_BITS; i++) {
		if (buffer_status(&sections[i]) < 0)
			return -ENOMEM;
		if (sections[i].length > 0)
			mark_present(features, i);
	}
	return 0;
}

void perf_features_put(const struct perf_features *features, uint64_t offset, struct buffer *out)
{
	for (size_t i = 0; i < HEADER_FEAT_BITS; i++)
		if (feature_bits_has(&features->present, i))
			offset += 2 * sizeof(uint64_t);
	for (size_t i = 0; i < HEADER_FEAT_BITS; i++) {
		if (!feature_bits_has(&features->present, i))
			continue;
		perf_encode_u64(out, offset);
		perf_encode_u64(out, features->sections[i].length);
		offset += features->sections[i].length;
	}
	for (size_t i = 0; i < HEADER_FEAT_BITS; i++)
		buffer_append(out, buffer_text(&features->sections[i]),
		              features->sections[i].length);
}
