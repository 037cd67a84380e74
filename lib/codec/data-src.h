/*
 * The layout of perf's data_src word, and its classification into one memory access, whether it
 * uses the old level bits or the new level number.
 */
#pragma once

#include "lib/codec/register.h"

#include <pmud/data-src.h>

/* Indexed by enum pmud_data_src_field. */
extern const struct register_layout data_src_layout;

enum memory_operation {
	MEMORY_OPERATION_UNKNOWN,
	MEMORY_LOAD,
	MEMORY_STORE,
	MEMORY_PREFETCH,
	MEMORY_EXECUTE,
	MEMORY_OPERATION_COUNT
};

/* Nearest first. Unlike perf c2c's buckets these do not overlap: a sample has exactly one. */
enum memory_level {
	MEMORY_L0,
	MEMORY_L1,
	MEMORY_LFB,
	MEMORY_L2,
	MEMORY_L2_MHB,
	MEMORY_L3,
	MEMORY_L4,
	MEMORY_MSC,
	MEMORY_ANY_CACHE,
	MEMORY_REMOTE_CACHE,
	MEMORY_LOCAL_DRAM,
	MEMORY_REMOTE_DRAM,
	MEMORY_PMEM,
	MEMORY_CXL,
	MEMORY_IO,
	MEMORY_UNCACHED,
	/* These say only where the data was not found. */
	MEMORY_L1_MISS,
	MEMORY_L2_MISS,
	MEMORY_L3_MISS,
	MEMORY_LEVEL_UNKNOWN,
	MEMORY_LEVEL_COUNT
};

enum memory_tlb {
	MEMORY_TLB_L1,
	MEMORY_TLB_L2,
	/* A hit in the L1 or the L2 TLB; the word does not say which. */
	MEMORY_TLB_HIT,
	MEMORY_TLB_MISS,
	MEMORY_TLB_UNKNOWN,
	MEMORY_TLB_COUNT
};

struct memory_access {
	enum memory_operation operation;
	enum memory_level level;
	enum memory_tlb tlb;
	/* The line was modified in another core's cache. */
	bool hitm;
	/* The data came from a peer's cache. Arm reports nothing else about sharing. */
	bool peer;
	bool snoop_known;
	bool remote;
	bool locked;
	bool lock_known;
	/*
	 * Only AMD's IBS driver writes such a word. That driver also writes words for which this is
	 * false.
	 */
	bool is_ibs;
};

struct memory_access data_src_classify(uint64_t word);

/* Each is NULL for the unknown one. */
const char *memory_operation_name(enum memory_operation operation);
const char *memory_level_name(enum memory_level level);
const char *memory_tlb_name(enum memory_tlb tlb);
