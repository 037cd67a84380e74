/*
 * Finds behind whom a task waited for a CPU.
 *
 * Each CPU logs who ran on it. A wait is cut into equal parts, and each part goes to whoever ran at
 * a random moment in it. So over many waits every cgroup gets its true share, while the cost of one
 * wait does not depend on how many tasks ran during it.
 */
#pragma once

#include "daemon/count/bpf/task-records.bpf.h"
#include "daemon/count/bpf/wait-maps.bpf.h"

/* The coarse log has who ran at each multiple of 2^this nanoseconds. */
#define COARSE_BITS 20

/* A shorter wait is recorded as this long, and so rarely that the sums come out right. */
#define WAIT_MIN_NS (1 << 16)

#define WAIT_PART_NS 500000
#define WAIT_PARTS_MAX 64

/* A wait for a CPU that ends now, by that CPU's clock. */
struct cpu_wait {
	__u64 cgroup_id;
	__u64 end_ns;
	__u64 length_ns;
	/* Until then the task's cgroup, or one above it, had used up its quota. */
	__u64 throttled_until_ns;
	/* What the whole wait counts as in the sums. */
	__u64 weight_ns;
};

/* 32 bits from a linear congruential generator, which is cheaper than the kernel's helper. */
static __always_inline __u64 next_random(struct cpu_waits *cpu)
{
	cpu->random = cpu->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return cpu->random >> 32;
}

static __always_inline struct run *run_at(struct run_log *log, __u64 index)
{
	barrier_var(index);
	return &log->runs[index % RUN_LOG_SIZE];
}

static __always_inline void run_log_append(struct run_log *log, __u64 cause, __u64 end_ns)
{
	struct run *last = run_at(log, log->count - 1);

	if (last->cause == cause)
		last->end_ns = end_ns;
	else
		*run_at(log, log->count++) = (struct run){ cause, end_ns };
}

/* Logs who has had the CPU from the last switch until end_ns. */
static __always_inline void log_run(struct cpu_waits *cpu, __u64 cause, __u64 end_ns)
{
	run_log_append(&cpu->exact, cause, end_ns);
	if (end_ns >> COARSE_BITS != cpu->switched_ns >> COARSE_BITS)
		run_log_append(&cpu->coarse, cause, end_ns);
	cpu->switched_ns = end_ns;
}

/* The time after which the log is complete: the end of its oldest run. */
static __always_inline __u64 run_log_start(struct run_log *log)
{
	return run_at(log, log->count)->end_ns;
}

/* The cause of the first run that ends at or after time_ns. */
VERIFIED_ONCE __u64 run_log_find(struct run_log *log, __u64 time_ns)
{
	if (!log)
		return 0;

	__u64 index = log->count;

	/* A binary search without branches, of which the verifier would follow every one. */
	for (__u64 step = RUN_LOG_SIZE / 2; step > 0; step /= 2) {
		__u64 before = (run_at(log, index + step - 1)->end_ns - time_ns) >> 63;

		barrier_var(before);
		index += before * step;
	}
	return run_at(log, index)->cause;
}

VERIFIED_ONCE __u64 cause_at(struct cpu_waits *cpu, __u64 time_ns)
{
	if (!cpu)
		return 0;
	if (time_ns > cpu->switched_ns)
		return cpu->running_cause;
	if (time_ns > run_log_start(&cpu->exact))
		return run_log_find(&cpu->exact, time_ns);

	/* Where the wait is longer than both logs, the part that they cover stands for the rest. */
	const __u64 start_ns = run_log_start(&cpu->coarse);

	if (time_ns <= start_ns && cpu->switched_ns > start_ns)
		time_ns = start_ns + time_ns % (cpu->switched_ns - start_ns);
	return run_log_find(&cpu->coarse, time_ns >> COARSE_BITS << COARSE_BITS);
}

/* Gives one of the wait's parts to whoever had the CPU at time_ns, unless that is before it began.
 */
VERIFIED_ONCE int blame_part(struct cpu_waits *cpu, const struct cpu_wait *wait, __u64 time_ns,
                             __u64 weight_ns)
{
	if (!cpu || !wait || time_ns <= wait->end_ns - wait->length_ns)
		return false;
	add_wait(wait->cgroup_id,
	         time_ns <= wait->throttled_until_ns ? HOOK_WAIT_IS_KIND | HOOK_WAIT_THROTTLED
	                                             : cause_at(cpu, time_ns),
	         weight_ns);
	return true;
}

VERIFIED_ONCE int share_out_wait(struct cpu_waits *cpu, const struct cpu_wait *wait)
{
	if (!cpu || !wait)
		return 0;

	const __u64 n_parts = min_u64(wait->length_ns / WAIT_PART_NS + 1, WAIT_PARTS_MAX);
	const __u64 part_ns = (wait->length_ns + n_parts - 1) / n_parts;
	const __u64 weight_ns = wait->weight_ns / n_parts;
	__u64 time_ns = wait->end_ns - (next_random(cpu) >> 16) * part_ns / 65536;

	/* The verifier of Linux 6.1 cannot follow a loop whose count is computed. */
	for (__u32 i = 0; i < WAIT_PARTS_MAX && blame_part(cpu, wait, time_ns, weight_ns); i++)
		time_ns -= part_ns;
	return 0;
}

/* Grows whenever the run queue, or one above it, is released from throttling. */
static __always_inline __u64 throttled_total(const struct cfs_rq *queue)
{
	__u64 total_ns = 0;

	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		total_ns += queue->throttled_clock_pelt_time;
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		total_ns += queue->throttled_clock_self_time;
	return total_ns;
}

/*
 * The kernel counts throttled time in run_delay, and others run meanwhile, who are not to blame. It
 * does not keep when throttling ended, so that is taken to be when the first of the queue's tasks
 * gets the CPU. Returns false if that cannot be told, since the queue has not been seen before.
 */
static __always_inline bool find_throttling(struct cpu_waits *cpu, const struct cfs_rq *queue,
                                            struct cpu_wait *wait)
{
	const __u64 total_ns = throttled_total(queue);

	if (bpf_core_field_exists(queue->throttle_count) && queue->throttle_count > 0) {
		wait->throttled_until_ns = wait->end_ns;
		return true;
	}
	if (total_ns == 0)
		return true;

	__u64 address = 0;

	/* The verifier allows no arithmetic on the pointer itself. */
	bpf_probe_read_kernel(&address, sizeof(address), &queue);

	struct throttle *seen =
		&cpu->throttles[(address * 0x9e3779b97f4a7c15ULL >> 40) % THROTTLE_SLOTS];
	const bool known = seen->address == address;

	if (!known || seen->total_ns != total_ns)
		*seen = (struct throttle){ address, total_ns, wait->end_ns };
	wait->throttled_until_ns = seen->released_ns;
	return known;
}

/* Records the causes of a wait for that CPU, which ends at end_ns. */
static __always_inline void blame_wait(struct cpu_waits *cpu, const struct cfs_rq *queue,
                                       __u64 cgroup_id, __u64 end_ns, __u64 length_ns)
{
	if (length_ns < WAIT_MIN_NS && next_random(cpu) % WAIT_MIN_NS >= length_ns)
		return;

	struct cpu_wait wait = { cgroup_id, end_ns, length_ns, 0,
		                 length_ns < WAIT_MIN_NS ? WAIT_MIN_NS : length_ns };

	if (find_throttling(cpu, queue, &wait))
		share_out_wait(cpu, &wait);
}
