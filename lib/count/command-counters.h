/*
 * The counters of a command, for "pmuctl stat", whether pmud or pmuctl opens them. The events are
 * opened on a parent process, whose children inherit them. A command needs no cgroup of its own,
 * and is counted from its exec. The parent's own work is never counted.
 *
 * The events follow the tasks from CPU to CPU, so there are no per-CPU counts. They cannot be
 * opened on a child that is already running, so an event that is closed stays closed.
 */
#pragma once

#include "lib/config/profile.h"
#include "lib/count/event-group.h"

struct command_counters {
	struct profile *profile;
	const char *sysfs;
	struct fd_budget *budget;
	/* A row for each type of core, with an element for each event. */
	size_t n_rows;
	struct group_member *members;
	struct command_sum *sums;
	/* CLOCK_REALTIME: when the events were opened. */
	uint64_t since_ns;
};

/*
 * Opens the profile's events on profile->parent. An event that cannot be opened is no failure: its
 * total has the fault. paused says that a client holds the hardware counters.
 */
int command_counters_init(struct command_counters *counters, struct profile *profile,
                          const char *sysfs, struct fd_budget *budget, bool paused);
void command_counters_deinit(struct command_counters *counters);

void command_counters_read(struct command_counters *counters);

/* Closes the groups that use hardware counters, permanently. */
void command_counters_release(struct command_counters *counters);

/* An event's total as of the last read. */
struct raw_count command_counters_total(const struct command_counters *counters, size_t event,
                                        bool paused);
