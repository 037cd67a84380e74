/*
 * Walks the current task's user stack. Any tracing program can do so:
 *
 *     struct walk *walk = walk_begin(program);
 *     walk_kernel_stack(walk, context);
 *     if (task_has_user_stack() && load_user_registers(walk))
 *             walk_user_stack(walk);
 *
 * and then call walk_limit_copy() and send walk_size() bytes from &walk->header. The loop is that
 * of unwinder_walk(), which takes over where the walk comes to a file without a binding.
 */
#pragma once

#include "daemon/sample/walker/code.bpf.h"
#include "daemon/sample/walker/registers.bpf.h"
#include "daemon/sample/walker/rules.bpf.h"
#include "lib/unwind/step.h"

enum {
	/* It divides every page size, so a piece is either all readable or not at all. */
	COPY_PIECE = 1024,
	/* For bpf_loop(). */
	LOOP_CONTINUE = 0,
	LOOP_STOP = 1
};

static __always_inline enum stack_end unwind_read_stack(void *context, __u64 address, __u64 *ret)
{
	struct walk *walk = context;
	struct stack_block *block = &walk->blocks[address / STACK_BLOCK_SIZE % STACK_BLOCKS];
	const __u64 start = address & ~(__u64)(STACK_BLOCK_SIZE - 1);

	if (address % sizeof(*ret) != 0) {
		const long r = bpf_probe_read_user(ret, sizeof(*ret), probe_pointer(address));

		return r < 0 ? STACK_CUT_UNREADABLE : STACK_END_NONE;
	}
	if (block->start != start) {
		block->start = STACK_BLOCK_EMPTY;
		if (bpf_probe_read_user(block->words, STACK_BLOCK_SIZE, probe_pointer(start)) < 0)
			return STACK_CUT_UNREADABLE;
		block->start = start;
	}
	*ret = block->words[address % STACK_BLOCK_SIZE / sizeof(*ret)];
	return STACK_END_NONE;
}

static __always_inline __u64 unwind_read_register(void *context, __u32 number)
{
	const struct walk *walk = context;

	return number < WALKER_REGISTERS ? walk->registers[AT_MOST(number, WALKER_REGISTERS - 1)]
	                                 : 0;
}

/* NULL if the current task's cgroup is not sampled. */
static __always_inline struct walk *walk_begin(__u32 program)
{
	const __u64 cgroup_id = bpf_get_current_cgroup_id();

	if (bpf_map_lookup_elem(&ignored, &cgroup_id))
		return NULL;

	struct walk *walk = bpf_map_lookup_elem(&walks, &program);

	if (!walk)
		return NULL;
	walk->program = program;
	walk->cgroup_id = cgroup_id;
	walk->header = (struct walker_header){ .end = STACK_WHOLE };
	return walk;
}

/* Takes what bpf_get_stack() has returned. */
static __always_inline __u16 count_frames(long size)
{
	return size > 0 ? (__u16)((__u64)size / sizeof(__u64)) : 0;
}

static __always_inline void walk_kernel_stack(struct walk *walk, void *context)
{
	walk->header.n_kernel = count_frames(
		bpf_get_stack(context, walk->words, WALKER_KERNEL_FRAMES_MAX * sizeof(__u64), 0));
}

/* False for a kernel thread, for an exiting task, and while exec() is loading a program. */
static __always_inline bool has_user_stack(const struct task_struct *task)
{
	return !(task->flags & PF_KTHREAD) && BPF_CORE_READ(task, mm, end_code) != 0;
}

static __always_inline bool task_has_user_stack(void)
{
	return has_user_stack(bpf_get_current_task_btf());
}

/* Where the next frame goes, or the handover. */
static __always_inline void *walk_next_word(struct walk *walk)
{
	return &walk->words[AT_MOST((__u64)walk->header.n_kernel + walk->header.n_user,
	                            WALK_FRAMES_MAX)];
}

/*
 * Ends the walk with a copy of the stack from the frame's stack pointer up, in which a piece that
 * cannot be read is zeros. Returns an enum stack_end.
 */
VERIFIED_ONCE int hand_over(struct walk *walk)
{
	if (!walk)
		return STACK_CUT_NO_REGISTERS;

	struct walker_handover *handover = walk_next_word(walk);
	const struct mm_struct *mm = probe_pointer(walk->mm);
	const __u64 start = walk->regs.sp & ~(__u64)(COPY_PIECE - 1);
	/* Above the main thread's frames are its arguments and its environment. */
	const __u64 size_max = BPF_CORE_READ(mm, start_stack) - start;

	walk->header.has_handover = true;
	handover->regs = walk->regs;
	handover->file = walk->file;
	handover->offset = unwind_rule_address(&walk->regs) - walk->code.bias;
	__builtin_memcpy(handover->registers, walk->registers, sizeof(walk->registers));
	handover->copy_start = start;
	handover->copy_size = 0;
	for (__u64 at = 0; at < WALKER_COPY_SIZE_MAX && at <= size_max; at += COPY_PIECE)
		if (bpf_probe_read_user((char *)(handover + 1) + at, COPY_PIECE,
		                        probe_pointer(start + at)) == 0)
			handover->copy_size = at + COPY_PIECE;
	return STACK_CUT_TABLE_NOT_LOADED;
}

