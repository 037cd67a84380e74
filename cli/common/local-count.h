/*
 * Counts pmuctl's children without the daemon, with the code and the profile that the daemon would
 * use. The totals have the form of a reply of io.pmud.counters.Read.
 *
 * The functions return the exit status, and print the message of a failure.
 */
#pragma once

#include "cli/common/invocation.h"
#include "lib/client/snapshot.h"
#include "lib/count/command-counters.h"
#include "lib/count/user-mode.h"

struct local_count {
	struct pmud_encoder *encoder;
	/* NULL until local_count_init() has succeeded. */
	struct profile *profile;
	struct user_mode user_mode;
	/* The events that still lack the modifier u in their names. */
	struct user_mode to_rename;
	bool has_said_user_mode;
	struct fd_budget budget;
	struct command_counters counters;
	/* CLOCK_MONOTONIC: when the counters were opened. */
	uint64_t opened_ns;
};

/* text is the profile. Its problems are printed, and any error among them is a failure. */
int local_count_init(struct local_count *count, const struct invocation *invocation,
                     const char *text);
void local_count_deinit(struct local_count *count);

/* Starts from zero, for the children that are started from now on. */
int local_count_restart(struct local_count *count);

/* The caller owns *ret. */
int local_count_read(struct local_count *count, struct pmud_snapshot **ret);
