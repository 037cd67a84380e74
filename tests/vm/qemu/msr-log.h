/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the driver did to the registers of all CPUs, for a test to ask. See guest-interface.h. */
#pragma once

#include "msr.h"

extern struct msr_log_counts {
	uint32_t rdpmc, wrmsr, rdmsr;
} msr_log_counts;

/* Like msr_plain(), for a register whose writes are logged. */
bool msr_logged(struct msr_access *msr, uint64_t *content);

void msr_log_add(uint32_t number, uint64_t value);

/* Removes the oldest write. Its number is 0 if there is none. */
struct msr_access msr_log_take(void);
