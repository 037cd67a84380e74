/*
 * How a stack ends: at its thread's entry point, or cut short for some reason.
 *
 * Whoever unwinds a sample appends stack_end_marker() to its callchain, as the last word. The
 * marker lies among perf's PERF_CONTEXT_ values, so it is stored and replayed like any frame. A
 * callchain without one, such as the kernel's own, is judged by its outermost frame when it is
 * read.
 *
 * The values are stored on disk: add new ones at the end. BPF programs include this file too.
 */
#pragma once

#include <linux/types.h>

enum stack_end {
	/* Nothing is known, or the walk goes on. It has no marker. */
	STACK_END_NONE,
	STACK_WHOLE,
	/* The code has neither an unwind rule nor a frame pointer. */
	STACK_CUT_NO_RULE,
	/* The rule is a DWARF expression, or needs a register, that pmud cannot follow. */
	STACK_CUT_UNSUPPORTED_RULE,
	/* These four: the file's table was lacking, and the frame pointer led nowhere. */
	STACK_CUT_TABLE_NOT_LOADED,
	STACK_CUT_TABLE_TOO_LARGE,
	STACK_CUT_TABLE_DAMAGED,
	STACK_CUT_FILE_NOT_FOUND,
	/* The caller's frame is outside the sample's copy of the stack. */
	STACK_CUT_COPY_TOO_SHORT,
	/* The stack's memory could not be read, as when it is swapped out. */
	STACK_CUT_UNREADABLE,
	STACK_CUT_TOO_DEEP,
	/* A return address is not in any executable mapping that is known. */
	STACK_CUT_UNMAPPED,
	/* The sample has no user registers that can be used, as in a 32-bit process. */
	STACK_CUT_NO_REGISTERS,
	/* The kernel's walk of frame pointers ended early. */
	STACK_CUT_NO_FRAME_POINTER,
	/* An LBR call stack had lost its outer calls. */
	STACK_CUT_LBR,
	STACK_END_COUNT
};

/* Between PERF_CONTEXT_MAX, which is -4095, and the lowest value that the kernel uses. */
#define STACK_END_MARKER_BASE ((__u64)-4000)

static inline __u64 stack_end_marker(enum stack_end end)
{
	return STACK_END_MARKER_BASE + end;
}

/* STACK_END_NONE if the word is not a marker. */
static inline enum stack_end stack_end_of_marker(__u64 word)
{
	const __u64 end = word - STACK_END_MARKER_BASE;

	return end < STACK_END_COUNT ? (enum stack_end)end : STACK_END_NONE;
}
