/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters, the registers that control them, and the interrupt that an overflow raises. */
#pragma once

#include "caches.h"
#include "events.h"
#include "msr.h"

/* Counters are numbered as their bits in the global registers, where the fixed ones start at 32. */
enum {
	N_GENERAL_COUNTERS = 8,
	FIRST_FIXED_COUNTER = 32,
	N_FIXED_COUNTERS = 4,
	N_COUNTER_NUMBERS = FIRST_FIXED_COUNTER + N_FIXED_COUNTERS,
};

/* The bits of the global status beside the counters' own. */
#define STATUS_LBR_FROZEN BIT_ULL(58)
#define STATUS_PEBS_THRESHOLD BIT_ULL(62)

struct counter {
	uint64_t value;
	/* For a fixed counter, its field of the control register, in PERFEVTSEL's layout. */
	uint64_t select;
	/* For an EVENT_STEADY: its rate, and the part of an event left over, in the same unit. */
	uint64_t rate, remainder;
};

struct counters {
	struct counter all[N_COUNTER_NUMBERS];
	uint64_t fixed_control, global_control, global_status;
	/* These qualify an event on hardware. Here they are only logged. */
	uint64_t offcore_response[2], frontend;

	/* The counters that are running, as a bit for each. */
	uint64_t running[N_EVENTS][N_MODES];
	/* The instructions that the steady counters have been advanced to. */
	uint64_t advanced_to[N_MODES];
	/* No steady counter overflows before the CPU has retired this many instructions. */
	uint64_t next_overflow;
};

/* Brings the steady counters up to date. An overflow is put down to the instruction at `ip`. */
void counters_advance(struct pmu *pmu, uint64_t ip);

/* Counts one event that is not steady. `access` is NULL unless it is a load or a store. */
void counters_count(struct pmu *pmu, enum event event, uint64_t ip, const struct access *access);

/* Takes in the control registers. Returns whether any counter is set up for loads or stores. */
bool counters_reconfigure(struct pmu *pmu);

bool counters_msr(struct pmu *pmu, struct msr_access *msr);

/* The MSR that RDPMC reads when given that ECX. */
uint32_t counters_rdpmc_msr(const struct pmu *pmu, uint32_t index);

/* The counters that count that event now, in either mode. */
static inline uint64_t counters_running(const struct counters *counters, enum event event)
{
	return counters->running[event][MODE_KERNEL] | counters->running[event][MODE_USER];
}

static inline uint64_t counter_max(const struct model *model)
{
	return MAKE_64BIT_MASK(0, model->width);
}
