/*
 * The three reports on one cgroup, kept fresh. They are asked for one at a time, and seldom, since
 * each costs the daemon a process.
 */
#pragma once

#include "cli/top/request.h"
#include "lib/report/report.h"

struct sample_report {
	/* NULL until it has come, or if it was refused. */
	json_t *json;
	struct pmud_error refusal;
};

struct samples {
	struct varlink link;
	const char *socket;
	/* A pattern that matches the cgroup alone. NULL while none is open. */
	char *pattern;
	/* 0 for the whole history. */
	uint64_t span_ms;
	struct sample_report reports[N_SAMPLE_KINDS];
	/* Counts the calls that have ended. */
	size_t turn;
	/* CLOCK_MONOTONIC: when to make the next call, or to give this one up. */
	uint64_t deadline_ns;
};

/* Starts afresh. */
int samples_open(struct samples *samples, const char *cgroup, uint64_t span_ms);
void samples_close(struct samples *samples);

/*
 * Never waits. Call it when link.fd is readable, and at samples_deadline(). While paused, only the
 * reports that are not there yet are fetched.
 */
void samples_advance(struct samples *samples, bool paused);
uint64_t samples_deadline(const struct samples *samples, bool paused);
