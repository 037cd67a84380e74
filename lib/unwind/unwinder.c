#include "lib/unwind/unwinder.h"

#include "lib/unwind/step.h"

#include <elf.h>
#include <endian.h>

/* A machine's registers by perf's numbers. asm/perf_regs.h has only those of the build's own. */
struct register_numbers {
	uint32_t pc;
	uint32_t sp;
	uint32_t fp;
	uint32_t extra;
};

static const struct register_numbers x86_64_numbers = { .pc = 8, .sp = 7, .fp = 6, .extra = 1 };
static const struct register_numbers arm64_numbers = { .pc = 32, .sp = 31, .fp = 29, .extra = 30 };

uint64_t unwinder_register_mask(uint16_t machine)
{
	/* On x86-64: ax to ip, and r8 to r15. */
	if (machine == EM_X86_64)
		return 0xff01ff;
	return machine == EM_AARCH64 ? (1ULL << 33) - 1 : 0;
}

static enum stack_end unwind_read_stack(void *context, __u64 address, __u64 *ret)
{
	const struct stack_copy *copy = context;
	const uint64_t offset = address - copy->start;

	/* The kernel can copy nothing from a process that is exiting, or whose stack is swapped
	 * out. */
	if (copy->size == 0)
		return STACK_CUT_UNREADABLE;
	if (offset > copy->size || copy->size - offset < sizeof(*ret))
		return STACK_CUT_COPY_TOO_SHORT;
	*ret = le64toh(*(const record_word *)(copy->bytes + offset));
	return STACK_END_NONE;
}

static __u64 unwind_read_register(void *context, __u32 number)
{
	const struct stack_copy *copy = context;

	if (number >= 64 || !(copy->register_mask >> number & 1))
		return 0;
	return copy->registers[__builtin_popcountll(copy->register_mask & ((1ULL << number) - 1))];
}

struct unwind_regs unwinder_start(const struct unwinder *unwinder, const struct record *record,
                                  struct stack_copy *ret)
{
	const bool is_arm64 = unwinder->machine == EM_AARCH64;
	const struct register_numbers *numbers = is_arm64 ? &arm64_numbers : &x86_64_numbers;
	const uint64_t usual_mask = is_arm64 ? (1ULL << 48) - 1 : UINT64_MAX;

	*ret = (struct stack_copy){
		.bytes = record->sample.stack,
		.size = record->sample.stack_size,
		.registers = record->sample.user_regs,
		.register_mask = record->event->attr.sample_regs_user,
	};
	ret->start = unwind_read_register(ret, numbers->sp);
	return (struct unwind_regs){
		.pc = unwind_read_register(ret, numbers->pc),
		.sp = ret->start,
		.fp = unwind_read_register(ret, numbers->fp),
		.extra = unwind_read_register(ret, numbers->extra),
		.address_mask = unwinder->address_mask ?: usual_mask,
		.is_arm64 = is_arm64,
	};
}

static const struct unwind_rule *rule_of(const struct unwind_code *code)
{
	static const struct unwind_rule no_rule;

	if (code->rule)
		return code->rule;
	return code->table ? unwind_table_find(code->table, code->offset) : &no_rule;
}

/* Why the stack is cut if the frame pointer leads nowhere from this code. */
static enum stack_end reason_without_rule(const struct unwind_code *code)
{
	if (code->lack != STACK_END_NONE)
		return code->lack;
	return code->table && code->table->header.is_damaged ? STACK_CUT_TABLE_DAMAGED
	                                                     : STACK_CUT_NO_RULE;
}

enum stack_end unwinder_walk(const struct unwinder *unwinder, struct stack_copy copy,
                             struct unwind_regs regs, uint64_t frames[static UNWINDER_FRAMES_MAX],
                             size_t *count)
{
	enum stack_end if_unmapped = STACK_CUT_UNMAPPED;

	if (regs.pc == 0 || regs.sp == 0)
		return STACK_CUT_NO_REGISTERS;
	while (*count < UNWINDER_FRAMES_MAX) {
		struct unwind_code code = {};
		const bool is_code =
			unwinder->find_code(unwinder->context, unwind_rule_address(&regs), &code);

		/* The innermost frame is certain, even if its mapping is not known. */
		if (is_code || !regs.is_caller)
			frames[(*count)++] = unwind_callchain_word(&regs);
		if (!is_code)
			return if_unmapped;

		const struct unwind_rule *rule = rule_of(&code);
		const enum stack_end end = unwind_step(&copy, &regs, rule);

		if (end == STACK_CUT_NO_RULE ||
		    (end != STACK_END_NONE && code.lack != STACK_END_NONE))
			return reason_without_rule(&code);
		if (end != STACK_END_NONE)
			return end;
		if_unmapped = rule->kind == UNWIND_NO_RULE ? reason_without_rule(&code)
		                                           : STACK_CUT_UNMAPPED;
	}
	return STACK_CUT_TOO_DEEP;
}

size_t unwinder_unwind(const struct unwinder *unwinder, const struct record *record,
                       uint64_t callchain[static UNWINDER_CALLCHAIN_MAX])
{
	const struct record_sample *sample = &record->sample;
	enum stack_end end = STACK_CUT_NO_REGISTERS;
	size_t count = 0;
	size_t n_user = 0;

	for (; count < sample->n_callchain && count < UNWINDER_FRAMES_MAX; count++) {
		const uint64_t word = sample->callchain[count];

		if (word == (uint64_t)PERF_CONTEXT_USER || word == RECORD_CONTEXT_USER_DEFERRED ||
		    stack_end_of_marker(word) != STACK_END_NONE)
			break;
		callchain[count] = word;
	}
	/* A kernel thread has no user stack. */
	if (sample->user_abi == PERF_SAMPLE_REGS_ABI_NONE &&
	    record_cpumode(record) == CPUMODE_KERNEL)
		end = STACK_WHOLE;
	if (sample->user_abi == PERF_SAMPLE_REGS_ABI_64 &&
	    unwinder_register_mask(unwinder->machine)) {
		struct stack_copy copy;
		const struct unwind_regs regs = unwinder_start(unwinder, record, &copy);

		end = unwinder_walk(unwinder, copy, regs, callchain + count + 1, &n_user);
	}
	if (n_user > 0) {
		callchain[count] = (uint64_t)PERF_CONTEXT_USER;
		count += 1 + n_user;
	}
	callchain[count++] = stack_end_marker(end);
	return count;
}
