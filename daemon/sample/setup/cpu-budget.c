#include "daemon/sample/setup/cpu-budget.h"

enum {
	SLOWDOWN_MAX = 1 << 16,
	LOW_WINDOWS_TO_SPEED_UP = 5,
	/* With fewer samples in a window, the cost is mostly that of the timer, at any rate. */
	SAMPLES_WORTH_SLOWING = 100
};

void cpu_budget_reset(struct cpu_budget *budget,
                      struct sampler *const samplers[static SAMPLER_SLOTS], uint64_t now_ns)
{
	budget->window_start_ns = now_ns;
	budget->cost_ns = 0;
	for (size_t i = 0; i < SAMPLER_SLOTS; i++)
		budget->received[i] = samplers[i] ? samplers[i]->counts.received : 0;
}

static struct sampler *slow_down(const struct cpu_budget *budget, struct sampler *const *samplers)
{
	struct sampler *busiest = NULL;
	uint64_t most = SAMPLES_WORTH_SLOWING;

	for (size_t i = 0; i < SAMPLER_SLOTS; i++) {
		const uint64_t received =
			samplers[i] ? samplers[i]->counts.received - budget->received[i] : 0;

		if (received > most) {
			most = received;
			busiest = samplers[i];
		}
	}

	/* If sideband records are most of the work, fewer samples would not help. */
	if (!busiest || sampler_is_sideband(busiest) || busiest->slowdown == SLOWDOWN_MAX)
		return NULL;

	uint32_t factor = 2;

	while (budget->load / factor > budget->limit && most / factor > SAMPLES_WORTH_SLOWING &&
	       busiest->slowdown * factor < SLOWDOWN_MAX)
		factor *= 2;
	busiest->slowdown *= factor;
	return busiest;
}

static struct sampler *speed_up(struct sampler *const *samplers)
{
	struct sampler *slowest = NULL;

	FOR_EACH_SAMPLER(sampler, samplers)
		if (sampler->slowdown > (slowest ? slowest->slowdown : 1))
			slowest = sampler;
	if (slowest)
		slowest->slowdown /= 2;
	return slowest;
}

struct sampler *cpu_budget_review(struct cpu_budget *budget,
                                  struct sampler *const samplers[static SAMPLER_SLOTS],
                                  uint64_t now_ns)
{
	struct sampler *changed = NULL;

	budget->load = (double)budget->cost_ns / (double)(now_ns - budget->window_start_ns);

	/* The load must stay under the limit at twice the rate, or the rate would oscillate. */
	budget->low_windows = budget->load < budget->limit / 3 ? budget->low_windows + 1 : 0;
	if (budget->load > budget->limit)
		changed = slow_down(budget, samplers);
	else if (budget->low_windows >= LOW_WINDOWS_TO_SPEED_UP)
		changed = speed_up(samplers);
	cpu_budget_reset(budget, samplers, now_ns);
	return changed;
}
