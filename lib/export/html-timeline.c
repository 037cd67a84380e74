#include "lib/export/html-timeline.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"

enum {
	SLICES_MAX = 400,
	/* Slices are merged until they have so many samples on average, or are this few. */
	SLICE_SAMPLES_MIN = 20,
	SLICES_MIN = 40,
	/* Beyond one for each stack. */
	SUMS_MAX = 150000
};

/* The samples of one stack, or of one frame of the page, in one slice. */
struct slice_sum {
	struct hash_key key;
	uint64_t samples;
	uint64_t events;
	/* The bounds of the kept windows among them, or 0. */
	struct time_span kept;
	/* Some were not kept, so they may be from anywhere in the slice. */
	bool has_raw;
};

void html_timeline_deinit(struct html_timeline *timeline)
{
	stack_profile_deinit(&timeline->stacks);
	hashmap_deinit(&timeline->sums);
}

static void span_include(struct time_span *span, struct time_span other)
{
	if (other.to_ns == 0)
		return;
	span->from_ns = span->to_ns == 0 ? other.from_ns : MIN(span->from_ns, other.from_ns);
	span->to_ns = MAX(span->to_ns, other.to_ns);
}

static int add_sum(struct hashmap *sums, uint64_t slice, uint64_t index,
                   const struct slice_sum *other)
{
	struct slice_sum *sum = hashmap_ensure(sums, slice, index);

	if (!sum)
		return -ENOMEM;
	sum->samples += other->samples;
	sum->events += other->events;
	sum->has_raw |= other->has_raw;
	span_include(&sum->kept, other->kept);
	return 0;
}

/* Each length is a multiple of the one before, and a round time. */
static uint64_t next_length_ns(uint64_t slice_ns)
{
	static const uint64_t lengths_ms[] = { 5,     10,    50,    100,    500,    1000,   5000,
		                               10000, 30000, 60000, 300000, 600000, 1800000 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths_ms); i++)
		if (lengths_ms[i] * NS_PER_MS > slice_ns)
			return lengths_ms[i] * NS_PER_MS;
	return 2 * slice_ns;
}

