#include "cli/why/wording.h"

#include "cli/common/number.h"
#include "lib/base/timestamp.h"

#include <math.h>

static const struct {
	const char *name;
	/* For a wait: what its tasks did, before the time and after it. */
	const char *before;
	const char *after;
} causes[N_FINDING_CAUSES] = {
	[CAUSE_OTHER_CGROUP] = { "otherCGroup", "waited", "for a CPU behind" },
	[CAUSE_OWN_THREADS] = { "ownThreads", "waited",
	                        "for a CPU behind one another, since more of them were ready to "
	                        "run "
	                        "than it had CPUs" },
	[CAUSE_QUOTA] = { "quota", "were throttled for",
	                  "since its CPU quota, or that of a cgroup above it, was used up" },
	[CAUSE_STEAL] = { "steal", "lost", "to the hypervisor, which gave their CPUs to others" },
	[CAUSE_IO] = { "io", "were blocked for", "on storage" },
	[CAUSE_LOCK] = { "lock", "were blocked for", "on locks" },
	[CAUSE_MEMORY] = { "memory", "were blocked for",
	                   "while memory was reclaimed, or read back from disk" },
	[CAUSE_PIPELINE] = { "pipeline", NULL, NULL },
	[CAUSE_MORE_WORK] = { "moreWork", NULL, NULL },
};

const char *wording_cause_name(enum finding_cause cause)
{
	return causes[cause].name;
}

bool wording_names_function(const struct findings *findings, const struct finding *finding)
{
	return findings->grown.symbol &&
	       (finding->cause == CAUSE_MORE_WORK || finding->cause == CAUSE_PIPELINE);
}

static void write_label(struct buffer *out, const struct evidence *evidence, const char *path)
{
	buffer_putc(out, ' ');
	subject_write_label(&evidence->subject, path, out);
}

static void write_neighbour(struct buffer *out, const struct evidence *evidence, const char *path)
{
	if (path && text_equal(path, "/"))
		buffer_puts(out, " kernel threads, or other tasks of the root cgroup");
	else if (path)
		write_label(out, evidence, path);
	else if (evidence->window.n_neighbours > 0)
		buffer_puts(out, " several other cgroups, none of which stands out");
	else
		buffer_puts(out, " another cgroup, or several");
}

static void describe_wait(struct buffer *out, const struct evidence *evidence,
                          const struct finding *finding)
{
	buffer_printf(out, "Its tasks %s %s %s", causes[finding->cause].before,
	              number_duration(finding->ns).text, causes[finding->cause].after);
	if (finding->cause == CAUSE_OTHER_CGROUP)
		write_neighbour(out, evidence, finding->cgroup);
	buffer_printf(out, ". That is %.0f%% of its busy time", 100 * finding->share);
	if (finding->is_usual)
		buffer_puts(out, ", which is usual for it");
	else if (!isnan(finding->usual_share))
		buffer_printf(out, ", against %.0f%% before", 100 * finding->usual_share);
	if (isfinite(finding->times_usual) && finding->times_usual > 1)
		buffer_printf(out, ", but %.1f times as long as usual", finding->times_usual);
	buffer_putc(out, '.');
	if (finding->blocked.symbol)
		buffer_printf(out, " %.0f%% of that waiting was in %s.",
		              100 * finding->blocked.share, finding->blocked.symbol);
	if (finding->kernel_ns >= finding->ns / 10)
		buffer_printf(out, " The kernel also ran for about %s more than usual for it.",
		              number_duration(finding->kernel_ns).text);
}

static void describe_misses(struct buffer *out, const struct evidence *evidence,
                            const struct findings *findings)
{
	if (findings->misses_ratio > 0)
		buffer_printf(out, " It had %.1f times the usual %s for each instruction.",
		              findings->misses_ratio, evidence->window.misses_event);
	for (size_t i = 0; i < SUSPECTS_MAX && findings->suspects[i].path; i++) {
		write_label(out, evidence, findings->suspects[i].path);
		buffer_printf(out,
		              " is a suspect, not a proven cause: it was busy at the same times "
		              "(correlation %.2f).",
		              findings->suspects[i].correlation);
	}
}

void wording_describe(struct buffer *out, const struct evidence *evidence,
                      const struct findings *findings, const struct finding *finding)
{
	const struct grown_function *grown = &findings->grown;

	if (finding->cause == CAUSE_PIPELINE) {
		buffer_printf(out,
		              "Its code ran more slowly: IPC fell from %.2f to %.2f. That cost %s, "
		              "%.0f%% "
		              "of its busy time.",
		              finding->usual_level, finding->level,
		              number_duration(finding->ns).text, 100 * finding->share);
		describe_misses(out, evidence, findings);
	} else if (finding->cause == CAUSE_MORE_WORK) {
		buffer_printf(out,
		              "It ran for %.0f%% of a CPU, against %.0f%% before. The added work "
		              "took %s, "
		              "%.0f%% of its busy time.",
		              100 * finding->level, 100 * finding->usual_level,
		              number_duration(finding->ns).text, 100 * finding->share);
	} else if (finding->is_in_go) {
		buffer_printf(
			out,
			"Its goroutines ran for about %s only to get or release contended "
			"locks. That is %.0f%% of its busy time%s, and leaves out their waiting.",
			number_duration(finding->ns).text, 100 * finding->share,
			finding->is_usual ? ", which is usual for it" : "");
	} else {
		describe_wait(out, evidence, finding);
	}
	if (wording_names_function(findings, finding))
		buffer_printf(out, " %s grew from %.0f%% to %.0f%% of its running time.",
		              grown->symbol, 100 * grown->before, 100 * grown->after);
}

