/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * AMD's instruction-based sampling of operations. When a count of cycles or operations runs out,
 * the next operation is "tagged", whatever it is, and registers describe it once it has retired.
 */
#pragma once

#include "caches.h"
#include "msr.h"

struct ibs {
	uint64_t control;
	/* The count of instructions at which `control` was written. */
	uint64_t started_at;
	/* The count at which the tagged instruction retires, or UINT64_MAX if none is to come. */
	uint64_t tagged_instruction;
	/* The last sample. */
	uint64_t rip, data2, data3, address;
	/* The APIC's entry for the interrupt. */
	uint32_t lvt;
};

void ibs_init(struct ibs *ibs);
bool ibs_is_enabled(const struct ibs *ibs);

/* For the first branch or access from the tagged instruction on. `access` is NULL for a branch. */
void ibs_sample(struct pmu *pmu, uint64_t ip, const struct access *access);

bool ibs_msr(struct pmu *pmu, struct msr_access *msr);