static int lengthen_slices(struct html_timeline *timeline)
{
	_cleanup_(hashmap_deinit) struct hashmap shorter = timeline->sums;
	const uint64_t factor = next_length_ns(timeline->slice_ns) / timeline->slice_ns;

	timeline->sums = (struct hashmap)HASHMAP_OF(struct slice_sum);
	timeline->slice_ns *= factor;
	timeline->first_slice /= factor;
	timeline->last_slice /= factor;
	for (size_t i = 0; i < shorter.count; i++) {
		const struct slice_sum *sum = hashmap_at(&shorter, i);

		if (add_sum(&timeline->sums, sum->key.a / factor, sum->key.b, sum) < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool is_too_fine(const struct html_timeline *timeline)
{
	const uint64_t n_slices = timeline->last_slice - timeline->first_slice + 1;

	return n_slices > SLICES_MAX ||
	       (n_slices > 2 && timeline->sums.count > timeline->stacks.sums.count + SUMS_MAX);
}

static int on_record(struct stack_profile *stacks, const struct record *record, uint32_t labels)
{
	struct html_timeline *timeline = (struct html_timeline *)stacks;

	if (record->type != PERF_RECORD_SAMPLE)
		return 0;
	/* perf gives off-CPU samples times near the maximum. */
	timeline->is_timeless |= record->time_ns == 0 || record->time_ns > INT64_MAX / 2;
	if (timeline->is_timeless)
		return 0;

	const uint64_t slice = (record->time_ns + timeline->offset_ns) / timeline->slice_ns;
	const uint64_t half_ns = record->sample.kept ? record->sample.kept->window_ns / 2 : 0;
	struct slice_sum sum = { .samples = record->sample.count,
		                 .events = record->sample.period,
		                 .has_raw = half_ns == 0 };

	if (half_ns > 0)
		sum.kept = (struct time_span){ record->time_ns - MIN(half_ns, record->time_ns),
			                       record->time_ns + half_ns };
	timeline->first_slice =
		timeline->sums.count > 0 ? MIN(timeline->first_slice, slice) : slice;
	timeline->last_slice = MAX(timeline->last_slice, slice);

	int r = add_sum(&timeline->sums, slice, stacks->last_sum, &sum);

	while (r == 0 && is_too_fine(timeline))
		r = lengthen_slices(timeline);
	return r;
}

int html_timeline_collect(struct html_timeline *timeline, struct export_input *input,
                          struct pmud_error *error)
{
	timeline->stacks.on_record = on_record;
	timeline->offset_ns = (uint64_t)input->options->realtime_offset_ns;
	timeline->slice_ns = NS_PER_MS;
	timeline->sums = (struct hashmap)HASHMAP_OF(struct slice_sum);

	int r = stack_profile_collect(&timeline->stacks, input, false, error);

	/* A chart of slices with a sample or two each would show only noise. */
	while (r == 0 && timeline->last_slice - timeline->first_slice >=
	                         MAX(input->samples / SLICE_SAMPLES_MIN, SLICES_MIN))
		r = lengthen_slices(timeline) < 0 ? error_oom(error) : 0;
	return r;
}

static int compare_sums(const void *left, const void *right)
{
	const struct hash_key *a = *(const struct hash_key *const *)left;
	const struct hash_key *b = *(const struct hash_key *const *)right;

	return (a->a > b->a) - (a->a < b->a) ?: (a > b) - (a < b);
}

static double milliseconds_into(struct time_span window, uint64_t time_ns)
{
	return (double)(MIN(MAX(time_ns, window.from_ns), window.to_ns) - window.from_ns) / 1e6;
}

static void write_slice(const struct html_timeline *timeline, const struct slice_sum *const *sums,
                        size_t count, struct time_span window, struct buffer *out)
{
	const uint64_t start_ns = sums[0]->key.a * timeline->slice_ns;
	const uint64_t end_ns = start_ns + timeline->slice_ns - timeline->offset_ns;
	struct time_span bounds = {};

	json_begin_object(out, NULL);
	json_begin_array(out, "sums");
	for (size_t i = 0; i < count; i++) {
		json_write_integer(out, NULL, (int64_t)sums[i]->key.b);
		json_write_count(out, NULL, sums[i]->samples);
		json_write_count(out, NULL, sums[i]->events);
		span_include(&bounds, sums[i]->kept);
		if (sums[i]->has_raw)
			span_include(&bounds,
			             (struct time_span){ end_ns - MIN(timeline->slice_ns, end_ns),
			                                 end_ns });
	}
	json_end_array(out);
	json_write_float(out, "from", milliseconds_into(window, bounds.from_ns));
	json_write_float(out, "to", milliseconds_into(window, bounds.to_ns));
	json_end_object(out);
}

int html_timeline_write(const struct html_timeline *timeline, const int64_t *frames,
                        struct time_span window, struct buffer *out)
{
	_cleanup_(hashmap_deinit) struct hashmap by_frame = HASHMAP_OF(struct slice_sum);

	for (size_t i = 0; !timeline->is_timeless && i < timeline->sums.count; i++) {
		const struct slice_sum *sum = hashmap_at(&timeline->sums, i);

		if (add_sum(&by_frame, sum->key.a, (uint64_t)frames[sum->key.b], sum) < 0)
			return -ENOMEM;
	}

	_cleanup_free_ const struct slice_sum **sorted =
		calloc(by_frame.count + 1, sizeof(const struct slice_sum *));

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < by_frame.count; i++)
		sorted[i] = hashmap_at(&by_frame, i);
	qsort(sorted, by_frame.count, sizeof(const struct slice_sum *), compare_sums);
	json_begin_array(out, "slices");
	for (size_t start = 0, end = 0; start < by_frame.count; start = end) {
		while (end < by_frame.count && sorted[end]->key.a == sorted[start]->key.a)
			end++;
		write_slice(timeline, sorted + start, end - start, window, out);
	}
	json_end_array(out);
	return 0;
}
