#include "cli/why/answer.h"

#include "cli/common/cgroup-label.h"
#include "cli/common/output.h"
#include "cli/common/table.h"
#include "cli/why/wording.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/base/timestamp.h"

/* A smaller share gets no bar, and a part of the blocked time no row. */
#define SHARE_SHOWN_MIN 0.005

enum {
	BAR_COLUMNS = 20,
	TEXT_WIDTH_MAX = 100
};

static const struct {
	const char *name;
	const char *label;
} states[N_STATES_AND_PARTS] = {
	[STATE_RUNNING] = { "running", "running" },
	[STATE_WAITING] = { "waiting", "waiting for a CPU" },
	[STATE_THROTTLED] = { "throttled", "throttled" },
	[STATE_STOLEN] = { "stolen", "stolen" },
	[STATE_BLOCKED] = { "blocked", "blocked" },
	[STATE_ON_IO] = { "io", "  on storage" },
	[STATE_ON_LOCK] = { "lock", "  on locks" },
	[STATE_ON_MEMORY] = { "memory", "  for memory" },
};

/* Writes the text as a member, and empties it. */
static void write_text(struct buffer *out, const char *key, struct buffer *text)
{
	json_write_string(out, key, buffer_text(text));
	out->failed |= text->failed;
	buffer_clear(text);
}

/* path may be NULL. */
static void write_cgroup(struct buffer *out, const struct evidence *evidence, const char *path)
{
	const struct container_names names = subject_names_of(&evidence->subject, path);

	json_write_string(out, "cgroup", path);
	cgroup_label_write_names(out, &names);
}

static void write_finding(struct buffer *out, const struct evidence *evidence,
                          const struct findings *findings, const struct finding *finding)
{
	_cleanup_(buffer_deinit) struct buffer text = {};

	json_begin_object(out, NULL);
	json_write_string(out, "cause", wording_cause_name(finding->cause));
	json_write_float(out, "share", finding->share);
	json_write_float(out, "usualShare", finding->usual_share);
	json_write_count(out, "ns", (uint64_t)finding->ns);
	wording_describe(&text, evidence, findings, finding);
	write_text(out, "text", &text);
	write_cgroup(out, evidence, finding->cgroup);
	json_write_string(out, "symbol",
	                  wording_names_function(findings, finding) ? findings->grown.symbol
	                                                            : finding->blocked.symbol);
	wording_next_command(&text, evidence, findings, finding);
	write_text(out, "command", &text);
	json_end_object(out);
}

static void write_states(struct buffer *out, const char *key, const struct evidence *evidence,
                         enum task_state first, enum task_state end)
{
	const struct figures *window = &evidence->window;

	json_begin_array(out, key);
	for (enum task_state state = first; state < end; state++) {
		const double ns = figures_state_ns(window, state);

		json_begin_object(out, NULL);
		json_write_string(out, "state", states[state].name);
		if (isnan(ns))
			json_write_null(out, "ns");
		else
			json_write_count(out, "ns", (uint64_t)ns);
		json_write_float(out, "share", ns / figures_busy_ns(window));
		json_write_float(out, "rate", ns / window->elapsed_ns);
		json_write_float(out, "usualRate", findings_usual_rate(evidence, state));
		json_end_object(out);
	}
	json_end_array(out);
}

