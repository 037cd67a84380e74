#include "lib/codec/data-src.h"

#include "lib/base/array.h"

#include <linux/perf_event.h>

enum {
	/* Two values of mem_lvl_num. */
	NUMBER_L3 = 3,
	NUMBER_UNKNOWN = 15,
	SNOOPX_PEER = 2,
	HOPS_SAME_NODE = 1,
	LVL_REMOTE_RAM = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2,
	LVL_REMOTE_CACHE = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2
};

static const struct register_field fields[] = {
	[PMUD_MEM_OP] = { "mem_op", NULL, 0, 5, 0, "kind of access" },
	[PMUD_MEM_LVL] = { "mem_lvl", NULL, 5, 14, 0, "hit or miss, and the level as bits" },
	[PMUD_MEM_SNOOP] = { "mem_snoop", NULL, 19, 5, 0, "what other caches answered" },
	[PMUD_MEM_LOCK] = { "mem_lock", NULL, 24, 2, 0, "locked instruction" },
	[PMUD_MEM_DTLB] = { "mem_dtlb", "tlb", 26, 7, 0, "address translation" },
	[PMUD_MEM_LVL_NUM] = { "mem_lvl_num", NULL, 33, 4, 0, "the level as a number" },
	[PMUD_MEM_REMOTE] = { "mem_remote", NULL, 37, 1, 0, "the level is not this core's" },
	[PMUD_MEM_SNOOPX] = { "mem_snoopx", NULL, 38, 2, 0, "more snoop answers" },
	[PMUD_MEM_RSVD] = { "mem_rsvd", NULL, 40, 24, 0, "reserved in Linux 4.14" },

	[PMUD_MEM_BLK] = { "mem_blk", NULL, 40, 3, 0, "what blocked the load" },
	[PMUD_MEM_HOPS] = { "mem_hops", NULL, 43, 3, 0, "how far away the data was" },
	[PMUD_MEM_REGION] = { "mem_region", NULL, 46, 5, 0, "which cache or memory region" },
};

static const struct register_names names[ARRAY_SIZE(fields)] = {
	[PMUD_MEM_OP] = { { "n/a", "load", "store", "prefetch", "execute" }, true },
	[PMUD_MEM_LVL] = { { "n/a", "hit", "miss", "L1", "LFB", "L2", "L3", "local RAM",
	                     "remote RAM (1 hop)", "remote RAM (2 hops)", "remote cache (1 hop)",
	                     "remote cache (2 hops)", "I/O", "uncached" },
	                   true },
	[PMUD_MEM_SNOOP] = { { "n/a", "none", "hit", "miss", "HITM" }, true },
	[PMUD_MEM_LOCK] = { { "n/a", "locked" }, true },
	[PMUD_MEM_DTLB] = { { "n/a", "hit", "miss", "L1", "L2", "walker", "fault" }, true },
	[PMUD_MEM_LVL_NUM] = { { NULL, "L1", "L2", "L3", "L4", "L2 MHB", "memory-side cache", "L0",
	                         "uncached", "CXL", "I/O", "any cache", "LFB", "RAM", "PMEM",
	                         "n/a" } },
	[PMUD_MEM_SNOOPX] = { { "forward", "peer" }, true },
	[PMUD_MEM_BLK] = { { "n/a", "data", "address" }, true },
	[PMUD_MEM_HOPS] = { { "n/a", "same node", "same socket", "same board", "other board" } },
	[PMUD_MEM_REGION] = { { "n/a", "reserved", "local shared cache", "local non-shared cache",
	                        "other I/O agent", "other shared cache", "other non-shared cache",
	                        "MMIO", "memory 0", "memory 1", "memory 2", "memory 3", "memory 4",
	                        "memory 5", "memory 6", "memory 7" } },
};

/* Indexed by mem_lvl_num, in which 0 and 15 stand for no level. */
static const enum memory_level levels_by_number[] = {
	MEMORY_LEVEL_UNKNOWN,
	MEMORY_L1,
	MEMORY_L2,
	MEMORY_L3,
	MEMORY_L4,
	MEMORY_L2_MHB,
	MEMORY_MSC,
	MEMORY_L0,
	MEMORY_UNCACHED,
	MEMORY_CXL,
	MEMORY_IO,
	MEMORY_ANY_CACHE,
	MEMORY_LFB,
	MEMORY_LOCAL_DRAM,
	MEMORY_PMEM,
	MEMORY_LEVEL_UNKNOWN,
};

