/*
 * Holds collecting to CPUBudget=. Over it, the busiest sampler is slowed by a power of two; well
 * under it for a while, the slowest is sped up one step.
 */
#pragma once

#include "daemon/sample/setup/sampler-config.h"
#include "daemon/sample/setup/sampler.h"

enum {
	GOVERNOR_SLOWDOWN_MAX = 1 << 16
};

struct governor {
	/* A share of one CPU. */
	double budget;
	/* What the last window used of one CPU. NAN before the first has ended. */
	double load;

	uint64_t window_start_ns;
	uint64_t cost_ns;
	/* Each sampler's count of records when the window began. */
	uint64_t received[SAMPLER_SLOTS];
	uint32_t calm_windows;
};

/* Begins a window. */
void governor_reset(struct governor *governor, struct sampler *const samplers[static SAMPLER_SLOTS],
                    uint64_t now_ns);

/* Ends a window and begins the next. Returns the sampler whose slowdown it changed, or NULL. */
struct sampler *governor_review(struct governor *governor,
                                struct sampler *const samplers[static SAMPLER_SLOTS],
                                uint64_t now_ns);
