/*
 * The top object of counting. It owns the back ends, the plan, the series and their saved state,
 * and keeps one live series for each pair of a profile and a cgroup or device that match.
 */
#pragma once

#include "daemon/count/persist.h"
#include "daemon/count/stats-reader.h"

struct counting {
	struct cgroupfs hierarchy;
	struct cpus cpus;
	struct fd_budget budget;
	struct per_cpu_budget per_cpu_budget;
	struct settings settings;
	struct backend_host host;
	struct backend *backends[BACKEND_ID_COUNT];
	struct planner planner;
	struct plan plan;
	struct registry registry;
	struct persist persist;
	struct stats_reader stats_reader;
	/* CLOCK_MONOTONIC: when the files of all cgroups were last read. */
	uint64_t stats_read_ns;
	/* The timer for upkeep, and when that last ran (CLOCK_MONOTONIC). */
	struct event *timer;
	uint64_t upkeep_ns;
	/* Optional. It is made active after each upkeep, and so needs no wake-up of its own. */
	struct event *after_upkeep;
	/*
	 * The timer that gives metrics a new common start (see series-reading.h) after time was
	 * missed, and when it last fired (CLOCK_MONOTONIC).
	 */
	struct event *metrics_timer;
	uint64_t metrics_restarted_ns;

	/* The lack of a PMU is logged once, and not for each profile and event. */
	bool logged_no_pmu;

	/* The series of devices do not match the plan, for lack of memory. */
	bool devices_stale;

	/* The scan that is under way starts series only for cgroups that have saved totals. */
	bool saved_first;

	/* Some matching cgroup or device has no series, for lack of memory. */
	bool short_of_memory;
	/* The message that MaxCGroups= has left a cgroup out. Empty if none is left out. */
	struct pmud_error limit_message;
};

/* backends has BACKEND_ID_COUNT elements. */
int counting_new(struct event_base *base, const struct pmud_encoder *encoder,
                 struct fd_store *store, const struct backend_ops *const *backends,
                 struct counting **ret, struct pmud_error *error);
void counting_free(struct counting *counting);

/*
 * Puts these profiles in force, and changes only what differs from the present ones of the same
 * names. The first call also restores the saved state.
 */
int counting_apply(struct counting *counting, const struct settings *settings,
                   struct profile *const *profiles, size_t count, struct pmud_error *error);

/*
 * Starts or ends a hold, in which pmud leaves the hardware counters to another tool. On return the
 * hardware counters are free, or in use again.
 */
void counting_set_paused(struct counting *counting, bool paused);

/* Reads every counter and saves the totals. */
void counting_save(struct counting *counting);

/* Adds the problems that concern the whole host or daemon, and not one profile. */
void counting_report(struct counting *counting, struct backend_health *health,
                     struct diagnostics *diagnostics);

/* Adds warnings about what the profile asks for and the host lacks. */
void counting_report_profile(const struct counting *counting, const struct profile *profile,
                             struct diagnostics *diagnostics);

/* Whether these filters can select a device that is read asynchronously. It reads nothing. */
bool counting_needs_async_refresh(const struct counting *counting, const struct pattern *cgroup,
                                  const char *profile);

/* Whether some profile has events that come from cgroups' files. */
bool counting_reads_files(const struct counting *counting);

/*
 * Starts to read the asynchronous devices that the request selects, and the files of its cgroups if
 * those are many. Call it before
 * counting_select() and counting_refresh(). Returns false, and never calls request->done(), if
 * there is nothing to wait for.
 */
bool counting_refresh_async(struct counting *counting, struct refresh_request *request);

/*
 * Handles pending changes of cgroups and CPUs, and finds the series that match the filters. Either
 * filter may be NULL.
 */
int counting_select(struct counting *counting, const struct pattern *cgroup, const char *profile,
                    struct selection *ret);

/* Reads the counters of the selected series, so that series_totals() is as of now. */
int counting_refresh(struct counting *counting, const struct selection *selection);

/*
 * The same for a timer, so it never interrupts a nohz_full CPU. The totals of a cgroup that is
 * running on one are partial until the next refresh.
 */
int counting_refresh_periodic(struct counting *counting, const struct selection *selection);

/* Brings series_waits() of every series up to now. Otherwise it may be 15 s old. */
void counting_refresh_waits(struct counting *counting);
