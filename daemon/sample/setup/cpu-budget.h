/*
 * Keeps the CPU time spent on collecting samples within CPUBudget=. The time is measured over
 * windows of a second or more. After a window over the limit, the rate of the busiest sampler is
 * divided by a power of two. After several windows well under the limit, the rate of the most
 * slowed sampler is doubled.
 */
#pragma once

#include "daemon/sample/setup/sampler.h"

struct cpu_budget {
	/* CPUBudget=, as a fraction of one CPU. */
	double limit;
	/* The fraction of one CPU that the last window used. NAN until the first has ended. */
	double load;

	uint64_t window_start_ns;
	/* The CPU time used in this window. The caller adds to it. */
	uint64_t cost_ns;
	/* Each sampler's count of records when the window began. */
	uint64_t received[SAMPLER_SLOTS];
	/* How many windows in a row have been well under the limit. */
	uint32_t low_windows;
};

/* Starts a new window. */
void cpu_budget_reset(struct cpu_budget *budget,
                      struct sampler *const samplers[static SAMPLER_SLOTS], uint64_t now_ns);

/* Ends a window and starts the next. Returns the sampler whose slowdown it has changed, or NULL. */
struct sampler *cpu_budget_review(struct cpu_budget *budget,
                                  struct sampler *const samplers[static SAMPLER_SLOTS],
                                  uint64_t now_ns);
