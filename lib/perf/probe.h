/*
 * Builds an event selection by probing: each event is opened once, without being enabled, and joins
 * the selection if the kernel accepts it.
 */
#pragma once

#include "lib/perf/core-pmus.h"
#include "lib/perf/event-selection.h"

/*
 * The cnt_ctl bit of AMD's IBS. It makes the period count operations and not cycles, so that each
 * sampled load represents a number of loads.
 */
#define IBS_COUNT_OPERATIONS (1 << 19)

struct probe {
	struct event_selection *selection;
	const struct pmud_encoder *encoder;
	/*
	 * A copy, since a candidate (see sampling-ops.h) may have to change the rate or the filter.
	 */
	struct sampling_request request;
	const struct core_pmus *pmus;
	pid_t pid;
	struct pmud_error *error;
};

/* Probes and adds an event. attr needs only its encoding and its exclude flags. */
int probe_add_attr(struct probe *probe, const char *name, struct perf_event_attr attr);

/* The same for each event of a list in the syntax of Event=. */
int probe_add_text(struct probe *probe, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

bool probe_is_ibs(const struct probe *probe, const struct perf_event_attr *attr);
