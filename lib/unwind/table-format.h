/*
 * The unwind table of one ELF file: for each offset in the file, the rule that finds the caller.
 * The symbol parser makes it, and BPF programs and the unwinder read it as it is. It has no
 * pointers, and consists of 32-bit words in the host's byte order:
 *
 *     struct unwind_header
 *     n_pages + 1 words    for each page of the file, the index of its first row; then n_rows
 *     n_rows words         the rows: UNWIND_ROW(offset in the page, index of a rule)
 *     n_rules              struct unwind_rule
 *
 * A page's rows are sorted, and a row holds until the next. So the row for an offset is the last of
 * its page that starts at or before it, or else the row before the page's first. Before row 0, and
 * outside the pages, rule 0 holds, which is all zeros.
 */
#pragma once

#include <linux/types.h>

enum {
	UNWIND_PAGE_BITS = 12,
	UNWIND_PAGE_SIZE = 1 << UNWIND_PAGE_BITS,
	UNWIND_RULE_BITS = 32 - UNWIND_PAGE_BITS,
	/* The parser refuses to make a larger table, in bytes. */
	UNWIND_TABLE_SIZE_MAX = 32 * 1024 * 1024
};

#define UNWIND_ROW(page_offset, rule) ((__u32)(page_offset) << UNWIND_RULE_BITS | (rule))
#define UNWIND_ROW_OFFSET(row) ((row) >> UNWIND_RULE_BITS)
#define UNWIND_ROW_RULE(row) ((row) & ((1U << UNWIND_RULE_BITS) - 1))

struct unwind_header {
	/* EM_X86_64 or EM_AARCH64. */
	__u16 machine;
	/* Some of the file's unwind entries could not be read, and their code has no rule. */
	__u16 is_damaged;
	__u32 first_page;
	__u32 n_pages;
	__u32 n_rows;
	__u32 n_rules;
};

enum unwind_kind {
	/* No rule: the frame pointer is tried. */
	UNWIND_NO_RULE,
	/* The CFA, which is the caller's stack pointer, is cfa_register + cfa_offset. */
	UNWIND_CFA,
	/* The CFA is the word at cfa_register + cfa_offset, plus cfa_addend: a realigned stack. */
	UNWIND_CFA_INDIRECT,
	/* A signal's frame. Each offset is from the stack pointer, to a saved register. */
	UNWIND_SIGNAL,
	/* The code switches stacks, and its frame pointer leads to the other stack. */
	UNWIND_STACK_SWITCH,
	/* An entry point, which has no caller. */
	UNWIND_ENTRY,
	UNWIND_UNSUPPORTED
};

/* Lower numbers are perf's, from asm/perf_regs.h. See unwind_regs.has_lost_others. */
enum unwind_register {
	UNWIND_SP = 64,
	UNWIND_FP,
	/* On x86-64 rbx, which the dynamic loader uses as a frame pointer. On arm64 the link
	 * register. */
	UNWIND_EXTRA
};

enum {
	/* ra_offset is not an offset, but the register that holds the return address. */
	UNWIND_RA_IN_REGISTER = 1 << 0,
	/* The caller's frame pointer is saved where the frame pointer points. */
	UNWIND_FP_AT_FP = 1 << 1,
	UNWIND_LOSES_FP = 1 << 2,
	UNWIND_LOSES_EXTRA = 1 << 3,
	/* As many words as index_register says are added to cfa_register. */
	UNWIND_INDEXED = 1 << 4
};

struct unwind_rule {
	__u8 kind;
	__u8 cfa_register;
	__u8 index_register;
	__u8 flags;
	__s32 cfa_offset;
	/* From the CFA to the saved return address. */
	__s32 ra_offset;
	/* From the CFA to the caller's saved registers. 0 if the register is unchanged. */
	__s32 fp_offset;
	__s16 extra_offset;
	__s16 cfa_addend;
};
