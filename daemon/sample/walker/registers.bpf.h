/* All that the walker knows of each architecture: where a task's user registers are. */
#pragma once

#include "daemon/sample/walker/kernel-types.bpf.h"
#include "daemon/sample/walker/maps.bpf.h"
#include "lib/sample/wait-rules.h"

#ifdef HOST_aarch64

/* perf's numbers, which are also the positions in struct pt_regs. */
enum {
	IS_ARM64 = true,
	REGISTER_FP = 29,
	REGISTER_EXTRA = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	PT_PSTATE = 33,
	PT_WORDS = 34,
	/* The kernel's struct goes on with these. */
	PT_ORIG_X0 = 34,
	PT_SYSCALL = 35,
	PSTATE_32_BIT = 0x10
};

#else

/* perf's numbers. */
enum {
	IS_ARM64 = false,
	REGISTER_EXTRA = 1,
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 8,
	REGISTER_R8 = 16
};

/* The positions in struct pt_regs. */
enum {
	PT_R15,
	PT_R14,
	PT_R13,
	PT_R12,
	PT_BP,
	PT_BX,
	PT_R11,
	PT_R10,
	PT_R9,
	PT_R8,
	PT_AX,
	PT_CX,
	PT_DX,
	PT_SI,
	PT_DI,
	PT_ORIG_AX,
	PT_IP,
	PT_CS,
	PT_FLAGS,
	PT_SP,
	PT_SS,
	PT_WORDS
};

enum {
	USER_32_BIT_CS = 0x23,
	/* -ENOSYS, which stands in for a system call's result until it has one. */
	RESULT_PENDING = -38
};

#endif

/* struct bpf_perf_event_data, whose header has the registers of the build machine. */
struct sample_context {
	__u64 regs[PT_WORDS];
	__u64 period;
};

static __always_inline __u64 saved_registers_address(struct task_struct *task)
{
	const long pointer = bpf_task_pt_regs(task);
	__u64 address = 0;

	/* The verifier allows arithmetic only on such a copy. */
	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

#ifdef HOST_aarch64

/* Reads the registers that were saved at the entry to the kernel. False for a 32-bit task. */
static __always_inline bool load_registers_of(struct walk *walk, struct task_struct *task)
{
	bpf_probe_read_kernel(walk->scratch, PT_WORDS * sizeof(__u64),
	                      probe_pointer(saved_registers_address(task)));
	__builtin_memcpy(walk->registers, walk->scratch, sizeof(walk->registers));
	return !(walk->scratch[PT_PSTATE] & PSTATE_32_BIT);
}

/* After that: the number of its system call, as in struct task_syscall, and 3 arguments. */
static __always_inline __s64 load_syscall(struct walk *walk, struct task_struct *task,
                                          __u64 *arguments)
{
	const __u64 *saved = probe_pointer(saved_registers_address(task));
	__s32 number = 0;

	bpf_probe_read_kernel(&arguments[0], sizeof(*arguments), saved + PT_ORIG_X0);
	bpf_probe_read_kernel(&number, sizeof(number), saved + PT_SYSCALL);
	arguments[1] = walk->registers[1];
	arguments[2] = walk->registers[2];
	return number;
}

/* No interrupt arrives before the registers have been saved. */
static __always_inline bool amend_user_registers(struct walk *walk,
                                                 const volatile struct sample_context *context)
{
	return true;
}

#else

static __always_inline bool load_registers_of(struct walk *walk, struct task_struct *task)
{
	const __u8 first[] = { PT_AX, PT_BX, PT_CX, PT_DX, PT_SI, PT_DI, PT_BP, PT_SP, PT_IP };
	const __u8 numbered[] = { PT_R8, PT_R9, PT_R10, PT_R11, PT_R12, PT_R13, PT_R14, PT_R15 };

	bpf_probe_read_kernel(walk->scratch, PT_WORDS * sizeof(__u64),
	                      probe_pointer(saved_registers_address(task)));
#pragma unroll
	for (__u64 i = 0; i < sizeof(first); i++)
		walk->registers[i] = walk->scratch[first[i]];
#pragma unroll
	for (__u64 i = 0; i < sizeof(numbered); i++)
		walk->registers[REGISTER_R8 + i] = walk->scratch[numbered[i]];
	return (__u16)walk->scratch[PT_CS] != USER_32_BIT_CS;
}

static __always_inline __s64 load_syscall(struct walk *walk, struct task_struct *task,
                                          __u64 *arguments)
{
	arguments[0] = walk->scratch[PT_DI];
	arguments[1] = walk->scratch[PT_SI];
	arguments[2] = walk->scratch[PT_DX];

	const __s64 number = (__s64)walk->scratch[PT_ORIG_AX];

	/* A task that is stopped or frozen on its way out of a call still has that call's number.
	 */
	return number >= 0 && (__s64)walk->scratch[PT_AX] != RESULT_PENDING ? SYSCALL_NONE : number;
}

/*
 * An NMI may arrive while a system call is saving or restoring the registers. Those that are not in
 * struct pt_regs then are still, or again, in the processor. False if they are in neither.
 */
static __always_inline bool amend_user_registers(struct walk *walk,
                                                 const volatile struct sample_context *context)
{
	const __u64 sp = context->regs[PT_SP];
	const bool is_on_user_stack = (__s64)sp >= 0;
	/* The registers are pushed from the last to the first. */
	const __u64 first_saved =
		(sp - saved_registers_address(bpf_get_current_task_btf())) / sizeof(__u64);

	if (context->regs[PT_CS] % 4 != 0 || (!is_on_user_stack && first_saved > PT_WORDS))
		return true;
	if (is_on_user_stack) {
		walk->registers[REGISTER_PC] = context->regs[PT_CX];
		walk->registers[REGISTER_SP] = sp;
	}
	if (is_on_user_stack || first_saved > PT_BP)
		walk->registers[REGISTER_FP] = context->regs[PT_BP];
	if (is_on_user_stack || first_saved > PT_BX)
		walk->registers[REGISTER_EXTRA] = context->regs[PT_BX];
	return is_on_user_stack || first_saved <= PT_IP;
}

#endif

static __always_inline bool load_user_registers(struct walk *walk)
{
	return load_registers_of(walk, bpf_get_current_task_btf());
}
