/*
 * The html format: one page that needs no other file and no network. It is the text of the files in
 * lib/export/page with JSON in the middle, from which the page's script draws the flame graph and
 * the reports.
 */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/export/html-flame-graph.h"
#include "lib/export/html-page.h"
#include "lib/export/html-timeline.h"
#include "lib/export/page-text.h"
#include "lib/report/report.h"

enum {
	TABLE_ROWS = 50,
	/* Each table of functions costs another pass over the samples. */
	FUNCTION_TABLES_MAX = 8
};

static bool is_same_event(const struct evsel *event, const void *wanted)
{
	return event == wanted;
}

static bool has_memory(const struct evsel *event, const void *input)
{
	return export_input_stats(input, event->index).has_memory;
}

static bool has_branches(const struct evsel *event, const void *context)
{
	return evsel_has_branch_stack(event);
}

/*
 * Writes the report on the events that input->is_selected accepts, or null if they have no samples.
 */
static int write_report(struct export_input *input, enum sample_kind kind, struct buffer *out,
                        struct pmud_error *error)
{
	const struct report_options options = {
		.kind = kind,
		.rows = TABLE_ROWS,
		/* If several events have branch stacks, the report must still choose one. */
		.takes_all = kind != SAMPLE_BRANCHES,
		.binary = input->options->binary.path,
	};
	bool has_samples = false;

	for (size_t i = 0; !has_samples && i < input->source.n_events; i++)
		has_samples = export_input_stats(input, i).samples > 0 &&
		              input->is_selected(input->source.events[i], input->selection_context);
	if (!has_samples) {
		json_write_null(out, sample_kinds[kind].name);
		return 0;
	}

	/* The page shows the notes of the first pass separately, so keep them out of the report. */
	const struct text_list notes = input->source.notes;

	input->source.notes = (struct text_list){};
	json_begin_object(out, sample_kinds[kind].name);

	const int r = report_write(&input->source, &options, out, error);

	json_end_object(out);
	text_list_deinit(&input->source.notes);
	input->source.notes = notes;
	return r;
}

static int write_events(struct export_input *input, struct buffer *out, struct pmud_error *error)
{
	const size_t default_event = export_input_default_event(input);
	size_t n_others = 0;
	int r = 0;

	json_write_count(out, "defaultEvent", default_event);
	json_begin_array(out, "events");
	for (size_t i = 0; r >= 0 && i < input->source.n_events; i++) {
		const struct evsel *event = input->source.events[i];
		const struct event_stats stats = export_input_stats(input, i);

		json_begin_object(out, NULL);
		json_write_string(out, "name", event->name);
		json_write_count(out, "samples", stats.samples);
		json_write_count(out, "events", stats.events);
		json_write_bool(out, "isTime", evsel_is_clock(event));
		json_write_count(out, "precise", event->attr.precise_ip);
		json_write_string(out, "fallback", event->fallback);
		input->is_selected = is_same_event;
		input->selection_context = event;
		if (i != default_event && stats.samples > 0)
			n_others++;
		if (i == default_event || (stats.samples > 0 && n_others < FUNCTION_TABLES_MAX))
			r = write_report(input, SAMPLE_STACKS, out, error);
		json_end_object(out);
	}
	json_end_array(out);
	return r;
}

static void write_metadata(const struct export_input *input, struct buffer *out)
{
	const struct record_source *source = &input->source;
	const struct time_span window = export_input_window(input);

	json_write_string(out, "version", PACKAGE_VERSION);
	json_write_string(out, "name", source->name);
	json_write_bool(out, "isLive", source->is_live);
	json_write_string(out, "host", source->hostname);
	json_write_string(out, "cpu", source->cpu);
	json_write_string(out, "architecture", source->architecture);
	json_write_string(out, "kernel", source->kernel_release);
	json_write_count(out, "samples", input->samples);
	if (source->hides_lost)
		json_write_null(out, "lost");
	else
		json_write_count(out, "lost", input->lost);
	if (window.to_ns > 0)
		json_write_count(out, "durationNs", window.to_ns - window.from_ns);
	if (input->options->has_realtime)
		json_write_count(out, "startMs",
		                 (window.from_ns + (uint64_t)input->options->realtime_offset_ns) /
		                         NS_PER_MS);
	json_write_string(out, "damage", source->damage);
	json_begin_array(out, "notes");
	for (size_t i = 0; i < source->notes.count; i++)
		json_write_string(out, NULL, source->notes.items[i]);
	json_end_array(out);
}

static int write_flame_graph(struct export_input *input, struct buffer *out,
                             struct pmud_error *error)
{
	_cleanup_(html_timeline_deinit) struct html_timeline timeline = {};
	const int r = html_timeline_collect(&timeline, input, error);

	if (r < 0)
		return r;

	_cleanup_free_ int64_t *frames = calloc(timeline.stacks.sums.count + 1, sizeof(*frames));

	if (!frames || html_flame_graph_write(&timeline.stacks, out, frames) < 0 ||
	    html_timeline_write(&timeline, frames, export_input_window(input), out) < 0)
		return error_oom(error);
	return 0;
}

static int write_data(struct export_input *input, struct buffer *out, struct pmud_error *error)
{
	json_begin_object(out, NULL);

	int r = write_flame_graph(input, out, error);

	if (r >= 0)
		r = write_events(input, out, error);
	input->is_selected = has_memory;
	input->selection_context = input;
	if (r >= 0)
		r = write_report(input, SAMPLE_MEMORY, out, error);
	input->is_selected = has_branches;
	if (r >= 0)
		r = write_report(input, SAMPLE_BRANCHES, out, error);
	write_metadata(input, out);
	json_end_object(out);
	return r >= 0 && buffer_status(out) < 0 ? error_oom(error) : r;
}

static int write_html(struct export_input *input, struct export_output *output,
                      struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer data = {};
	int r = write_data(input, &data, error);

	if (r < 0)
		return r;
	buffer_puts(&output->pending, page_before_data);
	r = html_page_write_json(buffer_text(&data), output, error);
	buffer_puts(&output->pending, page_after_data);
	return r;
}

const struct export_format html_format = {
	.name = "html",
	.kind = SAMPLE_ANY,
	.is_text = true,
	.is_private = true,
	.write = write_html,
};
