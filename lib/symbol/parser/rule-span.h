/*
 * What the sources of unwind rules share. Each has a function that is asked about rising addresses.
 * It returns whether it has a rule for span->start, and lowers span->end to where its answer
 * changes.
 */
#pragma once

#include "lib/unwind/table-format.h"

#include <elf.h>
#include <stdint.h>
#include <sys/param.h>

struct rule_span {
	uint64_t start;
	uint64_t end;
	struct unwind_rule rule;
};

static inline void rule_span_end_at(struct rule_span *span, uint64_t address)
{
	if (address > span->start)
		span->end = MIN(span->end, address);
}

/* For code that has saved no register, and has pushed that many bytes since it was called. */
static inline struct unwind_rule rule_of_leaf(uint16_t machine, int32_t pushed)
{
	if (machine == EM_AARCH64)
		return (struct unwind_rule){ UNWIND_CFA, UNWIND_SP,
			                     UNWIND_RA_IN_REGISTER | UNWIND_LOSES_EXTRA,
			                     .cfa_offset = pushed, .ra_offset = UNWIND_EXTRA };
	return (struct unwind_rule){ UNWIND_CFA, UNWIND_SP, .cfa_offset = pushed + 8,
		                     .ra_offset = -8 };
}

/* For the code that a signal handler returns to. The offsets are in the kernel's rt_sigframe. */
static inline struct unwind_rule rule_of_sigreturn(uint16_t machine)
{
	if (machine == EM_AARCH64)
		return (struct unwind_rule){ UNWIND_SIGNAL, .fp_offset = 544, .extra_offset = 552,
			                     .cfa_offset = 560, .ra_offset = 568 };
	return (struct unwind_rule){ UNWIND_SIGNAL, .fp_offset = 120, .extra_offset = 128,
		                     .cfa_offset = 160, .ra_offset = 168 };
}

/* For x86-64's PLT. Each stub of 16 bytes has pushed a word from that offset on. */
static inline void rule_span_of_plt(struct rule_span *span, uint64_t pushed_from)
{
	const uint64_t stub = span->start - span->start % 16;

	span->rule = rule_of_leaf(EM_X86_64, span->start - stub >= pushed_from ? 8 : 0);
	rule_span_end_at(span, stub + pushed_from);
	rule_span_end_at(span, stub + 16);
}
