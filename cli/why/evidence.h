/* Gathers what is known of one cgroup in the window in question, and before it. It blocks. */
#pragma once

#include "cli/common/invocation.h"
#include "cli/why/past.h"
#include "cli/why/subject.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

struct evidence {
	const struct invocation *invocation;
	struct subject subject;
	struct figures window;
	/* The window reaches up to now. */
	bool is_current;
	struct past past;
	/* Sentences on what could not be measured. */
	struct text_list notes;
	/* A note has been lost for lack of memory. */
	bool failed;
};

/* evidence must be zeroed. Returns the exit status, and prints the message of a failure. */
int evidence_gather(struct evidence *evidence, const struct invocation *invocation,
                    const char *cgroup);
void evidence_deinit(struct evidence *evidence);

#define evidence_note(evidence, ...) \
	((evidence)->failed |= text_list_add_once(&(evidence)->notes, __VA_ARGS__) < 0)
