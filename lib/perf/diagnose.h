/*
 * Explains why the kernel refused an event, or gives it no counter. One errno has several causes,
 * so a cause is named only after a second open or a look at the host has confirmed it.
 */
#pragma once

#include "lib/event/event.h"
#include "lib/perf/counter.h"

/* code is what counter_open() returned. Returns a static string. */
const char *diagnose_open(const struct pmud_event *event, const struct counter_target *target,
                          const char *sysfs, int code);

/* The same for a code from sampling_event_init() or sampling_event_probe(). */
const char *diagnose_sampling(const struct perf_event_attr *attr, int code, const char *sysfs);

/* Whether the NMI watchdog is on, and so has pinned a cycles event on every CPU. */
bool diagnose_watchdog_on(void);

/* The start of every reason that is given for a counter in the state notScheduled. */
#define DIAGNOSE_STARVED "the cgroup ran but the event got no hardware counter: "

/* Why an event that is open gets no counter, where pmud's own events are not the cause. */
const char *diagnose_starvation(void);

/* Lists the names of the core PMUs. Most virtual machines have none. */
int diagnose_core_pmus(const char *sysfs, struct text_list *ret);

/* Whether the perf_event controller is bound to a cgroup v1 hierarchy. */
bool diagnose_controller_on_v1(void);

/* Ends a sentence that names a missing capability. */
#define DIAGNOSE_GRANT                                                                     \
	"grant that in the unit (AmbientCapabilities= and CapabilityBoundingSet=) or the " \
	"container"

#define DIAGNOSE_NO_PMU \
	"this host has no hardware PMU; in a virtual machine, have the hypervisor expose one"

#define DIAGNOSE_CONTROLLER_ON_V1                                       \
	"the perf_event controller is mounted on cgroup v1; boot with " \
	"systemd.unified_cgroup_hierarchy=1 or cgroup_no_v1=perf_event"

/* kernel.perf_event_paranoid. */
int diagnose_paranoid_level(int32_t *ret);
