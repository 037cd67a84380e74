/*
 * An event selection: the perf events that serve a sampling request on this host.
 *
 * An event that sysfs lists may still not work, so each event of a selection has been opened once
 * as a test. If the kernel refuses the best candidate, the next one is tried, and the selection's
 * note says why.
 */
#pragma once

#include "lib/base/bitmap.h"
#include "lib/event/encoder.h"
#include "lib/perf/diagnose.h"
#include "lib/perf/sampling-event.h"
#include "lib/perf/sampling-request.h"

#include <elf.h>

enum {
	SELECTED_EVENTS_MAX = 8,
	SELECTION_NAME_MAX = 127,
};

struct selected_event {
	char name[SELECTION_NAME_MAX + 1];
	struct sampling_spec spec;
	/* The name of the core PMU whose counter it takes, or empty. */
	char core_pmu[EVENT_PMU_NAME_MAX + 1];
	/* The CPUs to open it on. Some may be offline. */
	struct bitmap cpus;
};

/* The samples that the hardware cannot filter out, and that the ring's reader must drop. */
struct software_filter {
	/* Operations that are neither loads nor stores. */
	bool other_operations;
	bool user;
	bool kernel;
	/* Loads that took fewer cycles than this. */
	uint32_t loads_below;
};

/* Who finds a sample's callers in user space. */
enum stack_method {
	/* By frame pointers or the LBR, if at all. */
	STACKS_BY_KERNEL,
	/* These two use unwind tables. The selected events are those for frame pointers. */
	STACKS_BY_WALKER,
	STACKS_BY_COPIES,
	/* The programs of [OffCPU], which take the samples too. */
	STACKS_OFF_CPU
};

/* The ELF machine of the programs whose stacks can be unwound on this host, or EM_NONE. */
#if defined(__x86_64__)
#define UNWIND_HOST_MACHINE EM_X86_64
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define UNWIND_HOST_MACHINE EM_AARCH64
#else
#define UNWIND_HOST_MACHINE EM_NONE
#endif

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
	enum stack_method stack_method;
};

/*
 * pid is -1 for CPU-wide events, whose samples then carry a cgroup ID, or 0 for the calling thread.
 * If nothing can be sampled, error says why and what to do.
 */
int event_selection_choose(struct event_selection *selection, const struct pmud_encoder *encoder,
                           const struct sampling_request *request, pid_t pid,
                           struct pmud_error *error);

/*
 * Fails for an event that no host can sample, or whose samples would lack the data that this kind
 * of sample needs, such as a data address.
 */
int event_selection_check_event(enum sample_kind kind, const struct pmud_event *event,
                                const struct pmud_encoder *encoder, struct pmud_error *error);

/* Adds a sentence to the note, unless it is there already. */
void event_selection_note(struct event_selection *selection, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Selects a dummy event that reports new cgroups, processes and their memory mappings. */
void event_selection_for_sideband(struct event_selection *selection, bool with_data);

/* Whether the selection uses any of the processor's sampling or counting hardware. */
bool event_selection_uses_hardware(const struct event_selection *selection);

/* A hash that is equal for selections that sample the same things, at whatever rate or filter. */
uint64_t event_selection_id(const struct event_selection *selection);
