#include "daemon/sample/setup/cpu-budget.h"

enum {
	CALM_WINDOWS = 5,
	/* Below this many in a window, the cost is that of waking, which no rate changes. */
	SAMPLES_WORTH_SLOWING = 100
};

void governor_reset(struct governor *governor, struct sampler *const samplers[static SAMPLER_SLOTS],
                    uint64_t now_ns)
{
	governor->window_start_ns = now_ns;
	governor->cost_ns = 0;
	for (size_t i = 0; i < SAMPLER_SLOTS; i++)
		governor->received[i] = samplers[i] ? samplers[i]->counts.received : 0;
}

static struct sampler *slow_down(const struct governor *governor, struct sampler *const *samplers)
{
	struct sampler *busiest = NULL;
	uint64_t most = SAMPLES_WORTH_SLOWING;

	for (size_t i = 0; i < SAMPLER_SLOTS; i++) {
		const uint64_t received =
			samplers[i] ? samplers[i]->counts.received - governor->received[i] : 0;

		if (received > most) {
			most = received;
			busiest = samplers[i];
		}
	}

	/* Where the records about processes are most of the work, fewer samples would not help. */
	if (!busiest || busiest->bit == 0 || busiest->slowdown == GOVERNOR_SLOWDOWN_MAX)
		return NULL;

	uint32_t factor = 2;

	while (governor->load / factor > governor->budget &&
	       most / factor > SAMPLES_WORTH_SLOWING &&
	       busiest->slowdown * factor < GOVERNOR_SLOWDOWN_MAX)
		factor *= 2;
	busiest->slowdown *= factor;
	return busiest;
}

static struct sampler *speed_up(struct sampler *const *samplers)
{
	struct sampler *slowest = NULL;

	for (size_t i = 0; i < SAMPLER_SLOTS; i++)
		if (samplers[i] && samplers[i]->slowdown > (slowest ? slowest->slowdown : 1))
			slowest = samplers[i];
	if (slowest)
		slowest->slowdown /= 2;
	return slowest;
}

struct sampler *governor_review(struct governor *governor,
                                struct sampler *const samplers[static SAMPLER_SLOTS],
                                uint64_t now_ns)
{
	struct sampler *changed = NULL;

	governor->load = (double)governor->cost_ns / (double)(now_ns - governor->window_start_ns);

	/* Twice the rate must still leave room, or the rate would swing. */
	governor->calm_windows =
		governor->load < governor->budget / 3 ? governor->calm_windows + 1 : 0;
	if (governor->load > governor->budget)
		changed = slow_down(governor, samplers);
	else if (governor->calm_windows >= CALM_WINDOWS)
		changed = speed_up(samplers);
	governor_reset(governor, samplers, now_ns);
	return changed;
}
