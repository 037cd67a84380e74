/*
 * One step of unwinding, from a frame's registers to its caller's. The BPF walker and the unwinder
 * of stack copies both include this file, so that they agree. Each defines the two functions that
 * are only declared here.
 */
#pragma once

#include "lib/sample/stack-end.h"
#include "lib/unwind/regs.h"
#include "lib/unwind/table-format.h"

#define UNWIND_INLINE static inline __attribute__((always_inline))

/* Reads one word of the thread's stack. Returns STACK_END_NONE, or the reason why it cannot. */
static enum stack_end unwind_read_stack(void *context, __u64 address, __u64 *ret);

/* A register of the innermost frame, by perf's number. 0 if it is not known. */
static __u64 unwind_read_register(void *context, __u32 number);

/* The address whose rule holds for the frame. */
UNWIND_INLINE __u64 unwind_rule_address(const struct unwind_regs *regs)
{
	return regs->pc - regs->is_after_call;
}

/*
 * The frame's word in a callchain. Readers subtract one from every caller, so one is added to a
 * caller that a signal has interrupted.
 */
UNWIND_INLINE __u64 unwind_callchain_word(const struct unwind_regs *regs)
{
	return unwind_rule_address(regs) + regs->is_caller;
}

UNWIND_INLINE __u64 unwind_add(__u64 address, __s32 offset)
{
	return address + (__u64)(__s64)offset;
}

UNWIND_INLINE __u64 unwind_register_value(void *context, const struct unwind_regs *regs,
                                          __u32 number)
{
	if (number == UNWIND_SP)
		return regs->sp;
	if (number == UNWIND_FP)
		return regs->fp;
	if (number == UNWIND_EXTRA)
		return regs->extra;
	return regs->has_lost_others ? 0 : unwind_read_register(context, number);
}

/* In an epilogue, a rule still names the slot of a register that has been popped already. */
UNWIND_INLINE void unwind_restore(void *context, const struct unwind_regs *regs, __u64 slot,
                                  __u64 *value)
{
	if (slot < regs->sp && !regs->is_after_call)
		return;
	if (unwind_read_stack(context, slot, value) != STACK_END_NONE)
		*value = 0;
}

UNWIND_INLINE enum stack_end unwind_by_frame_pointer(void *context, struct unwind_regs *regs,
                                                     bool switches_stacks)
{
	/* Code without frame pointers keeps any value in that register. */
	const __u64 frame_size_max = 1024ULL * 1024;
	const __u64 record = regs->fp;

	if (record == 0 || record % sizeof(__u64) != 0 ||
	    (!switches_stacks && record - regs->sp > frame_size_max))
		return STACK_CUT_NO_RULE;

	enum stack_end end = unwind_read_stack(context, record, &regs->fp);

	if (end == STACK_END_NONE)
		end = unwind_read_stack(context, record + sizeof(__u64), &regs->pc);
	regs->sp = record + 2 * sizeof(__u64);
	regs->extra = 0;
	regs->is_sp_vague = regs->is_arm64;
	return end == STACK_END_NONE && regs->pc == 0 ? STACK_CUT_NO_RULE : end;
}

UNWIND_INLINE enum stack_end unwind_signal_frame(void *context, struct unwind_regs *regs,
                                                 const struct unwind_rule *rule)
{
	const __u64 frame = regs->sp;

	if (regs->is_sp_vague)
		return STACK_CUT_UNSUPPORTED_RULE;
	unwind_restore(context, regs, unwind_add(frame, rule->fp_offset), &regs->fp);
	unwind_restore(context, regs, unwind_add(frame, rule->extra_offset), &regs->extra);
	unwind_restore(context, regs, unwind_add(frame, rule->cfa_offset), &regs->sp);
	return unwind_read_stack(context, unwind_add(frame, rule->ra_offset), &regs->pc);
}

