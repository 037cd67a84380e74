/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Only a few events mean something. Any other has its own code as its rate, so that a total says
 * which event was programmed. The counter mask, edge and invert bits change nothing, unless the
 * guest has planted a rate for that very select.
 */
#include "qemu/osdep.h"

#include "pmu.h"

enum {
	REFERENCE_CYCLES_PER_INSTRUCTION = 3,
	SLOTS_PER_INSTRUCTION = 4 * CYCLES_PER_INSTRUCTION,
	AMD_CODE_CYCLES = 0x0076,
	/* More instructions than ever retire in one cycle. */
	PRECISE_CYCLES_CMASK = 16,
};

/* Loads and stores are real only under PEBS, because watching them slows the guest. */
static const struct {
	enum vendor vendor;
	uint16_t code;
	enum event event;
} real_events[] = {
	{ VENDOR_INTEL, 0x00c4, EVENT_BRANCHES },      /* BR_INST_RETIRED.ALL_BRANCHES */
	{ VENDOR_INTEL, 0x00c5, EVENT_BRANCH_MISSES }, /* BR_MISP_RETIRED.ALL_BRANCHES */
	{ VENDOR_INTEL, 0x81d0, EVENT_LOADS },         /* MEM_INST_RETIRED.ALL_LOADS */
	{ VENDOR_INTEL, 0x82d0, EVENT_STORES },        /* MEM_INST_RETIRED.ALL_STORES */
	{ VENDOR_INTEL, 0x01cd, EVENT_SLOW_LOADS },    /* MEM_TRANS_RETIRED.LOAD_LATENCY */
	{ VENDOR_INTEL, 0x02cd, EVENT_STORES },        /* MEM_TRANS_RETIRED.STORE_SAMPLE */
	{ VENDOR_INTEL, 0x05d0, EVENT_SLOW_LOADS },    /* Atom's MEM_UOPS_RETIRED.LOAD_LATENCY */
	{ VENDOR_INTEL, 0x06d0, EVENT_STORES },        /* Atom's MEM_UOPS_RETIRED.STORE_LATENCY */
	{ VENDOR_AMD, 0x00c2, EVENT_BRANCHES },        /* ex_ret_brn */
	{ VENDOR_AMD, 0x00c3, EVENT_BRANCH_MISSES },   /* ex_ret_brn_misp */
};

enum event event_of(enum vendor vendor, uint64_t select, bool precise)
{
	for (size_t i = 0; i < ARRAY_SIZE(real_events); i++)
		if (real_events[i].vendor == vendor &&
		    real_events[i].code == (select & SELECT_CODE) &&
		    (precise || !event_is_access(real_events[i].event)))
			return real_events[i].event;
	return EVENT_STEADY;
}

/* Before Ice Lake, cycles have no PEBS. Linux asks for those in which under 16 instructions retire.
 */
static bool is_precise_cycles(uint64_t select)
{
	return (select & SELECT_EVENT) == CODE_INSTRUCTIONS && select & SELECT_INVERT &&
	       extract64(select, SELECT_CMASK_SHIFT, 8) == PRECISE_CYCLES_CMASK;
}

uint64_t event_rate(enum vendor vendor, uint64_t select, bool precise)
{
	const uint64_t code = select & SELECT_CODE;

	if (code == (vendor == VENDOR_AMD ? AMD_CODE_CYCLES : INTEL_CODE_CYCLES) ||
	    (precise && is_precise_cycles(select)))
		return CYCLES_PER_INSTRUCTION * RATE_UNIT;
	if (code == CODE_INSTRUCTIONS)
		return RATE_UNIT;
	if (vendor == VENDOR_INTEL && code == INTEL_CODE_REFERENCE_CYCLES)
		return REFERENCE_CYCLES_PER_INSTRUCTION * RATE_UNIT;
	if (vendor == VENDOR_INTEL && code == INTEL_CODE_SLOTS)
		return SLOTS_PER_INSTRUCTION * RATE_UNIT;
	return code;
}

uint64_t planted_rate(const struct planted *planted, uint64_t select, uint64_t usual)
{
	select &=
		SELECT_CODE | SELECT_EDGE | SELECT_INVERT | MAKE_64BIT_MASK(SELECT_CMASK_SHIFT, 8);
	for (size_t i = 0; i < planted->n_rates; i++)
		if (planted->rates[i].phase == planted->phase && planted->rates[i].select == select)
			return planted->rates[i].rate;
	return usual;
}
