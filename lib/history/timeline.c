#include "lib/history/timeline.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <errno.h>
#include <stdlib.h>

#define DAY_NS ((int64_t)(86400 * NS_PER_S))

/* Smaller steps of the wall clock are ignored, until they add up to this. */
#define STEP_MIN_NS ((int64_t)(200 * NS_PER_MS))

void timeline_deinit(struct timeline *timeline)
{
	free(timeline->clocks);
	*timeline = (struct timeline){};
}

const struct timeline_clock *timeline_last(const struct timeline *timeline)
{
	return timeline->count > 0 ? &timeline->clocks[timeline->count - 1] : NULL;
}

static uint64_t shift(uint64_t ns, int64_t offset_ns)
{
	const int64_t sum = (int64_t)MIN(ns, HISTORY_TIME_MAX) + offset_ns;

	return sum < 0 ? 0 : MIN((uint64_t)sum, HISTORY_TIME_MAX);
}

/*
 * Store time starts as the date, and a later boot differs from its date by whole days. The time for
 * which the host was down thus counts for at most a day, so a boot with a wrong date neither goes
 * back in store time, nor makes everything expire.
 */
static int64_t offset_of_new_boot(const struct timeline_clock *last,
                                  const struct timeline_interval *interval)
{
	if (!last)
		return MAX(interval->realtime_offset_ns, 0);

	const int64_t least = (int64_t)last->to_ns + 1 - (int64_t)interval->from_ns;

	return least + ((interval->realtime_offset_ns - least) % DAY_NS + DAY_NS) % DAY_NS;
}

int timeline_add(struct timeline *timeline, const struct timeline_interval *interval)
{
	const struct timeline_clock *last = timeline_last(timeline);
	const bool same_boot = last && text_equal(last->boot_id, interval->boot_id);
	struct timeline_clock clock = same_boot ? *last : (struct timeline_clock){};

	if (!same_boot) {
		clock.boot = last ? last->boot + 1 : 1;
		memcpy(clock.boot_id, interval->boot_id, BOOT_ID_SIZE);
		clock.monotonic_offset_ns = offset_of_new_boot(last, interval);
	}
	clock.from_ns = shift(interval->from_ns, clock.monotonic_offset_ns);
	clock.to_ns = shift(interval->to_ns, clock.monotonic_offset_ns);
	clock.realtime_offset_ns = interval->realtime_offset_ns - clock.monotonic_offset_ns;
	clock.n_extra = interval->extra;

	if (same_boot && (clock.from_ns < last->to_ns ||
	                  (clock.to_ns == last->to_ns && clock.n_extra <= last->n_extra)))
		return -EEXIST;
	if (same_boot && llabs(clock.realtime_offset_ns - last->realtime_offset_ns) < STEP_MIN_NS) {
		timeline->clocks[timeline->count - 1].to_ns = clock.to_ns;
		timeline->clocks[timeline->count - 1].n_extra = clock.n_extra;
		return 0;
	}

	struct timeline_clock *added = ARRAY_APPEND(timeline->clocks, timeline->count);

	if (!added)
		return -ENOMEM;
	*added = clock;
	return 0;
}

/* Whether the clock went back behind the one before it, and was then set forward again. */
static bool was_behind(const struct timeline *timeline, size_t index)
{
	const struct timeline_clock *clock = &timeline->clocks[index];

	return index > 0 && clock[1].boot == clock->boot &&
	       clock[1].date_offset_ns > clock->realtime_offset_ns &&
	       (int64_t)clock->from_ns + clock->realtime_offset_ns <
	               (int64_t)clock[-1].to_ns + clock[-1].realtime_offset_ns;
}

/* The newest clock is taken to be right, and each earlier one must end before the next starts. */
void timeline_place(struct timeline *timeline)
{
	for (size_t i = timeline->count; i-- > 0;) {
		struct timeline_clock *clock = &timeline->clocks[i];

		clock->date_offset_ns = clock->realtime_offset_ns;
		if (i + 1 == timeline->count)
			continue;

		const struct timeline_clock *next = clock + 1;
		const int64_t most =
			next->date_offset_ns + (int64_t)next->from_ns - (int64_t)clock->to_ns;

		if (was_behind(timeline, i))
			clock->date_offset_ns = next->date_offset_ns;
		else if (clock->date_offset_ns > most)
			clock->date_offset_ns =
				next->boot == clock->boot ? next->date_offset_ns : most;
	}
}

static uint64_t start_date(const struct timeline_clock *clock)
{
	return shift(clock->from_ns, clock->date_offset_ns);
}

/* One more than the index of the last clock that starts by then, or else of the first. */
static size_t search(const struct timeline *timeline, uint64_t ns, bool is_date)
{
	size_t low = 1;
	size_t high = timeline->count;

	while (low < high) {
		const size_t middle = (low + high) / 2;
		const struct timeline_clock *clock = &timeline->clocks[middle];

		if ((is_date ? start_date(clock) : clock->from_ns) <= ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The date of ns by the last clock that starts at or before found_ns. */
static uint64_t date_of(const struct timeline *timeline, uint64_t ns, uint64_t found_ns)
{
	if (timeline->count == 0)
		return ns;

	const size_t i = search(timeline, found_ns, false);
	const uint64_t date_ns = shift(ns, timeline->clocks[i - 1].date_offset_ns);

	return i < timeline->count ? MIN(date_ns, start_date(&timeline->clocks[i])) : date_ns;
}

uint64_t timeline_date_of_start(const struct timeline *timeline, uint64_t ns)
{
	return date_of(timeline, ns, ns);
}

uint64_t timeline_date_of_end(const struct timeline *timeline, uint64_t ns)
{
	return date_of(timeline, ns, ns > 0 ? ns - 1 : 0);
}

uint64_t timeline_from_date(const struct timeline *timeline, uint64_t date_ns)
{
	if (timeline->count == 0)
		return MIN(date_ns, HISTORY_TIME_MAX);

	const size_t i = search(timeline, date_ns, true);
	const uint64_t ns = shift(date_ns, -timeline->clocks[i - 1].date_offset_ns);

	return i < timeline->count ? MIN(ns, timeline->clocks[i].from_ns) : ns;
}

uint64_t timeline_from_monotonic(const struct timeline *timeline, uint64_t monotonic_ns)
{
	const struct timeline_clock *last = timeline_last(timeline);

	return shift(monotonic_ns, last ? last->monotonic_offset_ns : 0);
}

uint64_t timeline_to_monotonic(const struct timeline *timeline, uint64_t ns)
{
	const struct timeline_clock *last = timeline_last(timeline);

	return shift(ns, last ? -last->monotonic_offset_ns : 0);
}