void answer_write_json(struct buffer *out, const struct evidence *evidence,
                       const struct findings *findings)
{
	_cleanup_(buffer_deinit) struct buffer summary = {};

	json_begin_object(out, NULL);
	write_cgroup(out, evidence, evidence->subject.path);
	json_write_count(out, "fromNs", evidence->window.from_ns);
	json_write_count(out, "toNs", evidence->window.to_ns);
	json_write_count(out, "elapsedNs", (uint64_t)evidence->window.elapsed_ns);
	json_write_count(out, "pastNs", (uint64_t)evidence->past.elapsed_ns);
	write_states(out, "states", evidence, 0, N_TASK_STATES);
	write_states(out, "blocked", evidence, N_TASK_STATES, N_STATES_AND_PARTS);
	wording_summarize(&summary, evidence, findings);
	write_text(out, "summary", &summary);

	json_begin_array(out, "findings");
	for (size_t i = 0; i < findings->count; i++)
		write_finding(out, evidence, findings, &findings->items[i]);
	json_end_array(out);

	json_begin_array(out, "suspects");
	for (size_t i = 0; i < SUSPECTS_MAX && findings->suspects[i].path; i++) {
		json_begin_object(out, NULL);
		write_cgroup(out, evidence, findings->suspects[i].path);
		json_write_float(out, "correlation", findings->suspects[i].correlation);
		json_end_object(out);
	}
	json_end_array(out);

	json_begin_array(out, "notes");
	for (size_t i = 0; i < evidence->notes.count; i++)
		json_write_string(out, NULL, evidence->notes.items[i]);
	json_end_array(out);
	json_end_object(out);
	out->failed |= evidence->failed;
}

static void add_percentage(struct table *table, double fraction)
{
	if (isnan(fraction))
		table_add(table, "-");
	else
		table_add(table, "%.1f%%", 100 * fraction);
}

static int print_states(const json_t *answer)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "lrrlrr", .indent = "  " };

	table_add_cells(&table, "ITS TASKS WERE\tTIME\tSHARE\t\tOF A CPU\tUSUALLY");
	for (size_t i = 0; i < N_STATES_AND_PARTS; i++) {
		const bool is_part = i >= N_TASK_STATES;
		const json_t *state = is_part ? member_item(answer, "blocked", i - N_TASK_STATES)
		                              : member_item(answer, "states", i);
		const double ns = member_number(state, "ns");
		const double share = member_number(state, "share");

		if (is_part && !(share >= SHARE_SHOWN_MIN))
			continue;
		table_add(&table, "%s", states[i].label);
		table_add(&table, "%s", isnan(ns) ? "-" : number_duration(ns).text);
		add_percentage(&table, share);
		table_add_bar(&table, share >= SHARE_SHOWN_MIN ? share : 0, BAR_COLUMNS);
		add_percentage(&table, member_number(state, "rate"));
		add_percentage(&table, member_number(state, "usualRate"));
	}
	return table_print(&table, true);
}

/* Prints the text after a prefix, and if the output has a width, wraps it beneath itself. */
static void print_paragraph(const char *prefix, const char *text)
{
	const int indent = (int)strlen(prefix);
	const int width = MIN(table_screen_width(), TEXT_WIDTH_MAX);

	output_paragraph(prefix, text, width > 0 ? (size_t)MAX(width - indent, 20) : SIZE_MAX);
}

int answer_print(const json_t *answer)
{
	const double past_ns = member_number(answer, "pastNs");
	_cleanup_free_ char *label = cgroup_label_of_object(answer);
	size_t n_findings = 0;

	if (!label)
		return output_failure("out of memory");
	output_line(stdout, "%s, %s%s%s%s", label,
	            timestamp_format_range((uint64_t)member_integer(answer, "fromNs"),
	                                   (uint64_t)member_integer(answer, "toNs"))
	                    .text,
	            past_ns > 0 ? ", against the " : "",
	            past_ns > 0 ? number_duration(past_ns).text : "", past_ns > 0 ? " before" : "");
	putchar('\n');
	if (print_states(answer) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	putchar('\n');
	print_paragraph("", member_string(answer, "summary"));

	MEMBER_FOREACH(finding, answer, "findings") {
		char number[32];

		snprintf(number, sizeof(number), "  %zu. ", ++n_findings);
		print_paragraph(number, member_string(finding, "text"));
		output_line(stdout, "     $ %s", member_string(finding, "command"));
	}
	if (member_size(answer, "notes") > 0)
		puts("\nNot measured:");
	MEMBER_FOREACH(note, answer, "notes")
		print_paragraph("  - ", json_string_value(note));
	return EXIT_SUCCESS;
}
