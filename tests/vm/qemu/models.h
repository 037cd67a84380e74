/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The processors that are modelled, and how their PMUs differ. */
#pragma once

enum vendor {
	VENDOR_INTEL,
	VENDOR_AMD
};

enum lbr_kind {
	LBR_NONE,
	/* Intel's before Sapphire Rapids: a ring, with a register that points to its newest entry.
	 */
	LBR_RING,
	/* Intel's architectural LBR, and AMD's LbrExtV2. In both, entry 0 is the newest. */
	LBR_ARCH,
	LBR_AMD,
};

struct lbr_layout {
	enum lbr_kind kind;
	unsigned depth;
	/* The MSRs of entry 0; info is 0 if there is none. */
	uint32_t from, to, info;
	/* From one entry's MSR to the next one's. */
	unsigned stride;
};

struct model {
	enum vendor vendor;
	unsigned family, number;
	/* Of Intel's architectural PMU. On AMD, 2 is PerfMonV2, which adds the global registers. */
	unsigned version;
	/* General-purpose counters, fixed counters, and the bits in each. */
	unsigned n_counters, n_fixed, width;
	struct lbr_layout lbr;

	/* Intel: how many architectural events there are, and IA32_PERF_CAPABILITIES. */
	unsigned n_architectural_events;
	uint64_t capabilities;
	/* PEBS gives two latencies, the instruction's and the cache's. */
	bool has_instruction_latency;
	/* The odd CPUs are Atoms. CPUID gives the counters that both kinds of core have. */
	bool hybrid;

	/* AMD: IBS has Zen 4's finer data sources, and can sample L3 misses alone. */
	bool has_zen4_ibs;
};

/* Finds the model for the family and model given to -cpu, or returns NULL. */
const struct model *model_find(uint32_t cpuid_version);
