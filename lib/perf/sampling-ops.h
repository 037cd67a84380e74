/*
 * The operations that differ between the kinds of sample, for reading a profile's section and
 * choosing its events. Each row of FOR_EACH_SAMPLE_KIND has one struct sampling_ops, defined in
 * sampling-NAME.c. Members that are marked as optional may be NULL.
 */
#pragma once

#include "lib/perf/probe.h"

/* One way to take a kind of sample. */
struct event_candidate {
	/* As Event= would name it. */
	const char *name;
	/* NULL to ask describe(). */
	const char *description;
	/* Adds its events to the probe. Returns 0, CANDIDATE_ABSENT or a negative errno. */
	int (*add)(struct probe *probe);
	/* Optional: a note for when the host lists none of the better candidates. */
	const char *fallback_note;
};

/* sysfs does not list the candidate, or it does not apply, so no refusal is reported. */
#define CANDIDATE_ABSENT 1

struct sampling_ops {
	/* For a section with neither Frequency= nor Period=. */
	uint64_t default_frequency;

	/*
	 * The one key that only this section has, besides the common Event=, Frequency= and
	 * Period=. If it is empty there is none, and parse_key and write_key are NULL.
	 */
	char key[16];
	/* Whether parse_key() is called for each word of the value, or for the whole. */
	bool key_is_list;
	int (*parse_key)(struct sampling_request *request, const char *text,
	                 struct pmud_error *error);
	/* Writes that key's JSON member of the varlink type io.pmud.reports.Request. */
	void (*write_key)(struct buffer *out, const struct sampling_request *request);
	/*
	 * Optional: fills in the other defaults once the section has been read, and checks it.
	 * Returns -EINVAL for an error, and any other value but 0 for a warning.
	 */
	int (*finish_section)(struct sampling_request *request, const struct pmud_encoder *encoder,
	                      struct pmud_error *error);
	/*
	 * Optional: fails if samples of this core PMU event would lack the data that this kind
	 * needs.
	 */
	int (*check_event)(const struct perf_event_attr *attr, const char *name,
	                   enum cpu_vendor vendor, struct pmud_error *error);

	/* Best first, and ended by a zeroed element. */
	const struct event_candidate *candidates;
	/*
	 * The core PMU events that the planner assumes the candidates use, when it cannot open
	 * events. NULL for none.
	 */
	const char *expected_events;
	/* Optional: adapts the request to the processor. ret_note is a static string, or NULL. */
	int (*adapt)(struct probe *probe, const char **ret_note);
	/*
	 * Sets the kind's sample_type bits and related fields. pmu is the event's core PMU, or
	 * NULL. Returns 0, 1 to leave the event out, or a negative errno.
	 */
	int (*set_attr)(struct probe *probe, const struct core_pmu *pmu,
	                struct sampling_spec *spec);
	/* The description of a selection whose event was named with Event=. */
	const char *(*describe)(const struct event_selection *selection);

	/* A core PMU event is useless without precise_ip. */
	bool needs_precise;
	/* config1 is a threshold, so events that differ only there sample the same thing. */
	bool config1_is_threshold;
	/*
	 * exclude_user and exclude_kernel are derived from the request's branch filter, so events
	 * that differ only there sample the same thing.
	 */
	bool modes_follow_filter;
};

#define ROW(kind, name, section) extern const struct sampling_ops name##_sampling_ops;
FOR_EACH_SAMPLE_KIND(ROW)
#undef ROW

extern const struct sampling_ops *const sampling_ops[N_SAMPLE_KINDS];
