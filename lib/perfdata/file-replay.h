/*
 * One pass over the kernel's records of a perf.data file: finds each one's event, puts them in time
 * order, and adds what only earlier records can tell, such as a cgroup's path.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/perfdata/deferred-callchains.h"
#include "lib/perfdata/ordered-events.h"
#include "lib/perfdata/perf-header.h"

/* Where a record comes from. */
struct data_origin {
	/* The file's name in a directory, or NULL where the recording is one file. */
	const char *part;
	uint64_t offset;
	/* The latest time that a record from this file has had. */
	uint64_t newest_ns;
};

struct data_replay {
	struct data_header *header;
	struct data_input *input;
	record_consumer consumer;
	void *context;
	struct pmud_error *error;

	struct data_queue queue;
	/* The newest time of the round before: no later record is older than that. */
	uint64_t settled_ns;
	/* The queue was full, so some records may have been given too early. */
	bool overflowed;
	struct data_deferred deferred;

	/* The time of the first record that was given with one, or 0. */
	uint64_t first_ns;
	/* There was AUX data. */
	bool has_trace;
	/* There are several events, and samples that do not tell theirs. */
	bool lacks_ids;

	/* What LOST records told, and what the recorder read from the events in the end. */
	uint64_t lost_in_rings;
	uint64_t lost_in_all;

	/* Records that were malformed and left out, and the first of them in the file. */
	uint64_t n_flaws;
	struct data_origin flaw_origin;
	struct pmud_error flaw;

	struct id_map cgroup_paths;
	struct hashmap last_values;
	struct record_counter *counters;
};

/* It must not move afterwards. input is the file from which records can be read again. */
void data_replay_init(struct data_replay *replay, struct data_header *header,
                      struct data_input *input, record_consumer consumer, void *context,
                      struct pmud_error *error);
void data_replay_deinit(struct data_replay *replay);

/* Takes a record as it is stored. With stays, it can be read again from its offset. */
int data_replay_add(struct data_replay *replay, const uint8_t *bytes,
                    const struct perf_event_header *header, struct data_origin *origin, bool stays);

/* Counts a record as left out. Returns 0. */
int data_replay_skip(struct data_replay *replay, const struct data_origin *origin,
                     const char *reason);

/* No record after the end of the next round will be older than newest_ns. */
int data_replay_end_round(struct data_replay *replay, uint64_t newest_ns);
int data_replay_finish(struct data_replay *replay);
