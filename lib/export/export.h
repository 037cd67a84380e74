/*
 * Converts a record source to another tool's format. pmuctl calls this for a perf.data file, and
 * the daemon's worker calls it for a cgroup's stored samples. Memory use grows with the number of
 * distinct stacks and branches, not with the number of samples.
 */
#pragma once

#include "lib/export/export-input.h"
#include "lib/export/export-output.h"

struct export_format {
	const char *name;
	/* The kind of sample that it takes, which may be SAMPLE_ANY. */
	enum sample_kind kind;
	bool needs_binary;
	bool is_text;
	/*
	 * The output contains run-time addresses, so only the file's owner may read it, as with
	 * perf.data.
	 */
	bool is_private;
	/* Does the work of export_write(), which flushes the output afterwards. */
	int (*write)(struct export_input *input, struct export_output *output,
	             struct pmud_error *error);
};

struct export_summary {
	uint64_t samples;
	uint64_t lost;
	/* Samples may have been lost, but the client may not see how many. */
	bool hides_lost;
	uint64_t bytes;
	struct unwinding unwinding;
	/* Warnings for the user, one sentence each. */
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

/* Returns NULL if no format has that name. */
const struct export_format *export_format_find(const char *name);

/*
 * The source must be repeatable. If it has nothing that the format can hold, this writes nothing
 * and fails with -ENODATA. The summary's notes are filled in even after a failure.
 */
int export_write(const struct export_format *format, struct record_source *source,
                 const struct export_options *options, struct export_output *output,
                 struct export_summary *ret, struct pmud_error *error);

void export_summary_deinit(struct export_summary *summary);

/* Writes the members of the Summary type of io.pmud.exports into an open JSON object. */
void export_summary_write(const struct export_summary *summary, struct buffer *out);
