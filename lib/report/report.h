/* Makes a report in JSON from a record_source. pmuctl-report(1) describes the members. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/perf/sample-kind.h"
#include "lib/report/owners.h"
#include "lib/sample/record-source.h"

enum {
	REPORT_ROWS_MAX = 1000000
};

struct report_options {
	enum sample_kind kind;
	/* The most rows in a table. With 0, as many as fit into one varlink reply. */
	size_t rows;
	/* Only the samples of the event with this name, unless it is NULL. */
	const char *event;
	/* Accept every event, because the source has only events of this kind. */
	bool takes_all;
	/* Add the call trees. Only a stacks report has them. */
	bool with_trees;
	/* Add the most sampled instructions to a stacks report, with their source lines. */
	bool with_instructions;
	/* What to divide each function's samples by. */
	enum owner_kind by;
	/* See symbolizer_new(). */
	const char *binary;
};

/*
 * Replays the source once, and writes the report's members into a JSON object that the caller has
 * begun and will end. Blocks while symbols are resolved.
 */
int report_write(struct record_source *source, const struct report_options *options,
                 struct buffer *out, struct pmud_error *error);
