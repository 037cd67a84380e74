/*
 * The totals of the events that the kernel keeps in a cgroup's files: the three stall times and
 * throttled-time. They belong to a series, whichever back end counts its other events.
 *
 * The kernel goes on adding while pmud does not run, so a restart loses nothing. The files go with
 * their cgroup, so its final totals lack the time since they were last read.
 */
#pragma once

#include "daemon/count/totals.h"
#include "daemon/state/serialize.h"
#include "lib/event/wait.h"

/* One read of a cgroup's files. */
struct stats_sample {
	/* A bit for each enum wait_event that is to be read. */
	uint32_t wanted;
	/* CLOCK_MONOTONIC. 0 if the cgroup has gone. */
	uint64_t read_ns;
	uint64_t ns[WAIT_FILE_EVENTS];
	/* 0, or a negative errno. */
	int codes[WAIT_FILE_EVENTS];
};

struct stats_total {
	/* CLOCK_REALTIME. 0 until the file has been read. */
	uint64_t since_ns;
	uint64_t value;
	/* The number in the file, and the time that value covers. */
	uint64_t last;
	uint64_t covered_ns;
	int code;
};

struct cgroup_stats {
	uint32_t wanted;
	/* CLOCK_REALTIME: the cgroup's creation, if the first read is to count from then. */
	uint64_t created_ns;
	/* CLOCK_MONOTONIC: the time up to which the totals are known. */
	uint64_t read_ns;
	/* The last read found no change, and the cgroup had then run for ran_ns. */
	bool unchanged;
	uint64_t ran_ns;
	/* The thread is to read it (see stats-reader.h). */
	bool queued;
	struct stats_total totals[WAIT_FILE_EVENTS];
};

/* A bit for each enum wait_event in a cgroup's files that the profile has. */
uint32_t cgroup_stats_wanted(const struct profile *profile);

/* Makes or frees *stats to suit the profile. created_ns is as in struct cgroup_identity. */
int cgroup_stats_set_profile(struct cgroup_stats **stats, const struct profile *profile,
                             uint64_t created_ns);

/* Reads the files of the cgroup with that ID. Any thread may call it. */
void stats_sample_read(struct stats_sample *sample, int hierarchy_fd, const char *relative_path,
                       uint64_t id);

void cgroup_stats_add(struct cgroup_stats *stats, const struct stats_sample *sample);

/*
 * Whether the files cannot have changed, given the series' present totals: no task was stalled at
 * the last read, and none has run since.
 */
bool cgroup_stats_is_idle(const struct cgroup_stats *stats, const struct totals *totals);

/* How long the cgroup has run by its other events, or UINT64_MAX if none of them tells. */
uint64_t cgroup_stats_ran_ns(const struct totals *totals);

/* Puts the totals in place of what the back end has for these events. */
void cgroup_stats_fill(const struct cgroup_stats *stats, struct totals *totals);

/* Marks the final totals of a removed cgroup as lacking the time since the last read. */
void cgroup_stats_mark_final(const struct cgroup_stats *stats, struct totals *totals);

void cgroup_stats_serialize(struct buffer *out, const struct cgroup_stats *stats);
void cgroup_stats_deserialize(struct deserializer *in, struct cgroup_stats *ret);