/* Times are printed in whole seconds, so a window that is within one begins a second earlier. */
static uint64_t start_of(uint64_t from_ns, uint64_t to_ns)
{
	return from_ns / NS_PER_S == to_ns / NS_PER_S ? from_ns - NS_PER_S : from_ns;
}

static void write_range(struct buffer *out, const char *option, uint64_t from_ns, uint64_t to_ns)
{
	buffer_printf(out, " %s '%s..%s'", option, timestamp_format(start_of(from_ns, to_ns)).text,
	              timestamp_format(to_ns).text);
}

static void write_window(struct buffer *out, const struct evidence *evidence)
{
	const struct figures *window = &evidence->window;

	buffer_printf(out, " --since '%s'",
	              timestamp_format(start_of(window->from_ns, window->to_ns)).text);
	if (!evidence->is_current)
		buffer_printf(out, " --until '%s'", timestamp_format(window->to_ns).text);
}

static void write_stacks_command(struct buffer *out, const struct evidence *evidence,
                                 const char *path, const char *options)
{
	buffer_puts(out, "pmuctl report stacks ");
	if (text_equal(path, evidence->subject.path))
		buffer_puts(out, evidence->subject.argument);
	else
		subject_write_argument(&evidence->subject, path, out);
	buffer_puts(out, options);
	write_window(out, evidence);
}

static void write_offcpu_command(struct buffer *out, const struct evidence *evidence,
                                 const struct finding *finding)
{
	buffer_printf(out, "pmuctl report offcpu %s", evidence->subject.argument);
	if (finding->blocked.is_sampled)
		write_window(out, evidence);
	else
		buffer_puts(out, " --for 10s");
}

static void write_history_command(struct buffer *out, const struct evidence *evidence)
{
	buffer_printf(out, "pmuctl history %s", evidence->subject.argument);
	write_window(out, evidence);
}

static void write_diff_command(struct buffer *out, const struct evidence *evidence,
                               struct time_window past)
{
	buffer_printf(out, "pmuctl diff stacks %s", evidence->subject.argument);
	write_range(out, "--before", past.from_ns, past.to_ns);
	write_range(out, "--after", evidence->window.from_ns, evidence->window.to_ns);
}

void wording_next_command(struct buffer *out, const struct evidence *evidence,
                          const struct findings *findings, const struct finding *finding)
{
	switch (finding->cause) {
	case CAUSE_OTHER_CGROUP:
		if (finding->cgroup)
			write_stacks_command(out, evidence, finding->cgroup, " --by process");
		else
			write_history_command(out, evidence);
		break;
	case CAUSE_OWN_THREADS:
	case CAUSE_QUOTA:
		write_stacks_command(out, evidence, evidence->subject.path, " --by thread");
		break;
	case CAUSE_IO:
	case CAUSE_LOCK:
	case CAUSE_MEMORY:
		if (finding->is_in_go)
			write_stacks_command(out, evidence, evidence->subject.path, " --tree");
		else
			write_offcpu_command(out, evidence, finding);
		break;
	case CAUSE_PIPELINE:
		buffer_printf(out, "pmuctl topdown %s", evidence->subject.argument);
		break;
	case CAUSE_MORE_WORK:
		write_diff_command(out, evidence, findings->compared);
		break;
	default:
		write_history_command(out, evidence);
	}
}

void wording_summarize(struct buffer *out, const struct evidence *evidence,
                       const struct findings *findings)
{
	const struct figures *window = &evidence->window;
	bool has_pipeline = false;

	for (size_t i = 0; i < findings->count; i++)
		has_pipeline |= findings->items[i].cause == CAUSE_PIPELINE;

	if (findings->count == 1)
		buffer_puts(out, "One thing stands out.");
	else if (findings->count > 1)
		buffer_printf(out, "%zu things stand out, the largest first.", findings->count);
	else if (isnan(window->values[FIGURE_CPU_CLOCK] + window->values[FIGURE_RUN_DELAY]))
		buffer_puts(out, "Too little was measured to say whether anything is wrong.");
	else if (figures_unexplained_ns(window) > figures_busy_ns(window) / 4)
		buffer_puts(out, "It waited long for a CPU, but the cause is not known.");
	else if (figures_busy_ns(window) == 0)
		buffer_puts(out, "Nothing is wrong that shows here: it was idle throughout.");
	else
		buffer_printf(out, "Nothing is wrong that shows here: no wait stands out%s.",
		              evidence->past.count > 0 ? ", and it did no more work than usual"
		                                       : "");
	if (!has_pipeline)
		describe_misses(out, evidence, findings);
}
