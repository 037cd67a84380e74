/*
 * Why the kernel refused an event. One errno has several causes, so each cause that is named here
 * has been confirmed, by a second attempt or by a look at the host. The rest get the errno alone.
 */
#pragma once

#include "lib/event/event.h"
#include "lib/perf/counter.h"

/* code is what counter_open() returned. Every cause is a static string. */
const char *diagnose_open(const struct pmud_event *event, const struct counter_target *target,
                          const char *sysfs, int code);

/* Whether the NMI watchdog is on, and so has pinned a count of cycles on every CPU. */
bool diagnose_watchdog_on(void);

/* Begins each reason for that state. */
#define DIAGNOSE_STARVED "the cgroup ran but the event got no hardware counter: "

/* Why an event that is open gets no counter, where pmud's own events are not the cause. */
const char *diagnose_starvation(void);

/* The PMUs that count on the processor's own counters. Empty in most virtual machines. */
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
