/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Under -icount, time passes only as instructions run, and a PAUSE costs the host as much as a
 * thousand others. Linux waits for timers in loops of them, which would be most of a boot. So a
 * PAUSE takes that much of the guest's time too. The PMU still counts it as one instruction.
 */
#include "qemu/osdep.h"

#include "hooks.h"
#include "sysemu/cpu-timers.h"

enum {
	INSTRUCTIONS_PER_PAUSE = 1000
};

void pmu_charge_pause(CPUX86State *env)
{
	uint16_t *budget = &env_neg(env)->icount_decr.u16.low;

	if (icount_enabled())
		*budget -= MIN(*budget, INSTRUCTIONS_PER_PAUSE);
}