/* The first match is used. AMD before Zen 4 sets both L3 and REM_CCE1 for a cache in the node. */
static const struct {
	uint32_t bits;
	enum memory_level level;
} levels_by_bit[] = {
	{ PERF_MEM_LVL_IO, MEMORY_IO },         { PERF_MEM_LVL_UNC, MEMORY_UNCACHED },
	{ LVL_REMOTE_RAM, MEMORY_REMOTE_DRAM }, { PERF_MEM_LVL_LOC_RAM, MEMORY_LOCAL_DRAM },
	{ PERF_MEM_LVL_L3, MEMORY_L3 },         { LVL_REMOTE_CACHE, MEMORY_REMOTE_CACHE },
	{ PERF_MEM_LVL_L2, MEMORY_L2 },         { PERF_MEM_LVL_LFB, MEMORY_LFB },
	{ PERF_MEM_LVL_L1, MEMORY_L1 },
};

static uint64_t get(uint64_t word, enum pmud_data_src_field field)
{
	return word >> fields[field].shift & ((UINT64_C(1) << fields[field].width) - 1);
}

static enum memory_level reported_level(uint64_t word)
{
	const uint64_t number = get(word, PMUD_MEM_LVL_NUM);
	const uint64_t bits = get(word, PMUD_MEM_LVL);

	/*
	 * From Sandy Bridge to Broadwell, Intel's data source 0x0b is remote RAM, but has the level
	 * number of L3.
	 */
	if (number == NUMBER_L3 && (bits & LVL_REMOTE_RAM))
		return MEMORY_REMOTE_DRAM;
	/*
	 * Linux 6.1 writes this for another cache in a Zen 4's own node. Later kernels give a level
	 * number.
	 */
	if (number == NUMBER_UNKNOWN && bits == (PERF_MEM_LVL_HIT | PERF_MEM_LVL_REM_CCE1))
		return MEMORY_ANY_CACHE;
	if (levels_by_number[number] != MEMORY_LEVEL_UNKNOWN)
		return levels_by_number[number];
	for (size_t i = 0; i < ARRAY_SIZE(levels_by_bit); i++)
		if (bits & levels_by_bit[i].bits)
			return levels_by_bit[i].level;
	return MEMORY_LEVEL_UNKNOWN;
}

static enum memory_level level_missed(enum memory_level level)
{
	switch (level) {
	case MEMORY_L1:
	case MEMORY_LFB:
		return MEMORY_L1_MISS;
	case MEMORY_L2:
		return MEMORY_L2_MISS;
	case MEMORY_L3:
		return MEMORY_L3_MISS;
	default:
		return level;
	}
}

static enum memory_level level_of(uint64_t word)
{
	const uint64_t outcome = get(word, PMUD_MEM_LVL) & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS);
	const enum memory_level level = reported_level(word);

	if (outcome == PERF_MEM_LVL_MISS && level_missed(level) != level)
		return level_missed(level);
	if (!get(word, PMUD_MEM_REMOTE) || get(word, PMUD_MEM_HOPS) == HOPS_SAME_NODE)
		return level;
	if (level == MEMORY_LOCAL_DRAM)
		return MEMORY_REMOTE_DRAM;
	return level <= MEMORY_ANY_CACHE ? MEMORY_REMOTE_CACHE : level;
}

static enum memory_tlb tlb_of(uint64_t bits)
{
	const uint64_t levels = bits & (PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2);

	/* A hit by the page walker, or by the fault handler, is a miss in the TLB. */
	if (!(bits & PERF_MEM_TLB_HIT))
		return bits & (PERF_MEM_TLB_MISS | PERF_MEM_TLB_WK | PERF_MEM_TLB_OS)
		               ? MEMORY_TLB_MISS
		               : MEMORY_TLB_UNKNOWN;
	if (levels == 0 && (bits & (PERF_MEM_TLB_WK | PERF_MEM_TLB_OS)))
		return MEMORY_TLB_MISS;
	if (levels == PERF_MEM_TLB_L1)
		return MEMORY_TLB_L1;
	return levels == PERF_MEM_TLB_L2 ? MEMORY_TLB_L2 : MEMORY_TLB_HIT;
}

static enum memory_operation operation_of(uint64_t bits)
{
	if (bits & PERF_MEM_OP_LOAD)
		return MEMORY_LOAD;
	if (bits & PERF_MEM_OP_STORE)
		return MEMORY_STORE;
	if (bits & PERF_MEM_OP_PFETCH)
		return MEMORY_PREFETCH;
	return bits & PERF_MEM_OP_EXEC ? MEMORY_EXECUTE : MEMORY_OPERATION_UNKNOWN;
}

