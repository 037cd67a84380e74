/*
 * What one cgroup did over some time: the quantities that `pmuctl why` reasons with, taken from the
 * readings of whichever profiles count them.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Those up to FIGURE_IO_STALL are in nanoseconds. */
enum figure {
	/* The causes of io.pmud.counters.Wait. */
	FIGURE_OTHER_CGROUPS,
	FIGURE_OWN_THREADS,
	FIGURE_QUOTA,
	FIGURE_WAKE_UP,
	FIGURE_STEAL,
	FIGURE_IO,
	FIGURE_LOCK,
	FIGURE_MEMORY,
	/* Events. */
	FIGURE_CPU_CLOCK,
	FIGURE_RUN_DELAY,
	FIGURE_THROTTLED_TIME,
	FIGURE_CPU_STALL,
	FIGURE_MEMORY_STALL,
	FIGURE_IO_STALL,
	FIGURE_CYCLES,
	FIGURE_INSTRUCTIONS,
	/* The first event that has "miss" in its name. */
	FIGURE_MISSES,
	N_FIGURES,
	N_WAIT_FIGURES = FIGURE_CPU_CLOCK,
};

struct neighbour {
	char *path;
	double ns;
};

struct figures {
	/* CLOCK_REALTIME, and how much of the time between them was measured. */
	uint64_t from_ns;
	uint64_t to_ns;
	double elapsed_ns;
	/* NAN for what was not measured. */
	double values[N_FIGURES];
	/* A time in values lacks some part. */
	bool is_partial;
	/* The cgroups that had a part in FIGURE_OTHER_CGROUPS. A tenant is told of none. */
	struct neighbour *neighbours;
	size_t n_neighbours;
	char misses_event[64];
};

/* The parts into which a cgroup's time is split. Time in which it is idle is in none of them. */
enum task_state {
	STATE_RUNNING,
	STATE_WAITING,
	STATE_THROTTLED,
	STATE_STOLEN,
	STATE_BLOCKED,
	N_TASK_STATES,
	/* The parts of STATE_BLOCKED. */
	STATE_ON_IO = N_TASK_STATES,
	STATE_ON_LOCK,
	STATE_ON_MEMORY,
	N_STATES_AND_PARTS
};

void figures_init(struct figures *figures);
void figures_deinit(struct figures *figures);

/*
 * Takes the readings of that path from an interval, or from a reply of Read. They may be of several
 * profiles, and of several cgroups that had the path in turn. Returns whether there were any, or
 * -ENOMEM.
 */
int figures_take_readings(struct figures *figures, const json_t *reply, const char *path);

/* Adds those of the time that follows. */
int figures_add(struct figures *figures, const struct figures *later);

/* Turns totals into their growth since earlier ones. */
void figures_subtract(struct figures *figures, const struct figures *earlier);

double figures_neighbour_ns(const struct figures *figures, const char *path);

/* Nanoseconds, or NAN. Where the causes of waits are not known, the stall times stand in. */
double figures_state_ns(const struct figures *figures, enum task_state state);
double figures_cause_ns(const struct figures *figures, enum figure cause);

/* The sum of the states that are known. Every share is of this. */
double figures_busy_ns(const struct figures *figures);

/* The waiting for a CPU whose cause is not known. 0 if that is too little to matter. */
double figures_unexplained_ns(const struct figures *figures);
