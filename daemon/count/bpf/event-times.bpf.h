/*
 * Reads perf events from the kernel's own struct: Intel's top-down fields, and any event's times on
 * kernels on which no BPF program may call bpf_perf_event_read_value(), such as Linux 6.12.122.
 *
 * The kernel adds to an event's enabled and running time only when its state changes, by a clock
 * that BPF cannot read. But while an event runs its waiting time is constant, and while it waits
 * its running time is constant. So one of the two is always exact, and the other is the rest of the
 * time that has passed.
 */
#pragma once

#include "daemon/count/bpf/kernel-types.bpf.h"
#include "daemon/count/bpf/maps.bpf.h"

#include <bpf/bpf_core_read.h>

static __always_inline const struct perf_event *event_at(__u32 index)
{
	const void *map = &events;
	const struct bpf_event_entry *entry = NULL;
	const struct bpf_event_entry *const *entries = NULL;
	const char *array = NULL;

	/* The verifier allows no arithmetic on a map's address, but does on a copy of it. */
	bpf_probe_read_kernel(&array, sizeof(array), &map);
	entries = (const void *)(array + bpf_core_field_offset(struct bpf_array, value));
	bpf_probe_read_kernel(&entry, sizeof(void *), &entries[index]);
	return BPF_CORE_READ(entry, event);
}

/*
 * To read the slots event or any of its top-down fields, Intel's driver stops the PMU, reads two
 * registers, brings all the fields up to date, clears both registers and starts the PMU again. So
 * once the group's leader has been read, a field's count is taken as it is. It gains no times,
 * since the daemon uses the leader's.
 */
VERIFIED_ONCE int read_field(__u32 index, struct bpf_perf_event_value *value,
                             struct bpf_perf_event_value *gained)
{
	const struct perf_event *event = event_at(index);
	__u64 count = 0;

	if (!value || !gained || !event || bpf_core_read(&count, sizeof(count), &event->count) < 0)
		return 0;
	*gained = (struct bpf_perf_event_value){ .counter = count - value->counter };
	value->counter = count;
	return 0;
}

/* How far a figure has gone past an estimate of its last value, but at most by limit. */
static __always_inline __u64 growth_within(__u64 now, __u64 last, __u64 limit)
{
	if (now < last)
		return 0;
	return now - last < limit ? now - last : limit;
}

/*
 * value holds the last reading, which was taken elapsed_ns ago, and gets the new one. Its times are
 * partly estimates, so gained gets the differences, with the estimates' errors left out.
 */
VERIFIED_ONCE int event_read_times(__u32 index, __u64 elapsed_ns,
                                   struct bpf_perf_event_value *value,
                                   struct bpf_perf_event_value *gained)
{
	const __s64 count = (__s64)bpf_perf_event_read(&events, index);

	if (count < 0 || !value || !gained)
		return 0;

	const struct perf_event *event = event_at(index);
	const enum perf_event_state state = BPF_CORE_READ(event, state);
	__u64 running_ns = BPF_CORE_READ(event, total_time_running);
	__u64 waited_ns = BPF_CORE_READ(event, total_time_enabled) - running_ns;
	const __u64 last_waited_ns = value->enabled - value->running;
	__u64 more_running_ns = growth_within(running_ns, value->running, elapsed_ns);
	__u64 more_waited_ns = growth_within(waited_ns, last_waited_ns, elapsed_ns);

	if (state == PERF_EVENT_STATE_ACTIVE) {
		more_running_ns = elapsed_ns - more_waited_ns;
		if (running_ns < value->running + more_running_ns)
			running_ns = value->running + more_running_ns;
	} else if (state == PERF_EVENT_STATE_INACTIVE &&
	           BPF_CORE_READ(event, group_leader, state) >= PERF_EVENT_STATE_INACTIVE) {
		more_waited_ns = elapsed_ns - more_running_ns;
		if (waited_ns < last_waited_ns + more_waited_ns)
			waited_ns = last_waited_ns + more_waited_ns;
	}

	gained->counter = (__u64)count - value->counter;
	gained->enabled = more_running_ns + more_waited_ns;
	gained->running = more_running_ns;
	value->counter = (__u64)count;
	value->enabled = running_ns + waited_ns;
	value->running = running_ns;
	return 0;
}
