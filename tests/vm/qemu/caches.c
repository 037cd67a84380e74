/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Direct-mapped caches: an L1 and an L2 for each CPU, and one L3 that holds all that they hold.
 * They keep no data. A line in the L3 has a version, unique among all lines, which changes when
 * another CPU starts to write it. That makes the copies in the other CPUs' caches stale.
 *
 * Virtual CPUs take turns on the host for milliseconds, so a line that two of them fight over would
 * seldom change hands. To them no time passes while they wait. So a line also counts as modified
 * elsewhere while another CPU has written it within that CPU's own last few instructions.
 *
 * CPUs share the L3 without a lock. A race can only give one access the wrong source.
 */
#include "qemu/osdep.h"

#include "pmu.h"

#include "exec/cpu_ldst.h"

enum {
	L3_LINES = 8 * 1024 * 1024 / LINE_SIZE,
	RECENT_INSTRUCTIONS = 200,
	/* The low bits of a version are the index of the CPU that made it. */
	VERSION_CPU_BITS = 16,
};

struct write {
	const struct pmu *cpu;
	/* That CPU's count of instructions at the time. */
	uint64_t when;
};

static struct line {
	uintptr_t number;
	uint64_t version;
	/* The CPU that has written it since any other read it, or NULL. */
	const struct pmu *owner;
	/* The last write, and the last one by any other CPU than that. */
	struct write writes[2];
} l3[L3_LINES];

/* Puts the value in a direct-mapped cache's entry, and returns whether it was there already. */
static bool hits(uint64_t *entry, uint64_t value)
{
	const bool hit = *entry == value;

	*entry = value;
	return hit;
}

static uint64_t new_version(struct pmu *pmu)
{
	return ++pmu->caches.versions_made << VERSION_CPU_BITS | env_cpu(pmu->env)->cpu_index;
}

static bool is_modified_elsewhere(const struct pmu *pmu, const struct line *line)
{
	const struct pmu *owner = qatomic_read(&line->owner);
	const struct write *write = &line->writes[line->writes[0].cpu == pmu];
	const struct pmu *writer = qatomic_read(&write->cpu);

	if (owner && owner != pmu)
		return true;
	return writer && writer != pmu &&
	       pmu_instructions(writer) - write->when < RECENT_INSTRUCTIONS;
}

static void note_write(struct pmu *pmu, struct line *line)
{
	if (line->owner != pmu)
		line->version = new_version(pmu);
	line->owner = pmu;
	if (line->writes[0].cpu != pmu)
		line->writes[1] = line->writes[0];
	line->writes[0] = (struct write){ pmu, pmu_instructions(pmu) };
}

static enum data_source access_line(struct pmu *pmu, uintptr_t number, enum access_type type)
{
	struct line *line = &l3[number % L3_LINES];
	uint64_t *in_l1 = &pmu->caches.l1[number % L1_LINES];
	uint64_t *in_l2 = &pmu->caches.l2[number % L2_LINES];
	enum data_source source;

	if (line->number != number) {
		*line = (struct line){ .number = number, .version = new_version(pmu) };
		source = SOURCE_DRAM;
	} else if (is_modified_elsewhere(pmu, line)) {
		line->owner = NULL;
		source = SOURCE_HITM;
	} else if (*in_l1 == line->version) {
		source = SOURCE_L1;
	} else {
		source = *in_l2 == line->version ? SOURCE_L2 : SOURCE_L3;
	}

	if (type != ACCESS_LOAD)
		note_write(pmu, line);
	*in_l1 = *in_l2 = line->version;
	return source;
}

bool caches_serve(struct pmu *pmu, struct access *access)
{
	/* Where QEMU keeps the guest's byte stands in for its physical address. */
	const uintptr_t physical = (uintptr_t)tlb_vaddr_to_host(
		pmu->env, access->address, MMU_DATA_LOAD, cpu_mmu_index(pmu->env, false));
	const uint64_t chosen = (access->address - PMU_CHOSEN_BASE) / PMU_CHOSEN_SIZE;
	const uint64_t page = access->address / TARGET_PAGE_SIZE;

	if (!physical)
		return false;
	access->missed_tlb = !hits(&pmu->caches.tlb[page % TLB_ENTRIES], page);
	access->source =
		chosen < N_SOURCES ? chosen : access_line(pmu, physical / LINE_SIZE, access->type);
	return true;
}
