/*
 * The program that runs for each overflow of a sampling event. It sends the sample with its stack
 * to an output event, and keeps the kernel from writing one of its own.
 */
#include "daemon/sample/walker/walk.bpf.h"

/* The kernel offers the helpers that read memory only to programs that declare this licence. */
char LICENSE[] SEC("license") = "GPL";

/* There are no tables for 32-bit code, so the kernel follows its frame pointers. */
static __always_inline void follow_frame_pointers(struct walk *walk, void *context)
{
	__u64 *frames = &walk->words[AT_MOST(walk->header.n_kernel, WALKER_KERNEL_FRAMES_MAX)];

	walk->header.end = STACK_END_NONE;
	walk->header.n_user = count_frames(bpf_get_stack(
		context, frames, WALKER_KERNEL_FRAMES_MAX * sizeof(__u64), BPF_F_USER_STACK));
}

SEC("perf_event")
int on_sample(struct sample_context *context)
{
	struct walk *walk = walk_begin(WALKER_ON_SAMPLE);

	if (!walk)
		return 0;
	walk->header.period = context->period;
	walk_kernel_stack(walk, context);
	if (task_has_user_stack()) {
		if (!load_user_registers(walk))
			follow_frame_pointers(walk, context);
		else if (amend_user_registers(walk, context))
			walk_user_stack(walk);
		else
			walk->header.end = STACK_CUT_NO_REGISTERS;
	}

	const __u64 cookie = bpf_get_attach_cookie(context);

	walk_limit_copy(walk, cookie >> 32);
	bpf_perf_event_output(context, &outputs, (__u32)cookie, &walk->header, walk_size(walk));
	return 0;
}
