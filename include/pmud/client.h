/*
 * Reading counters from the daemon. Calls block, and a client belongs to one thread at a time.
 *
 * The structs below are allocated by the library and may grow at the end. Reach them through the
 * accessors, never by pointer arithmetic.
 */
#pragma once

#include <pmud/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In every int64_t below, this means that the value is unknown (null in varlink). */
#define PMUD_UNKNOWN INT64_C(-1)

/*
 * How far a value can be trusted; see pmuctl(1). A state of a newer daemon that this library does
 * not know is given as PMUD_STATE_UNSUPPORTED, with a reason and no numbers. The metrics of that
 * reading are then NAN.
 */
enum pmud_state {
	PMUD_STATE_COUNTED,
	PMUD_STATE_ESTIMATED,
	PMUD_STATE_PARTIAL,
	PMUD_STATE_NOT_SCHEDULED,
	PMUD_STATE_UNSUPPORTED,
	PMUD_STATE_IMPLAUSIBLE,
	PMUD_STATE_SATURATED,
	PMUD_STATE_PAUSED,
};

enum pmud_read_flags {
	PMUD_READ_PER_CPU = 1 << 0,
};

struct pmud_counter {
	const char *event;
	enum pmud_state state;
	int64_t value;
	int64_t raw;
	int64_t enabled_ns;
	int64_t running_ns;
	int64_t since_ns;
	int64_t missed_ns;
	double scale;       /* value times scale is the quantity in unit */
	const char *unit;   /* NULL for a plain count */
	const char *reason; /* NULL when counted or estimated */
};

struct pmud_metric {
	const char *name;
	double value; /* NAN if unknown */
	/*
	 * The start of the time that the metric covers, on CLOCK_REALTIME. PMUD_UNKNOWN unless the
	 * metric covers less time than its events' totals.
	 */
	int64_t since_ns;
	double scale;     /* value times scale is the quantity in unit */
	const char *unit; /* NULL for a plain number */
};

struct pmud_reading {
	const char *profile;
	const char *cgroup; /* NULL for a device */
	int64_t cgroup_id;
	const char *device; /* NULL for a cgroup */
	int64_t cpu;
	bool gone;
};

struct pmud_client;
struct pmud_snapshot;

/* path is the socket, or NULL for $PMUD_SOCKET and then the default. The caller owns *ret. */
PMUD_EXPORT int pmud_client_new(const char *path, struct pmud_client **ret,
                                struct pmud_error *error);
PMUD_EXPORT void pmud_client_free(struct pmud_client *client);

/*
 * Gets totals, which the daemon reads after it receives the call. cgroup is a path, a glob or a
 * unit name; cgroup and profile may each be NULL for all. The caller owns *ret.
 */
PMUD_EXPORT int pmud_client_read(struct pmud_client *client, const char *cgroup,
                                 const char *profile, uint32_t flags, struct pmud_snapshot **ret,
                                 struct pmud_error *error);

/*
 * Starts a stream of snapshots, each with the counts of one interval. From then on the only valid
 * call is pmud_client_next(), which waits for the end of an interval; free the client to stop. The
 * caller owns *ret.
 */
PMUD_EXPORT int pmud_client_watch(struct pmud_client *client, const char *cgroup,
                                  const char *profile, uint32_t flags, uint32_t interval_ms,
                                  struct pmud_error *error);
PMUD_EXPORT int pmud_client_next(struct pmud_client *client, struct pmud_snapshot **ret,
                                 struct pmud_error *error);

PMUD_EXPORT void pmud_snapshot_free(struct pmud_snapshot *snapshot);

/* CLOCK_REALTIME. */
PMUD_EXPORT int64_t pmud_snapshot_time_ns(const struct pmud_snapshot *snapshot);

/* The length of the interval, or PMUD_UNKNOWN for totals. */
PMUD_EXPORT int64_t pmud_snapshot_elapsed_ns(const struct pmud_snapshot *snapshot);

/* Each returns NULL past the end. The result and its strings belong to the snapshot. */
PMUD_EXPORT const struct pmud_reading *pmud_snapshot_reading(const struct pmud_snapshot *snapshot,
                                                             size_t index);
PMUD_EXPORT const struct pmud_counter *pmud_reading_counter(const struct pmud_reading *reading,
                                                            size_t index);
PMUD_EXPORT const struct pmud_metric *pmud_reading_metric(const struct pmud_reading *reading,
                                                          size_t index);

/* The state's name in varlink, such as "notScheduled". NULL if there is no such state. */
PMUD_EXPORT const char *pmud_state_name(enum pmud_state state);

#ifdef __cplusplus
}
#endif
