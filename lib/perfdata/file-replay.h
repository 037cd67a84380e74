/*
 * One pass over the kernel's records in a perf.data file. It finds each record's evsel, puts the
 * records in time order, adds data that comes from earlier records, such as a cgroup's path, and
 * delivers them to the consumer.
 *
 * The functions return the consumer's error, or -ENOMEM, for which the caller sets the message.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/perfdata/deferred-callchains.h"
#include "lib/perfdata/ordered-events.h"
#include "lib/perfdata/perf-header.h"

enum {
	FILE_REPLAY_HEAD_SIZE = 64,
	FILE_REPLAY_CACHED_IDS = 1024
};

/* Where a record comes from. */
struct record_origin {
	/* The file's name in a directory, or NULL if the recording is a single file. */
	const char *file_name;
	uint64_t offset;
	/* The latest time of any record from this file so far. */
	uint64_t max_time_ns;
};

struct file_replay {
	struct perf_header *header;
	struct input_file *input;
	record_consumer consumer;
	void *context;
	struct pmud_error *error;

	/* By the evsel's index. */
	struct event_decoder *decoders;
	size_t n_decoders;
	/* By the low bits of an ID, which the kernel counts up. */
	struct cached_id {
		uint64_t id;
		uint32_t evsel;
		/* Where its samples have their time. 0 if the slot is empty. */
		uint16_t time_offset;
	} ids[FILE_REPLAY_CACHED_IDS];

	struct ordered_events queue;
	/*
	 * The latest time in the previous round. A round is the records between two FINISHED_ROUND
	 * records. No record after the current round is older than this.
	 */
	uint64_t next_flush_ns;
	/* The records that were later still at the last flush, such as those with damaged times. */
	size_t n_in_future;
	/* The queue was full, so some records may have been delivered too early. */
	bool overflowed;
	struct deferred_callchains deferred;

	/* The time of the first delivered record that had one, or 0. */
	uint64_t first_ns;
	/* There was AUX data. */
	bool has_auxtrace;
	/* There are several events, but the samples have no ID that identifies their event. */
	bool lacks_ids;

	/*
	 * The sum of the LOST records, and the total that perf read with PERF_FORMAT_LOST at exit.
	 */
	uint64_t lost_in_rings;
	uint64_t lost_total;

	/* The number of malformed records, and where the first one is and what is wrong with it. */
	uint64_t n_skipped;
	struct record_origin skip_origin;
	struct pmud_error skip_reason;

	/* Paths by cgroup ID. */
	struct id_map cgroup_paths;
	struct string_pool strings;
	/*
	 * For PERF_SAMPLE_READ: each counter's previous value, and the current sample's counters.
	 */
	struct hashmap last_reads;
	struct record_counter *counters;
};

/* The struct must not move afterwards. input is the file that queued records are read from. */
void file_replay_init(struct file_replay *replay, struct perf_header *header,
                      struct input_file *input, record_consumer consumer, void *context,
                      struct pmud_error *error);
void file_replay_deinit(struct file_replay *replay);

/*
 * Adds a record as it is stored. It is copied, unless can_reread says that it can be read again
 * from replay->input.
 */
int file_replay_add(struct file_replay *replay, const uint8_t *bytes,
                    const struct perf_event_header *header, struct record_origin *origin,
                    bool can_reread);

/*
 * The fast way to add what most of a file consists of: small, intact samples in the host's byte
 * order that can be read again. Adds those that the bytes begin with, and advances origin past
 * them.
 */
int file_replay_add_samples(struct file_replay *replay, const uint8_t *bytes, size_t size,
                            struct record_origin *origin);

/*
 * Adds a sample that can be read again by its first FILE_REPLAY_HEAD_SIZE bytes, which have its ID
 * and its time. Returns 1, or 0 if it must be added in full.
 */
int file_replay_add_head(struct file_replay *replay, const uint8_t *head,
                         const struct perf_event_header *header, struct record_origin *origin);

/* Counts a malformed record that is left out. Returns 0. */
int file_replay_skip(struct file_replay *replay, const struct record_origin *origin,
                     const char *reason);

/* Handles FINISHED_ROUND: no record after the next round will be older than max_time_ns. */
int file_replay_end_round(struct file_replay *replay, uint64_t max_time_ns);
int file_replay_finish(struct file_replay *replay);
