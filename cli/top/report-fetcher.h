/*
 * Fetches a report of each sample kind for one cgroup, repeatedly and without blocking. A round is
 * one report of each kind. The daemon forks a worker for each report, so the fetcher asks for one
 * at a time and waits between rounds. The past does not change, so it gets only one round.
 */
#pragma once

#include "cli/common/invocation.h"
#include "lib/client/varlink.h"
#include "lib/perf/sample-kind.h"

/* The kinds that are about running tasks. */
#define N_FETCHED_KINDS SAMPLE_OFFCPU

struct fetched_report {
	/* NULL until the report has arrived, or if the call failed. error then says why. */
	json_t *json;
	struct pmud_error error;
};

struct report_fetcher {
	struct varlink connection;
	/* For the socket, or the file of --input. Reading a file does block. */
	const struct invocation *invocation;
	/* In CLOCK_REALTIME: when the samples end, or 0 for the present. */
	uint64_t until_ns;
	/* A pattern that matches the cgroup alone. NULL while none is open. */
	char *pattern;
	/* How far back the samples go. 0 for all that the daemon has stored. */
	uint64_t span_ms;
	struct fetched_report reports[N_FETCHED_KINDS];
	/* The number of calls that have ended. */
	size_t n_calls;
	/* CLOCK_MONOTONIC: when to make the next call, or to give this one up. */
	uint64_t deadline_ns;
};

/* Drops the previous reports, and starts on this cgroup. */
int report_fetcher_open(struct report_fetcher *fetcher, const char *cgroup, uint64_t span_ms);
void report_fetcher_close(struct report_fetcher *fetcher);

/*
 * Never blocks. Call it when connection.fd is readable, and at report_fetcher_deadline(). While
 * paused, it only completes the first round.
 */
void report_fetcher_advance(struct report_fetcher *fetcher, bool paused);
uint64_t report_fetcher_deadline(const struct report_fetcher *fetcher, bool paused);

/* The time that the reports cover. For the present, only span_ns is set. */
struct time_window report_fetcher_window(const struct report_fetcher *fetcher);
