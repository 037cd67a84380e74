#include "perf/period-scale.h"

#include "base/clock.h"

#include <sys/param.h>

/* A turn lasts a tick, 10 ms at most. A ratio over less than a few would swing with their edges. */
#define STEADY_NS (20 * NS_PER_MS)
/* The longest wait for a turn. It allows for 125 groups in the queue at 250 Hz. */
#define TURN_WAIT_MAX_NS (500 * NS_PER_MS)

enum {
	/* The moments that it takes to start and stop an event are not multiplexing. */
	NEGLIGIBLE_PARTS = 1000
};

void period_scale_update(struct period_scale *scale, uint64_t enabled_ns, uint64_t running_ns,
                         uint64_t now_ns)
{
	const uint64_t enabled = enabled_ns - MIN(enabled_ns, scale->enabled_ns);
	const uint64_t running = MIN(enabled, running_ns - MIN(running_ns, scale->running_ns));
	const uint64_t round_ns = scale->updated_ns > 0 ? now_ns - scale->updated_ns : 0;
	/* The kernel tells of a wait when it ends, so it may have begun before the last update. */
	const uint64_t waited =
		enabled - running <= round_ns + TURN_WAIT_MAX_NS ? enabled - running : 0;
	/* Nor does it tell of a long turn without samples, which has no bearing on this round. */
	const uint64_t ran = round_ns > 0 ? MIN(running, round_ns + STEADY_NS) : running;

	scale->updated_ns = now_ns;
	/* A wait belongs with the turn that follows it. */
	if (ran == 0 && waited == enabled)
		return;
	scale->enabled_ns = enabled_ns;
	scale->running_ns = running_ns;
	scale->scaled_ns += waited;
	if (ran == 0)
		return;

	/* A short round is filled up with time at the previous ratio. */
	const uint64_t carried = MIN(scale->observed_ns, STEADY_NS - MIN(ran, STEADY_NS));

	scale->wait_ratio =
		((double)waited + (double)carried * scale->wait_ratio) / (double)(ran + carried);
	scale->observed_ns = MIN(ran + carried, STEADY_NS);
	if (scale->wait_ratio * NEGLIGIBLE_PARTS < 1)
		scale->wait_ratio = 0;
}
