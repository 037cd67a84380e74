#include "daemon/sample/store/gaps.h"

#include "lib/base/array.h"

#include <stdlib.h>

void gaps_deinit(struct gaps *gaps)
{
	free(gaps->items);
	*gaps = (struct gaps){};
}

static void add_counts(struct gap_counts *sum, struct gap_counts counts, uint64_t time_max_ns)
{
	sum->lost += counts.lost;
	sum->throttled += counts.throttled;
	sum->paused_ns += MIN(counts.paused_ns, time_max_ns);
	sum->waited_ns += MIN(counts.waited_ns, time_max_ns);
	sum->multiplexed |= counts.multiplexed;
}

void gaps_add(struct gaps *gaps, uint64_t identity, uint64_t time_ns, struct gap_counts counts)
{
	struct gap *gap = NULL;

	time_ns = MAX(time_ns, gaps->closed_ns + 1);
	for (size_t i = gaps->count; !gap && i-- > 0;)
		if (gaps->items[i].identity == identity)
			gap = &gaps->items[i];

	const bool is_near =
		gap && gap->first_ns > gaps->closed_ns && time_ns < gap->first_ns + gaps->grain_ns;

	/* Without memory for a new gap, the counts go into the latest one, however old it is. */
	if (!is_near && ARRAY_APPEND(gaps->items, gaps->count)) {
		gap = &gaps->items[gaps->count - 1];
		*gap = (struct gap){ .identity = identity, .first_ns = time_ns };
	}
	if (!gap)
		return;
	gap->last_ns = MAX(gap->last_ns, time_ns);
	add_counts(&gap->counts, counts, UINT64_MAX);
}

void gaps_expire(struct gaps *gaps, uint64_t before_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < gaps->count; i++)
		if (gaps->items[i].last_ns >= before_ns)
			gaps->items[kept++] = gaps->items[i];
	gaps->count = kept;
}

struct gap_counts gaps_between(const struct gaps *gaps, uint64_t identity, uint64_t from_ns,
                               uint64_t to_ns)
{
	struct gap_counts sum = {};

	for (size_t i = 0; i < gaps->count; i++) {
		const struct gap *gap = &gaps->items[i];
		const uint64_t later_ns = gap->last_ns - MIN(gap->last_ns, to_ns);
		struct gap_counts counts = gap->counts;

		if (gap->identity != identity || gap->last_ns < from_ns)
			continue;
		if (gap->first_ns > to_ns)
			counts = (struct gap_counts){ .paused_ns = counts.paused_ns,
				                      .waited_ns = counts.waited_ns };
		counts.paused_ns -= MIN(counts.paused_ns, later_ns);
		counts.waited_ns -= MIN(counts.waited_ns, later_ns);
		add_counts(&sum, counts, gap->last_ns - later_ns - from_ns);
	}
	return sum;
}
