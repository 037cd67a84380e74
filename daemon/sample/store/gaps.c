#include "daemon/sample/store/gaps.h"

#include "lib/base/array.h"

#include <stdlib.h>

void gaps_deinit(struct gaps *gaps)
{
	free(gaps->items);
	*gaps = (struct gaps){};
}

void gaps_add(struct gaps *gaps, uint64_t identity, uint64_t time_ns, struct gap_counts counts)
{
	struct gap *latest = NULL;

	for (size_t i = gaps->count; !latest && i-- > 0;)
		if (gaps->items[i].identity == identity)
			latest = &gaps->items[i];

	struct gap *gap = latest && time_ns < latest->first_ns + gaps->grain_ns
	                          ? NULL
	                          : ARRAY_APPEND(gaps->items, gaps->count);

	/* Without memory, too, it goes into the latest. */
	if (gap)
		*gap = (struct gap){ .identity = identity, .first_ns = time_ns };
	else
		gap = latest;
	if (!gap)
		return;

	gap->last_ns = MAX(gap->last_ns, time_ns);
	gap->counts.lost += counts.lost;
	gap->counts.throttled += counts.throttled;
	gap->counts.paused_ns += counts.paused_ns;
	gap->counts.waited_ns += counts.waited_ns;
	gap->counts.multiplexed |= counts.multiplexed;
}

void gaps_expire(struct gaps *gaps, uint64_t before_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < gaps->count; i++)
		if (gaps->items[i].last_ns >= before_ns)
			gaps->items[kept++] = gaps->items[i];
	gaps->count = kept;
}

struct gap_counts gaps_since(const struct gaps *gaps, uint64_t identity, uint64_t from_ns)
{
	struct gap_counts sum = {};

	for (size_t i = 0; i < gaps->count; i++) {
		const struct gap *gap = &gaps->items[i];

		if (gap->identity != identity || gap->last_ns < from_ns)
			continue;
		sum.lost += gap->counts.lost;
		sum.multiplexed |= gap->counts.multiplexed;
		sum.throttled += gap->counts.throttled;
		sum.paused_ns += MIN(gap->counts.paused_ns, gap->last_ns - from_ns);
		sum.waited_ns += MIN(gap->counts.waited_ns, gap->last_ns - from_ns);
	}
	return sum;
}
