/* Gets a report: from the file of --input, or else from the daemon. It blocks. */
#pragma once

#include "cli/common/invocation.h"
#include "lib/report/report.h"

enum {
	/* The file is damaged, as error says. The report is of what was whole. */
	REPORT_FETCH_DAMAGED = 1
};

/*
 * Appends the report's JSON to out. Takes the socket, the input and the window from the invocation.
 * cgroup may be NULL for a file. Returns 0, REPORT_FETCH_DAMAGED or a negative errno.
 */
int report_fetch(const struct invocation *invocation, const char *cgroup,
                 const struct report_options *options, struct buffer *out,
                 struct pmud_error *error);

/* Checks that the options go with a CGROUP, or with that --input. Returns the exit status. */
int report_fetch_check(const struct invocation *invocation, const char *cgroup);

/* Finds the kind of report that a word of the command line names. Returns the exit status. */
int report_kind_parse(const char *verb, const char *name, enum sample_kind *ret);
