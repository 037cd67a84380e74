/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Counting and overflows. A steady counter is worked out from the count of instructions when it is
 * read, and at the first branch after it overflows. Any counter can count any event.
 */
#include "qemu/osdep.h"

#include "pmu.h"

#include "hw/i386/apic_internal.h"

/* A limit that keeps the arithmetic on rates within 64 bits. */
#define MAX_EVENTS_AHEAD BIT_ULL(40)

/* Removes the lowest counter from a set, and returns its number. */
static int take_counter(uint64_t *set)
{
	const int number = ctz64(*set);

	*set &= *set - 1;
	return number;
}

/* Linux always has the APIC deliver the performance interrupt as an NMI. */
static void interrupt(struct pmu *pmu, uint64_t status_bit)
{
	const APICCommonState *apic = APIC_COMMON(env_archcpu(pmu->env)->apic_state);
	uint64_t *status = &pmu->counters.global_status;
	/* Intel's handler loops until the status is clear, and would find no cause for another NMI.
	 */
	const bool pending = pmu->model->vendor == VENDOR_INTEL && *status & ~STATUS_LBR_FROZEN;

	*status |= status_bit;
	if (pending)
		return;
	lbr_freeze(pmu);
	if (!(apic->lvt[APIC_LVT_PERFORM] & APIC_LVT_MASKED))
		pmu_raise_nmi(pmu);
}

static void add(struct pmu *pmu, int number, uint64_t events, uint64_t ip,
                const struct access *access)
{
	struct counter *counter = &pmu->counters.all[number];

	counter->value += events;
	if (counter->value <= counter_max(pmu->model))
		return;
	counter->value &= counter_max(pmu->model);

	if (pebs_is_enabled(pmu, number)) {
		if (pebs_write_record(pmu, number, ip, access))
			interrupt(pmu, STATUS_PEBS_THRESHOLD);
		counter->value = pebs_reset_value(pmu, number) & counter_max(pmu->model);
	} else if (counter->select & SELECT_INTERRUPT) {
		interrupt(pmu, BIT_ULL(number));
	}
}

static void find_next_overflow(struct pmu *pmu)
{
	uint64_t soonest = MAX_EVENTS_AHEAD;

	for (uint64_t set = counters_running(&pmu->counters, EVENT_STEADY); set;) {
		const struct counter *counter = &pmu->counters.all[take_counter(&set)];
		const uint64_t events =
			MIN(counter_max(pmu->model) - counter->value, MAX_EVENTS_AHEAD);

		if (counter->rate > 0)
			soonest = MIN(soonest, events * RATE_UNIT / counter->rate + 1);
	}
	pmu->counters.next_overflow = pmu_instructions(pmu) + soonest;
}

void counters_advance(struct pmu *pmu, uint64_t ip)
{
	struct counters *counters = &pmu->counters;

	for (int mode = 0; mode < N_MODES; mode++) {
		const uint64_t retired =
			pmu->env->pmu_instructions[mode] - counters->advanced_to[mode];

		counters->advanced_to[mode] += retired;
		for (uint64_t set = counters->running[EVENT_STEADY][mode]; set && retired > 0;) {
			const int number = take_counter(&set);
			struct counter *counter = &counters->all[number];
			const uint64_t scaled = counter->remainder + retired * counter->rate;

			counter->remainder = scaled % RATE_UNIT;
			add(pmu, number, scaled / RATE_UNIT, ip, NULL);
		}
	}
	find_next_overflow(pmu);
}

void counters_count(struct pmu *pmu, enum event event, uint64_t ip, const struct access *access)
{
	for (uint64_t set = pmu->counters.running[event][pmu_mode(pmu)]; set;)
		add(pmu, take_counter(&set), 1, ip, access);
}

bool counters_reconfigure(struct pmu *pmu)
{
	const struct model *model = pmu->model;
	struct counters *counters = &pmu->counters;
	const uint64_t allowed = model->version >= 2 ? counters->global_control : UINT64_MAX;
	bool any_for_accesses = false;

	memset(counters->running, 0, sizeof(counters->running));
	for (int number = 0; number < N_COUNTER_NUMBERS; number++) {
		struct counter *counter = &counters->all[number];

		if (!(counter->select & SELECT_ENABLE))
			continue;

		const bool precise = pebs_is_enabled(pmu, number);
		const enum event event = event_of(model->vendor, counter->select, precise);

		any_for_accesses |= event_is_access(event);
		counter->rate = planted_rate(&pmu->planted, counter->select,
		                             event_rate(model->vendor, counter->select, precise));
		if (counter->select & SELECT_KERNEL)
			counters->running[event][MODE_KERNEL] |= BIT_ULL(number) & allowed;
		if (counter->select & SELECT_USER)
			counters->running[event][MODE_USER] |= BIT_ULL(number) & allowed;
	}
	find_next_overflow(pmu);
	return any_for_accesses;
}
