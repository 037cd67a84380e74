#include "daemon/sample/collect/offcpu-sample.h"

#include "lib/base/clock.h"
#include "lib/sample/syscall-class.h"
#include "lib/sample/wait-kind.h"

#include <sys/param.h>

enum {
	/* Then the event loop has its turn. */
	LOSSES_PER_RUN = 1024
};

/*
 * Leaves out the hook's frames and the scheduler's, as the kernel does for a sweep and in
 * /proc/PID/stack. The innermost frame is then the function that decided to wait.
 */
static void drop_scheduler_frames(const struct offcpu_hook *hook, struct raw_stack *stack,
                                  uint64_t kept[static WALKER_KERNEL_FRAMES_MAX])
{
	bool is_past_hook = false;
	size_t count = 0;

	for (size_t i = 0; i < stack->n_kernel_frames; i++) {
		if (!offcpu_hook_is_in_scheduler(hook, stack->kernel_frames[i])) {
			kept[count++] = stack->kernel_frames[i];
		} else if (!is_past_hook) {
			is_past_hook = true;
			count = 0;
		}
	}
	stack->kernel_frames = kept;
	stack->n_kernel_frames = count;
	stack->ip = count > 0 ? kept[0] : 0;
}

/* A sleep counts only from when its cgroup came to be sampled. */
static void set_times(struct raw_stack *stack, uint64_t whole_ns, uint64_t covered_ns)
{
	const uint64_t blocked_ns = MIN(whole_ns, stack->time_ns - MIN(stack->time_ns, covered_ns));

	if (blocked_ns < whole_ns)
		stack->period =
			(uint64_t)((double)stack->period * (double)blocked_ns / (double)whole_ns);
	stack->weight = (uint32_t)MIN(blocked_ns / 1000, UINT32_MAX);
}

static int store_sleep(const struct collector *collector, struct sampler *sampler,
                       const struct sampled_cgroup *cgroup, struct raw_stack *stack,
                       uint64_t blocked_ns)
{
	struct event_desc *desc = sampler->descs[0];

	set_times(stack, blocked_ns, cgroup->covered_ns[SAMPLE_OFFCPU]);
	/* A sampler that is being removed has no description left. */
	if (stack->period == 0 || !desc)
		return 0;
	sample_totals_add(&cgroup->totals, sampler->bit, desc,
	                  &(struct record_sample){ .period = stack->period, .count = 1 });

	const int r = live_unwinder_add(
		collector->unwinder, &(struct stack_destination){ cgroup->key, cgroup->path, desc },
		stack);

	sampler->counts.stored += r >= 0;
	return r;
}

static enum wait_kind kind_of(const struct offcpu_header *sleep)
{
	const enum wait_kind kind = wait_kind_of_sleep(
		sleep->marks, syscall_class_of(sleep->call.number), &sleep->call);

	if (sleep->is_tagged && kind == WAIT_KIND_FUTEX)
		return WAIT_KIND_LOCK;
	if (sleep->is_tagged && kind == WAIT_KIND_IO)
		return WAIT_KIND_MEMORY;
	return kind;
}

/* NULL if the sampler does not cover it. */
static const struct sampled_cgroup *find_cgroup(const struct collector *collector,
                                                const struct sampler *sampler, uint64_t id)
{
	const struct sampled_cgroup *cgroup = cgroup_filter_find(collector->filter, id);

	if (cgroup && (cgroup->covered.samplers & sampler->bit))
		return cgroup;
	offcpu_hook_ignore(sampler->context->walker_state.offcpu, id);
	return NULL;
}

int offcpu_sample_store(const struct collector *collector, struct sampler *sampler,
                        struct cursor *cursor, const struct record *record)
{
	const struct offcpu_hook *hook = sampler->context->walker_state.offcpu;
	const void *bytes = cursor_take(cursor, 1, sizeof(struct offcpu_header));
	uint64_t kernel_frames[WALKER_KERNEL_FRAMES_MAX];
	struct offcpu_header header;

	if (!bytes)
		return -EBADMSG;
	memcpy(&header, bytes, sizeof(header));

	struct raw_stack stack = {
		.misc = PERF_RECORD_MISC_KERNEL,
		.pid = record ? record->pid : header.pid,
		.tid = record ? record->tid : header.tid,
		.cpu = record ? record->cpu : 0,
		.time_ns = record ? record->time_ns : header.time_ns,
		.cgroup_id = record ? record->sample.cgroup_id : header.cgroup_id,
		.data_src = wait_kind_to_data_src(kind_of(&header)),
	};
	const struct sampled_cgroup *cgroup = find_cgroup(collector, sampler, stack.cgroup_id);

	if (!cgroup)
		return 0;
	if (raw_stack_read_walk(&stack, cursor) < 0)
		return -EBADMSG;
	drop_scheduler_frames(hook, &stack, kernel_frames);
	return store_sleep(collector, sampler, cgroup, &stack, header.blocked_ns);
}

void offcpu_sample_store_losses(const struct collector *collector, struct sampler *sampler)
{
	const struct offcpu_hook *hook = sampler->context->walker_state.offcpu;
	struct offcpu_thread thread;
	struct offcpu_loss loss;

	for (size_t i = 0; i < LOSSES_PER_RUN && offcpu_hook_take_loss(hook, &thread, &loss); i++) {
		const struct sampled_cgroup *cgroup =
			find_cgroup(collector, sampler, thread.cgroup_id);
		struct raw_stack stack = {
			.misc = PERF_RECORD_MISC_KERNEL,
			.pid = thread.pid,
			.tid = thread.tid,
			.time_ns = loss.to_ns,
			.period = loss.weight_ns,
			.cgroup_id = thread.cgroup_id,
			.data_src = wait_kind_to_data_src(WAIT_KIND_LOST),
		};

		if (cgroup &&
		    store_sleep(collector, sampler, cgroup, &stack, loss.to_ns - loss.from_ns) < 0)
			collector_count_loss(collector, sampler, 1, loss.to_ns);
	}
}
