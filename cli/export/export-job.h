/* Makes one export, in this process for the file of --input, and otherwise through the daemon. */
#pragma once

#include "cli/common/invocation.h"
#include "lib/export/export.h"

/* `export history`. It is a copy of part of a history, so it has no write(). */
extern const struct export_format history_format;

struct export_job {
	/* For the socket, the input and the window. */
	const struct invocation *invocation;
	/* May be NULL for a file. */
	const char *cgroup;
	const struct export_format *format;
	struct export_options options;
	/* The file that the result is going to replace, or NULL. It must not be one that is read.
	 */
	const char *target;

	struct export_summary summary;
	/* What is wrong with the input, of which all that was whole is exported. Otherwise empty.
	 */
	struct pmud_error damage;
};

int export_job_run(struct export_job *job, struct export_output *output, struct pmud_error *error);
void export_job_deinit(struct export_job *job);
