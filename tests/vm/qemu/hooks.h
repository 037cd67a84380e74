/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What QEMU calls before it does the job itself. Each returns whether the model has done the job.
 * The three instructions take their operands from the guest's registers, and leave results there.
 */
#pragma once

#include "cpu.h"

bool pmu_cpuid(CPUX86State *env);
bool pmu_rdmsr(CPUX86State *env);
bool pmu_wrmsr(CPUX86State *env);

/* An access to the current CPU's local APIC. */
bool pmu_apic_read(hwaddr offset, uint32_t *value);
bool pmu_apic_write(hwaddr offset, uint32_t value);

/* Lets time pass at a PAUSE instruction, which QEMU then carries out. */
void pmu_charge_pause(CPUX86State *env);
