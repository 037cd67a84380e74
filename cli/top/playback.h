/*
 * For top --at: one interval of the history, and moving from it to others. It takes the place of a
 * watch_stream. It blocks while it asks.
 */
#pragma once

#include "cli/history/history-client.h"
#include "cli/top/model.h"

struct playback {
	struct history_request request;
	/* The interval that is shown, in CLOCK_REALTIME. */
	uint64_t from_ns;
	uint64_t to_ns;
};

/* Goes to the time of --at, or to the end of the file of --input. cgroup may be NULL for all. */
int playback_init(struct playback *playback, const struct invocation *invocation,
                  const char *cgroup, struct pmud_error *error);

/*
 * Moves forward or back: by so many intervals, and by so much time. It goes on past a gap, and
 * stops at the ends of what is kept. Fails with -ERANGE if it is there already.
 */
int playback_move(struct playback *playback, int64_t intervals, int64_t span_ns,
                  struct pmud_error *error);

/* Calls the function for the current interval. */
int playback_read(const struct playback *playback, history_interval_fn on_interval, void *userdata,
                  struct pmud_error *error);

/* Replaces the model's content by the current interval, with those before it for the history. */
int playback_fill(const struct playback *playback, struct model *model, struct pmud_error *error);