/* Moves walk->regs to the caller by walk->rule. Returns an enum stack_end. */
VERIFIED_ONCE int step_to_caller(struct walk *walk)
{
	if (!walk)
		return STACK_CUT_NO_REGISTERS;

	const enum stack_end end = unwind_step(walk, &walk->regs, &walk->rule);

	walk->if_unmapped = STACK_CUT_UNMAPPED;
	if (walk->rule.kind != UNWIND_NO_RULE)
		return (int)end;
	walk->if_unmapped = walk->code.binding.lack ?: STACK_CUT_NO_RULE;
	return end == STACK_END_NONE || end == STACK_WHOLE ? (int)end : (int)walk->if_unmapped;
}

/* Adds the frame of walk->regs, and moves on to its caller. Returns an enum stack_end. */
VERIFIED_ONCE int walk_frame(struct walk *walk)
{
	if (!walk)
		return STACK_CUT_NO_REGISTERS;

	const __u64 address = unwind_rule_address(&walk->regs);
	const int found = find_code(walk, address);

	/* The innermost frame is certainly in code, so there it is the search that has failed. */
	if (found == CODE_UNMAPPED && walk->regs.is_caller)
		return (int)walk->if_unmapped;
	if (found != CODE_FOUND)
		return hand_over(walk);
	if (!find_rule(walk, address - walk->code.bias)) {
		walk->file = (struct walker_file){};
		return hand_over(walk);
	}

	__u64 *frame = walk_next_word(walk);

	*frame = unwind_callchain_word(&walk->regs);
	walk->header.n_user++;
	return step_to_caller(walk);
}

static long walk_next(__u32 index, struct walk **context)
{
	struct walk *walk = *context;
	const int end = walk_frame(walk);

	if (end == STACK_END_NONE)
		return LOOP_CONTINUE;
	walk->header.end = (__u16)end;
	return LOOP_STOP;
}

static __always_inline struct unwind_regs innermost_regs(const struct walk *walk)
{
	return (struct unwind_regs){
		.pc = walk->registers[REGISTER_PC],
		.sp = walk->registers[REGISTER_SP],
		.fp = walk->registers[REGISTER_FP],
		.extra = walk->registers[REGISTER_EXTRA],
		.address_mask = host.address_mask,
		.is_arm64 = IS_ARM64,
	};
}

/* Starts from walk->registers. */
static __always_inline void walk_user_stack(struct walk *walk)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	/* The threads of io_uring and vhost belong to a process, but never run its code. */
	if (walk->registers[REGISTER_PC] == 0)
		return;
	walk->mm = (__u64)BPF_CORE_READ(task, mm);
	walk->regs = innermost_regs(walk);
	walk->code.start = walk->code.end = 0;
	walk->n_recent = 0;
	for (int i = 0; i < STACK_BLOCKS; i++)
		walk->blocks[i].start = STACK_BLOCK_EMPTY;
	walk->header.end = STACK_CUT_TOO_DEEP;
	bpf_loop(WALKER_USER_FRAMES_MAX, walk_next, &walk, 0);
}

/* Counts the bytes in the ring from 0 again, if the daemon has drained it. */
static __always_inline void walk_follow_drains(struct walk *walk)
{
	const __u32 key = 0;
	const __u64 *drain = bpf_map_lookup_elem(&drains, &key);

	if (drain && walk->drain != *drain) {
		walk->copied = 0;
		walk->drain = *drain;
	}
}

/*
 * Drops the copy if a quarter of the ring would no longer be free. While the daemon is slow, stacks
 * are then cut, and samples are not lost.
 */
static __always_inline void walk_limit_copy(struct walk *walk, __u64 ring_size)
{
	if (!walk->header.has_handover)
		return;
	walk_follow_drains(walk);

	struct walker_handover *handover = walk_next_word(walk);

	if (walk->copied + handover->copy_size > ring_size - ring_size / 4)
		handover->copy_size = 0;
	walk->copied += handover->copy_size;
}

/* The number of bytes to send, from &walk->header. */
static __always_inline __u64 walk_size(struct walk *walk)
{
	const struct walker_handover *handover = walk_next_word(walk);
	__u64 size = sizeof(walk->header) +
	             ((__u64)walk->header.n_kernel + walk->header.n_user) * sizeof(__u64);

	if (walk->header.has_handover)
		size += sizeof(*handover) + handover->copy_size;
	return AT_MOST(size, sizeof(walk->header) + sizeof(walk->words));
}
