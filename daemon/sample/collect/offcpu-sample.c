#include "daemon/sample/collect/offcpu-sample.h"

#include "daemon/sample/collect/wait-classify.h"
#include "lib/base/clock.h"

#include <sys/param.h>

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
		.data_src = wait_kind_to_data_src(wait_classify(&header)),
	};
	const struct sampled_cgroup *cgroup =
		cgroup_filter_find(collector->filter, stack.cgroup_id);

	if (!cgroup || !(cgroup->covered.samplers & sampler->bit)) {
		offcpu_hook_ignore(hook, stack.cgroup_id);
		return 0;
	}
	if (header.lost_ns > 0) {
		struct raw_stack lost = stack;

		lost.period = header.lost_ns;
		lost.data_src = wait_kind_to_data_src(WAIT_KIND_LOST);
		store_sleep(collector, sampler, cgroup, &lost, header.lost_ns);
	}
	if (raw_stack_read_walk(&stack, cursor) < 0)
		return -EBADMSG;
	drop_scheduler_frames(hook, &stack, kernel_frames);
	return store_sleep(collector, sampler, cgroup, &stack, header.blocked_ns);
}
