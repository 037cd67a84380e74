/*
 * Unwinds the copy of a user stack that a sample carries, for x86-64 and arm64. It keeps nothing,
 * allocates nothing, and trusts neither the copy nor the rules.
 */
#pragma once

#include "lib/sample/record.h"
#include "lib/sample/stack-end.h"
#include "lib/unwind/regs.h"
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
	/* Optional: what the table has for that offset. */
	const struct unwind_rule *rule;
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

/* A part of a thread's stack, and the registers of its innermost frame. */
struct stack_copy {
	/* The address of the first byte. */
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
	/* One word for each bit of the mask, as for sample_regs_user. */
	const record_word *registers;
	uint64_t register_mask;
};

/* The sample_regs_user that serves every rule. 0 for a machine that is not supported. */
uint64_t unwinder_register_mask(uint16_t machine);

/* Fills in the copy of a sample that has 64-bit user registers, and returns where to start. */
struct unwind_regs unwinder_start(const struct unwinder *unwinder, const struct record *record,
                                  struct stack_copy *ret);

/*
 * Appends the frame that regs describe, and its callers, to the *count frames that there are. So it
 * can finish a walk that has begun elsewhere.
 */
enum stack_end unwinder_walk(const struct unwinder *unwinder, struct stack_copy copy,
                             struct unwind_regs regs, uint64_t frames[static UNWINDER_FRAMES_MAX],
                             size_t *count);

/*
 * Writes a sample's new callchain, and returns its length: the kernel's part of the old one,
 * PERF_CONTEXT_USER, the user frames and a stack_end_marker(). The sample needs
 * PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER.
 */
size_t unwinder_unwind(const struct unwinder *unwinder, const struct record *record,
                       uint64_t callchain[static UNWINDER_CALLCHAIN_MAX]);