UNWIND_INLINE enum stack_end unwind_find_cfa(void *context, const struct unwind_regs *regs,
                                             const struct unwind_rule *rule, __u64 *ret)
{
	const __u64 base = unwind_register_value(context, regs, rule->cfa_register);

	/* The frame pointer points at its own saved value, whose place the rule gives. */
	if (rule->cfa_register == UNWIND_SP && regs->is_sp_vague) {
		*ret = unwind_add(regs->fp, -rule->fp_offset);
		return rule->fp_offset != 0 && regs->fp != 0 ? STACK_END_NONE
		                                             : STACK_CUT_UNSUPPORTED_RULE;
	}
	if (base == 0)
		return STACK_CUT_UNSUPPORTED_RULE;
	*ret = unwind_add(base, rule->cfa_offset);
	if (rule->flags & UNWIND_INDEXED) {
		const __u64 index = unwind_register_value(context, regs, rule->index_register);

		if (index == 0)
			return STACK_CUT_UNSUPPORTED_RULE;
		*ret += index * sizeof(__u64);
	}
	if (rule->kind == UNWIND_CFA)
		return STACK_END_NONE;

	const enum stack_end end = unwind_read_stack(context, *ret, ret);

	*ret = unwind_add(*ret, rule->cfa_addend);
	return end;
}

UNWIND_INLINE enum stack_end unwind_by_cfa(void *context, struct unwind_regs *regs,
                                           const struct unwind_rule *rule)
{
	__u64 cfa = 0;
	enum stack_end end = unwind_find_cfa(context, regs, rule, &cfa);

	if (end != STACK_END_NONE)
		return end;
	if (rule->flags & UNWIND_RA_IN_REGISTER) {
		regs->pc = unwind_register_value(context, regs, (__u32)rule->ra_offset);
		if (regs->pc == 0)
			return STACK_CUT_UNSUPPORTED_RULE;
	} else {
		end = unwind_read_stack(context, unwind_add(cfa, rule->ra_offset), &regs->pc);
	}

	if (rule->flags & UNWIND_LOSES_FP)
		regs->fp = 0;
	else if (rule->flags & UNWIND_FP_AT_FP)
		unwind_restore(context, regs, regs->fp, &regs->fp);
	else if (rule->fp_offset != 0)
		unwind_restore(context, regs, unwind_add(cfa, rule->fp_offset), &regs->fp);

	if (rule->flags & UNWIND_LOSES_EXTRA)
		regs->extra = 0;
	else if (rule->extra_offset != 0)
		unwind_restore(context, regs, unwind_add(cfa, rule->extra_offset), &regs->extra);
	regs->sp = cfa;
	regs->is_sp_vague = false;
	return end;
}

/*
 * Returns STACK_END_NONE if regs are now the caller's, and otherwise how the stack ends. The new pc
 * is a frame only if it is in an executable mapping, which is for the caller to check.
 */
UNWIND_INLINE enum stack_end unwind_step(void *context, struct unwind_regs *regs,
                                         const struct unwind_rule *rule)
{
	const __u64 callee_sp = regs->sp;
	enum stack_end end = STACK_CUT_UNSUPPORTED_RULE;

	if (rule->kind == UNWIND_ENTRY)
		return STACK_WHOLE;
	if (rule->kind == UNWIND_CFA || rule->kind == UNWIND_CFA_INDIRECT)
		end = unwind_by_cfa(context, regs, rule);
	else if (rule->kind == UNWIND_SIGNAL)
		end = unwind_signal_frame(context, regs, rule);
	else if (rule->kind == UNWIND_NO_RULE || rule->kind == UNWIND_STACK_SWITCH)
		end = unwind_by_frame_pointer(context, regs, rule->kind == UNWIND_STACK_SWITCH);
	regs->pc &= regs->address_mask;
	/*
	 * A callee that has pushed nothing has saved no register, so it has changed none that its
	 * caller relies on. OpenSSL's AES-GCM keeps its CFA in rax across such calls.
	 */
	regs->has_lost_others |= regs->sp - callee_sp > sizeof(__u64);
	regs->is_caller = true;
	regs->is_after_call = rule->kind != UNWIND_SIGNAL;
	return end;
}
