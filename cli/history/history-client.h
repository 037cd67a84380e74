/*
 * Asks for the counters' past: of the daemon, with io.pmud.history.Query, or of a file that `pmuctl
 * export history` wrote. Both answer alike. It blocks, and holds one interval at a time.
 */
#pragma once

#include "cli/common/invocation.h"
#include "lib/base/text.h"
#include "lib/client/snapshot.h"

/* Members that are 0 or NULL are left out of the call, which says what they mean. */
struct history_request {
	const char *socket;
	/* The file to read, in place of the daemon. */
	const char *input;
	const char *cgroup;
	const char *profile;
	struct time_window window;
	uint64_t step_ns;
	uint64_t intervals_max;
	bool whole;
	bool with_waits;
};

/* What an answer says besides its intervals. Times are in CLOCK_REALTIME, or 0 if there is none. */
struct history_answer {
	uint64_t n_intervals;
	uint64_t n_readings;
	/* From the start of the first interval to the end of the last. */
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t step_ns;
	/* The bounds of all that is kept, of any cgroup. */
	uint64_t oldest_ns;
	uint64_t newest_ns;
	/* Something that is kept, at whatever time, has the name that was asked for. */
	bool is_known;
	struct text_list notes;
};

/*
 * Gets each interval, oldest first. Its start is decoder.from_ns. A negative errno ends the query,
 * and is its result.
 */
typedef int (*history_interval_fn)(void *userdata, const struct pmud_snapshot *interval);

/* The request that a verb's options describe. cgroup may be NULL. */
struct history_request history_request_from(const struct invocation *invocation,
                                            const char *cgroup);

/* on_interval may be NULL. ret must be zeroed, or hold an earlier answer, which it replaces. */
int history_ask(const struct history_request *request, history_interval_fn on_interval,
                void *userdata, struct history_answer *ret, struct pmud_error *error);

void history_answer_deinit(struct history_answer *answer);

/*
 * Says why an answer has no readings. Returns -ERANGE if the window lies outside all that is kept,
 * and otherwise -ENODATA.
 */
int history_explain_empty(const struct history_request *request,
                          const struct history_answer *answer, struct pmud_error *error);