struct memory_access data_src_classify(uint64_t word)
{
	const enum memory_operation operation = operation_of(get(word, PMUD_MEM_OP));
	const enum memory_level level = level_of(word);
	const enum memory_tlb tlb = tlb_of(get(word, PMUD_MEM_DTLB));
	const uint64_t snoop = get(word, PMUD_MEM_SNOOP) & ~(uint64_t)PERF_MEM_SNOOP_NA;
	const uint64_t lock = get(word, PMUD_MEM_LOCK);

	return (struct memory_access){
		.operation = operation,
		.level = level,
		.tlb = tlb,
		.hitm = snoop & PERF_MEM_SNOOP_HITM,
		.peer = get(word, PMUD_MEM_SNOOPX) & SNOOPX_PEER,
		.snoop_known = snoop != 0 || get(word, PMUD_MEM_SNOOPX) != 0,
		.remote = level == MEMORY_REMOTE_CACHE || level == MEMORY_REMOTE_DRAM,
		.locked = lock & PERF_MEM_LOCK_LOCKED,
		.lock_known = (lock & PERF_MEM_LOCK_LOCKED) ||
		              (lock == 0 && operation != MEMORY_OPERATION_UNKNOWN),
		/* Intel's driver reports both the lock and the TLB, or neither. */
		.is_ibs = lock == PERF_MEM_LOCK_NA && tlb != MEMORY_TLB_UNKNOWN,
	};
}

const char *memory_operation_name(enum memory_operation operation)
{
	return operation == MEMORY_OPERATION_UNKNOWN ? NULL : names[PMUD_MEM_OP].names[operation];
}

const char *memory_level_name(enum memory_level level)
{
	static const char *const level_names[MEMORY_LEVEL_COUNT] = {
		[MEMORY_L0] = "L0",
		[MEMORY_L1] = "L1",
		[MEMORY_LFB] = "LFB",
		[MEMORY_L2] = "L2",
		[MEMORY_L2_MHB] = "L2 MHB",
		[MEMORY_L3] = "L3",
		[MEMORY_L4] = "L4",
		[MEMORY_MSC] = "memory-side cache",
		[MEMORY_ANY_CACHE] = "any cache",
		[MEMORY_REMOTE_CACHE] = "remote cache",
		[MEMORY_LOCAL_DRAM] = "local DRAM",
		[MEMORY_REMOTE_DRAM] = "remote DRAM",
		[MEMORY_PMEM] = "PMEM",
		[MEMORY_CXL] = "CXL",
		[MEMORY_IO] = "I/O",
		[MEMORY_UNCACHED] = "uncached",
		[MEMORY_L1_MISS] = "L1 miss",
		[MEMORY_L2_MISS] = "L2 miss",
		[MEMORY_L3_MISS] = "L3 miss",
	};

	return level_names[level];
}

const char *memory_tlb_name(enum memory_tlb tlb)
{
	static const char *const tlb_names[MEMORY_TLB_COUNT] = {
		[MEMORY_TLB_L1] = "L1 hit",
		[MEMORY_TLB_L2] = "L2 hit",
		[MEMORY_TLB_HIT] = "L1 or L2 hit",
		[MEMORY_TLB_MISS] = "miss",
	};

	return tlb_names[tlb];
}

static const char *or_unknown(const char *name)
{
	return name ? name : "unknown";
}

static void describe(uint64_t word, struct buffer *out)
{
	const struct memory_access access = data_src_classify(word);

	buffer_printf(out, "operation %s, level %s, TLB %s",
	              or_unknown(memory_operation_name(access.operation)),
	              or_unknown(memory_level_name(access.level)),
	              or_unknown(memory_tlb_name(access.tlb)));
	if (access.hitm)
		buffer_puts(out, ", HITM");
	if (access.peer)
		buffer_puts(out, ", from a peer");
	if (access.locked)
		buffer_puts(out, ", locked");
}

const struct register_layout data_src_layout = {
	.name = "data-src",
	.prefix = "mem_",
	.fields = fields,
	.n_fields = ARRAY_SIZE(fields),
	.names = names,
	.describe = describe,
};

int pmud_data_src_get(uint64_t word, enum pmud_data_src_field field, uint64_t *ret)
{
	return register_get(&data_src_layout, field, word, ret);
}

int pmud_data_src_set(uint64_t *word, enum pmud_data_src_field field, uint64_t value)
{
	return register_set(&data_src_layout, field, word, value);
}

uint64_t pmud_data_src_max(enum pmud_data_src_field field)
{
	return register_max(&data_src_layout, field);
}
