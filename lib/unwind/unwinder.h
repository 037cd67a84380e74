/*
 * Unwinds the copy of a user stack that a sample carries, for x86-64 and arm64. It keeps nothing,
 * allocates nothing, and trusts neither the copy nor the rules.
 */
#pragma once

#include "lib/sample/record.h"
#include "lib/sample/stack-end.h"
#include "lib/unwind/table.h"

enum {
	/* A deeper stack is cut. */
	UNWINDER_FRAMES_MAX = 1024,
	/* With the kernel's frames, of which at most as many are kept, and the markers. */
	UNWINDER_CALLCHAIN_MAX = 2 * UNWINDER_FRAMES_MAX + 2
};

/* What is known of the code at an address. */
struct unwind_code {
	/* NULL if there is none, as for JIT code. The frame pointer is then tried. */
	const struct unwind_table *table;
	/* The address as an offset in the table's file. */
	uint64_t offset;
	/* If a table is lacking that should exist, the reason, such as STACK_CUT_TABLE_NOT_LOADED.
	 */
	enum stack_end lack;
};

struct unwinder {
	/* EM_X86_64 or EM_AARCH64. */
	uint16_t machine;
	/* See struct unwind_regs. 0 stands for 48 bits on arm64, and for all bits on x86-64. */
	uint64_t address_mask;
	/* Fills in the zeroed struct. False if the sample's process has no code at the address. */
	bool (*find_code)(void *context, uint64_t address, struct unwind_code *ret);
	void *context;
};

/* The sample_regs_user that serves every rule. 0 for a machine that is not supported. */
uint64_t unwinder_register_mask(uint16_t machine);

/*
 * Writes a sample's new callchain, and returns its length: the kernel's part of the old one,
 * PERF_CONTEXT_USER, the user frames and a stack_end_marker(). The sample needs
 * PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER.
 */
size_t unwinder_unwind(const struct unwinder *unwinder, const struct record *record,
                       uint64_t callchain[static UNWINDER_CALLCHAIN_MAX]);
