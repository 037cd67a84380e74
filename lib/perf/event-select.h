/*
 * The events that serve a sampling request on this host.
 *
 * sysfs says what may work, and the kernel has the last word: each event in a recipe has been
 * opened once. Where the best source is refused the next is taken, and the note says why.
 */
#pragma once

#include "lib/base/bitmap.h"
#include "lib/event/encoder.h"
#include "lib/perf/sampling-event.h"
#include "lib/perf/sampling-request.h"

enum {
	SELECTED_EVENTS_MAX = 8,
	SELECTION_NAME_MAX = 127,
};

struct selected_event {
	char name[SELECTION_NAME_MAX + 1];
	struct sampling_spec spec;
	/* The core PMU whose counter it takes, or empty. */
	char core_pmu[EVENT_PMU_NAME_MAX + 1];
	/* Where it must be opened, as far as those CPUs are online. */
	struct bitmap cpus;
};

/* What the hardware samples although it was not asked for, and the reader must pass over. */
struct software_filter {
	/* Operations that are neither loads nor stores. */
	bool other_operations;
	bool user;
	bool kernel;
	/* Loads that took fewer cycles. */
	uint32_t loads_below;
};

struct event_selection {
	enum sample_kind kind;
	/* Short, such as "mem-loads,mem-stores" or "page-faults". */
	char name[SELECTION_NAME_MAX + 1];
	/* For people, such as "page-fault addresses". */
	const char *description;
	/* How and why this falls short of the request, or empty. */
	struct pmud_error note;
	struct selected_event events[SELECTED_EVENTS_MAX];
	size_t n_events;
	struct software_filter software_filter;
};

/*
 * pid is -1 for events on whole CPUs, whose samples then say which cgroup they are from, or 0 for
 * the calling thread. If nothing can be sampled, error says why and what to do.
 */
int event_selection_choose(struct event_selection *recipe, const struct pmud_encoder *encoder,
                           const struct sampling_request *request, pid_t pid,
                           struct pmud_error *error);

/* Fails for an event that opens on no host, or whose samples would lack what that kind is for. */
int event_selection_check_event(enum sample_kind kind, const struct pmud_event *event,
                                const struct pmud_encoder *encoder, struct pmud_error *error);

/* The event that tells of new cgroups, of processes, and of where their code and data are. */
void event_selection_for_sideband(struct event_selection *recipe, bool with_data);

/* Whether it takes any of the processor's sampling or counting hardware. */
bool event_selection_uses_hardware(const struct event_selection *recipe);

/* The same number for recipes whose samples are of the same things, at whatever rate or filter. */
uint64_t event_selection_id(const struct event_selection *recipe);

/* Why the kernel refused a sampling event with that code. A static string. */
const char *diagnose_sampling(const struct perf_event_attr *attr, int code, const char *sysfs);
