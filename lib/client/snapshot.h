/*
 * A snapshot is the whole result of one Read, or one interval of a Watch, joined from its replies.
 * It owns the decoded readings and their strings.
 */
#pragma once

#include "lib/client/reading-decoder.h"
#include "lib/client/varlink.h"

struct pmud_snapshot {
	struct decoded_reading *readings;
	size_t n_readings;
	/* Holds the snapshot's times, and whether the last reply was marked incomplete. */
	struct reading_decoder decoder;
	struct snapshot_reply {
		/* The storage of the strings in this reply's readings. */
		char *strings;
		/*
		 * The reply's parameters as they came, including the members that were not decoded.
		 */
		char *json;
	} * replies;
	size_t n_replies;
};

/* An empty snapshot, or NULL if memory runs out. */
struct pmud_snapshot *snapshot_new(void);

/* Adds the reply, or the interval of a history, that the reader is at. A varlink_decode_fn. */
void snapshot_add_reply(void *snapshot, struct json_reader *reader);

/* Receives one reply, and adds it to *snapshot. If that is NULL, it makes a new snapshot first. */
int snapshot_receive(struct pmud_snapshot **snapshot, struct varlink *connection,
                     struct pmud_error *error);

/* A counter's quantity per second, in a snapshot of an interval. NAN if its value is unknown. */
double snapshot_rate(const struct pmud_snapshot *snapshot, const struct pmud_counter *counter);

/*
 * The replies as if the daemon had sent them as one. The caller owns it. NULL if memory runs out.
 */
json_t *snapshot_to_json(const struct pmud_snapshot *snapshot);

DEFINE_CLEANUP(struct pmud_snapshot *, pmud_snapshot_free)
DEFINE_CLEANUP(struct pmud_client *, pmud_client_free)
