/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the model offers a guest beyond what a processor does. Guest programs include this too. */
#pragma once

#include <stdint.h>

/* CPUID leaves, which work in user mode. The first two cover all CPUs. */
enum {
	/*
	 * Takes one entry from the log of control registers written: EAX is the MSR's number, or 0
	 * if the log is empty, and EDX:ECX the value. Every event select has the number of Intel's
	 * first, even on AMD, and so has every OFFCORE_RSP. The log holds each pair once. It leaves
	 * out zeros, and event selects that are not enabled.
	 */
	PMU_LEAF_POP_WRITE = 0x504d5501,
	/* How often the PMU has been reached so far: EAX by RDPMC, EBX by WRMSR, ECX by RDMSR. */
	PMU_LEAF_ACCESS_COUNTS = 0x504d5502,
	/*
	 * These plant a bottleneck on the CPU that runs them. A program gives events other rates
	 * in each of its phases, and says when it enters one. Events that it leaves out keep
	 * theirs.
	 *
	 * In phase EDX, the event whose select is ECX occurs EBX times in 65,536 instructions. The
	 * counter mask and the edge and invert bits are part of the select.
	 */
	PMU_LEAF_PLANT_RATE = 0x504d5503,
	/* Intel's PERF_METRICS reads as EDX:ECX, in every phase. */
	PMU_LEAF_PLANT_METRICS = 0x504d5504,
	/* Enters phase ECX. A CPU starts in phase 0. */
	PMU_LEAF_ENTER_PHASE = 0x504d5505,
	/* Forgets all that was planted. */
	PMU_LEAF_UNPLANT = 0x504d5506,
};

/* Where a load or a store found its cache line. HITM is a line that another core had modified. */
enum data_source {
	SOURCE_L1,
	SOURCE_L2,
	SOURCE_L3,
	SOURCE_HITM,
	SOURCE_DRAM,
	SOURCE_REMOTE_HITM,
	SOURCE_REMOTE_DRAM,
	N_SOURCES,
};

/* The latency of each, in cycles. */
static inline unsigned data_source_latency(enum data_source source)
{
	static const unsigned cycles[N_SOURCES] = {
		[SOURCE_L1] = 5,
		[SOURCE_L2] = 14,
		[SOURCE_L3] = 50,
		[SOURCE_HITM] = 100,
		[SOURCE_DRAM] = 200,
		[SOURCE_REMOTE_HITM] = 400,
		[SOURCE_REMOTE_DRAM] = 300,
	};

	return cycles[source];
}

/*
 * A program chooses the data source by where it maps its memory. Every access to the
 * PMU_CHOSEN_SIZE bytes at PMU_CHOSEN_BASE + source * PMU_CHOSEN_SIZE has that source.
 */
#define PMU_CHOSEN_BASE UINT64_C(0x504d00000000)
#define PMU_CHOSEN_SIZE UINT64_C(0x100000)
