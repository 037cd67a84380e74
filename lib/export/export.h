/*
 * From a source of records to another tool's format. pmuctl calls this for a file, and the daemon's
 * worker for a cgroup. Memory grows with the distinct stacks and branches, not with the samples.
 */
#pragma once

#include "lib/export/export-input.h"
#include "lib/export/export-output.h"

struct export_options {
	/* Only the samples of the event with this name, unless it is NULL. */
	const char *event;
	/* The program that a profile is for. Where there is a path, it is also read for symbols. */
	struct {
		const char *path;
		const char *file_name;
		struct build_id build_id;
	} binary;
	/* Added to a record's time, it gives CLOCK_REALTIME. */
	int64_t realtime_offset_ns;
	bool has_realtime;
	/* The time that was asked for, which may be idle at either end. Zeros for a recording. */
	struct time_span window;
};

/* The time that an export stands for: what was asked for, or else all that was recorded. */
static inline struct time_span export_window(const struct export_options *options,
                                             const struct export_input *input)
{
	return options->window.to_ns > 0 ? options->window : input->recorded;
}

struct export_format {
	const char *name;
	enum sample_kind kind;
	bool needs_binary;
	bool is_text;
	/* It holds addresses as they were recorded, which perf too shows to the owner alone. */
	bool is_private;
	/* See export_write(). What is left pending in the sink is flushed afterwards. */
	int (*write)(struct export_input *input, const struct export_options *options,
	             struct export_output *output, struct pmud_error *error);
};

struct export_summary {
	uint64_t samples;
	uint64_t lost;
	/* As in struct record_source. */
	bool hides_lost;
	uint64_t bytes;
	/* Sentences. */
	struct text_list notes;
};

extern const struct export_format autofdo_format;
extern const struct export_format bolt_format;
extern const struct export_format folded_format;
extern const struct export_format html_format;
extern const struct export_format perf_format;
extern const struct export_format pprof_format;

/* Ends with NULL. */
extern const struct export_format *const export_formats[];

/* NULL if there is none of that name. */
const struct export_format *export_format_find(const char *name);

/*
 * The source must be repeatable. Where it has nothing that the format can hold, this writes no byte
 * and fails with -ENODATA. The summary's notes are filled in after a failure too.
 */
int export_write(const struct export_format *format, struct record_source *source,
                 const struct export_options *options, struct export_output *output,
                 struct export_summary *ret, struct pmud_error *error);

void export_summary_deinit(struct export_summary *summary);

/* Members for a JSON object, as in the Summary of io.pmud.exports. */
void export_summary_write(const struct export_summary *summary, struct buffer *out);
