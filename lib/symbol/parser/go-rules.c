#include "lib/symbol/parser/go-rules.h"

#include "lib/base/text.h"

enum {
	FRAME_SIZE_MAX = 1 << 30
};

void go_rules_init(struct go_rules *rules, Elf *elf, uint16_t machine)
{
	*rules = (struct go_rules){ .machine = machine };
	rules->is_go = go_table_init(&rules->table, elf);
}

static bool is_sigreturn(const struct go_function *function)
{
	return text_after(function->name, "runtime.sigreturn") != NULL;
}

/*
 * mcall and morestack leave a goroutine for good, and begin a new stack of the scheduler's. The
 * kernel calls sigtramp, whose caller is therefore a signal's frame.
 */
static bool is_entry(const struct go_function *function)
{
	if (function->flags & GO_FLAG_TOP_FRAME)
		return !text_equal(function->name, "runtime.sigtramp");
	return text_equal(function->name, "runtime.mcall") ||
	       text_equal(function->name, "runtime.morestack");
}

/* On arm64 the return address is at the bottom of a frame, and the frame pointer just below it. */
static struct unwind_rule rule_of_frame(uint16_t machine, int32_t size)
{
	struct unwind_rule rule = rule_of_leaf(machine, size);

	rule.flags |= UNWIND_LOSES_EXTRA;
	if (size > 0 && machine == EM_AARCH64) {
		rule.flags = UNWIND_LOSES_EXTRA;
		rule.ra_offset = -size;
		rule.fp_offset = -size - 8;
	} else if (size > 0) {
		rule.fp_offset = -16;
	}
	return rule;
}

static bool move_to(struct go_rules *rules, uint64_t address)
{
	if (address < rules->function.code.end)
		return true;
	rules->index = go_table_find(&rules->table, address);
	if (!go_table_function(&rules->table, rules->index, &rules->function) ||
	    address >= rules->function.code.end) {
		rules->is_damaged = rules->index < rules->table.n_functions;
		rules->is_go = false;
		return false;
	}
	rules->frame_sizes =
		go_values_of(&rules->table, &rules->function, rules->function.frame_sizes);
	return true;
}

/* A caller is looked up one byte before its return address, which for sigreturn is in here. */
static struct unwind_rule rule_of_padding(const struct go_rules *rules)
{
	struct go_function next;

	if (go_table_function(&rules->table, rules->index + 1, &next) && is_sigreturn(&next))
		return rule_of_sigreturn(rules->machine);
	return rule_of_frame(rules->machine, 0);
}

bool go_rules_find(struct go_rules *rules, struct rule_span *span)
{
	const struct go_function *function = &rules->function;
	struct go_values *sizes = &rules->frame_sizes;

	if (!rules->is_go || !move_to(rules, span->start))
		return false;
	rule_span_end_at(span, function->code.start);
	rule_span_end_at(span, function->code.end);
	/* Go's own linker lists the C functions of a program too, without frame sizes. */
	if (span->start < function->code.start || function->frame_sizes == 0)
		return false;

	if (!go_values_seek(sizes, span->start)) {
		span->rule = rule_of_padding(rules);
		return true;
	}
	rule_span_end_at(span, sizes->end);
	if (is_sigreturn(function))
		span->rule = rule_of_sigreturn(rules->machine);
	else if (is_entry(function))
		span->rule = (struct unwind_rule){ .kind = UNWIND_ENTRY };
	else if (function->flags & GO_FLAG_WRITES_SP)
		span->rule = (struct unwind_rule){ .kind = UNWIND_STACK_SWITCH };
	else if (sizes->value >= 0 && sizes->value < FRAME_SIZE_MAX)
		span->rule = rule_of_frame(rules->machine, sizes->value);
	else
		span->rule = (struct unwind_rule){};
	return true;
}
