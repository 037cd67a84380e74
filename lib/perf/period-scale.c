#include "lib/perf/period-scale.h"

#include "lib/base/clock.h"

#include <stdbool.h>
#include <sys/param.h>

/*
 * The kernel rotates events each tick, which is 10 ms at most. A ratio measured over less than a
 * few ticks would fluctuate.
 */
#define STEADY_NS (20 * NS_PER_MS)
/*
 * A rotation takes a millisecond at least. A wait under half of that is the cost of starting an
 * event.
 */
#define ROTATION_MIN_NS (NS_PER_MS / 2)
/* The longest wait for a counter that rotation explains. It allows for 125 groups at 250 Hz. */
#define ROTATION_MAX_NS (500 * NS_PER_MS)

enum {
	/*
	 * A ratio below one part in this many is a residue of earlier multiplexing, and is set to
	 * 0.
	 */
	NEGLIGIBLE_PARTS = 1000
};

void period_scale_update(struct period_scale *scale, uint64_t enabled_ns, uint64_t running_ns,
                         uint64_t now_ns)
{
	const uint64_t enabled = enabled_ns - MIN(enabled_ns, scale->enabled_ns);
	const uint64_t running = MIN(enabled, running_ns - MIN(running_ns, scale->running_ns));
	const uint64_t round_ns = scale->updated_ns > 0 ? now_ns - scale->updated_ns : 0;
	/* The kernel reports a wait when it ends, so it may have begun before the last update. */
	const uint64_t wait = enabled - running;
	const bool is_rotation = wait >= ROTATION_MIN_NS && wait <= round_ns + ROTATION_MAX_NS;
	const uint64_t waited = is_rotation ? wait : 0;
	/*
	 * The kernel also reports running time late if there were no samples. Running time from
	 * before this round is left out.
	 */
	const uint64_t ran = round_ns > 0 ? MIN(running, round_ns + STEADY_NS) : running;

	scale->updated_ns = now_ns;
	/* A wait is accounted together with the run that follows it. */
	if (ran == 0 && waited == enabled)
		return;
	scale->enabled_ns = enabled_ns;
	scale->running_ns = running_ns;
	scale->scaled_ns += waited;
	if (ran == 0)
		return;

	/*
	 * If the event ran for less than STEADY_NS, the remainder is weighted with the previous
	 * ratio.
	 */
	const uint64_t carried = MIN(scale->observed_ns, STEADY_NS - MIN(ran, STEADY_NS));

	scale->wait_ratio =
		((double)waited + (double)carried * scale->wait_ratio) / (double)(ran + carried);
	scale->observed_ns = MIN(ran + carried, STEADY_NS);
	if (scale->wait_ratio * NEGLIGIBLE_PARTS < 1)
		scale->wait_ratio = 0;
}
