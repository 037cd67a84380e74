#include "export/perf-sections.h"

#include "base/array.h"
#include "export/perf-host.h"
#include "perf/data-header.h"

#include <limits.h>

enum {
	CLOCK_SECTION_VERSION = 1
};

void perf_sections_deinit(struct perf_sections *sections)
{
	for (size_t i = 0; i < PERF_SECTION_COUNT; i++)
		buffer_deinit(&sections->contents[i]);
}

static void put_build_id(struct buffer *out, const char *path, const struct build_id *id,
                         bool is_kernel)
{
	const uint16_t mode = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	/* perf reads the path into a buffer of that size, whatever the entry says. */
	if (id->size == 0 || perf_string_size(path) > PATH_MAX)
		return;
	perf_put_header(out, 0, mode | DATA_BUILD_ID_HAS_SIZE,
	                sizeof(struct perf_event_header) + 28 + perf_string_size(path));
	perf_put_u32(out, UINT32_MAX);
	perf_put_padded(out, id->bytes, id->size, BUILD_ID_SIZE_MAX);
	perf_put_padded(out, &id->size, 1, 4);
	perf_put_padded(out, path, strlen(path), perf_string_size(path));
}

static void put_live_build_ids(struct buffer *out, const struct perf_binaries *binaries)
{
	const struct build_id kernel = symbols_running_kernel();

	put_build_id(out, "[kernel.kallsyms]", &kernel, true);
	for (size_t i = 0; i < binaries->rows.count; i++) {
		const struct perf_binary *binary = rows_at(&binaries->rows, i);

		put_build_id(out, binary->file->path, &binary->build_id, false);
	}
}

static void put_events(struct buffer *out, const struct record_source *source)
{
	const uint32_t attr_size = perf_attr_size(source);

	perf_put_u32(out, (uint32_t)source->n_events);
	perf_put_u32(out, attr_size);
	for (size_t i = 0; i < source->n_events; i++) {
		const struct record_event *event = source->events[i];

		perf_put_attr(out, event, attr_size);
		perf_put_u32(out, (uint32_t)event->n_ids);
		perf_put_string(out, event->name);
		for (size_t j = 0; j < event->n_ids; j++)
			perf_put_u64(out, event->ids[j]);
	}
}

/* It lets perf script -F tod give the time of day. */
static void put_clock(struct buffer *out, const struct view *view, int64_t realtime_offset_ns)
{
	const struct perf_event_attr *attr = &view->source.events[0]->attr;

	if (!attr->use_clockid)
		return;
	perf_put_u32(out, CLOCK_SECTION_VERSION);
	perf_put_u32(out, (uint32_t)attr->clockid);
	perf_put_u64(out, view->sampled.from_ns + (uint64_t)realtime_offset_ns);
	perf_put_u64(out, view->sampled.from_ns);
}

/* With this section, plain perf report shows branches, and nothing of a sample without them. */
static bool has_only_branch_samples(const struct view *view)
{
	for (size_t i = 0; i < view->source.n_events; i++)
		if (view_count(view, i).samples > 0 && !event_has_branches(view->source.events[i]))
			return false;
	return true;
}

static void put_stored(struct perf_sections *sections, const struct record_source *source)
{
	const uint32_t stale = 1U << DATA_FEATURE_BUILD_IDS | 1U << DATA_FEATURE_EVENTS |
	                       1U << DATA_FEATURE_AUX_INDEX | 1U << DATA_FEATURE_FOLDER |
	                       1U << DATA_FEATURE_COMPRESSION;
	const char *const strings[PERF_SECTION_COUNT] = {
		[DATA_FEATURE_HOSTNAME] = source->hostname,
		[DATA_FEATURE_RELEASE] = source->kernel_release,
		[DATA_FEATURE_ARCHITECTURE] = source->architecture,
		[DATA_FEATURE_CPU] = source->cpu,
	};

	for (size_t i = 1; i < PERF_SECTION_COUNT; i++) {
		if (strings[i])
			perf_put_string(&sections->contents[i], strings[i]);
		else if (source->sections[i].size > 0 && !(stale >> i & 1))
			buffer_append(&sections->contents[i], source->sections[i].data,
			              source->sections[i].size);
	}
	for (size_t i = 0; i < source->n_build_ids; i++)
		put_build_id(&sections->contents[DATA_FEATURE_BUILD_IDS], source->build_ids[i].path,
		             &source->build_ids[i].build_id, source->build_ids[i].is_kernel);
}

int perf_sections_init(struct perf_sections *sections, struct view *view,
                       const struct export_options *options, const struct perf_binaries *binaries)
{
	struct buffer *contents = sections->contents;

	put_stored(sections, &view->source);
	put_events(&contents[DATA_FEATURE_EVENTS], &view->source);
	if (options->has_realtime)
		put_clock(&contents[DATA_FEATURE_CLOCK], view, options->realtime_offset_ns);
	if (view->source.is_live) {
		perf_host_put_cpu_counts(&contents[DATA_FEATURE_CPU_COUNTS]);
		perf_host_put_nodes(&contents[DATA_FEATURE_NODES]);
		put_live_build_ids(&contents[DATA_FEATURE_BUILD_IDS], binaries);
	}
	if (view->source.sections[DATA_FEATURE_AUX_INDEX].size > 0 &&
	    source_note(&view->source, "Its hardware trace (AUX data) is left out.") < 0)
		return -ENOMEM;

	sections->present = (uint64_t)has_only_branch_samples(view) << DATA_FEATURE_BRANCH_STACKS;
	for (size_t i = 0; i < PERF_SECTION_COUNT; i++) {
		if (buffer_status(&contents[i]) < 0)
			return -ENOMEM;
		sections->present |= (uint64_t)(contents[i].length > 0) << i;
	}
	return 0;
}

void perf_sections_put(const struct perf_sections *sections, uint64_t offset, struct buffer *out)
{
	offset += (size_t)__builtin_popcountll(sections->present) * 2 * sizeof(uint64_t);
	for (size_t i = 0; i < PERF_SECTION_COUNT; i++) {
		if (!(sections->present >> i & 1))
			continue;
		perf_put_u64(out, offset);
		perf_put_u64(out, sections->contents[i].length);
		offset += sections->contents[i].length;
	}
	for (size_t i = 0; i < PERF_SECTION_COUNT; i++)
		buffer_append(out, buffer_text(&sections->contents[i]),
		              sections->contents[i].length);
}
