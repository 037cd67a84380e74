#include "lib/report/latency-histogram.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/report/ranking.h"

/* Larger than any real latency, and small enough for a double to hold exactly. */
#define LATENCY_MAX (UINT64_C(1) << 52)

static const struct {
	const char *key;
	uint32_t percent;
} percentiles[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 } };

int latency_histogram_add(struct latency_histogram *histogram, const struct record_sample *sample)
{
	const uint64_t latency = sample->weight;

	if (latency == 0)
		return 0;

	uint32_t *hint = &histogram->hints[latency % ARRAY_SIZE(histogram->hints)];
	struct hist_entry *row =
		hist_ensure(&histogram->values, hint, MIN(latency, LATENCY_MAX), 0);

	if (!row)
		return -ENOMEM;
	hist_stat_add(&row->stat, sample, 0);
	hist_stat_add(&histogram->all, sample, (double)latency);
	return 0;
}

static double lowest_first(const void *row)
{
	return (double)(LATENCY_MAX - ((const struct hash_key *)row)->a);
}

static const struct hist_entry *value_at(const struct ranking *sorted, size_t rank)
{
	return ranking_at(sorted, rank);
}

/* The lowest latency that this percentage of the events did not exceed. */
static uint64_t percentile(const struct ranking *sorted, uint64_t all_events, uint32_t percent)
{
	uint64_t events = 0;
	size_t rank = 0;

	for (; rank + 1 < sorted->count; rank++) {
		events += value_at(sorted, rank)->stat.events;
		if ((double)events * 100 >= (double)all_events * percent)
			break;
	}
	return value_at(sorted, rank)->key.a;
}

/* Buckets by powers of two, from the lowest latency to the highest, including empty ones. */
static void write_buckets(const struct ranking *sorted, struct buffer *out)
{
	uint64_t from = UINT64_C(1) << (63 - __builtin_clzll(value_at(sorted, 0)->key.a));

	json_begin_array(out, "histogram");
	for (size_t rank = 0; rank < sorted->count; from *= 2) {
		struct hist_stat bucket = {};

		for (; rank < sorted->count && value_at(sorted, rank)->key.a < from * 2; rank++)
			hist_stat_merge(&bucket, &value_at(sorted, rank)->stat);
		json_begin_object(out, NULL);
		json_write_count(out, "from", from);
		json_write_count(out, "to", from * 2 - 1);
		hist_stat_write(&bucket, out);
		hist_stat_write_effective(&bucket, out);
		json_end_object(out);
	}
	json_end_array(out);
}

int latency_histogram_write(const struct latency_histogram *histogram, const char *key,
                            struct buffer *out)
{
	_cleanup_(ranking_deinit) struct ranking sorted = {};
	const struct hist_stat *all = &histogram->all;

	if (all->samples == 0) {
		json_write_null(out, key);
		return 0;
	}
	if (ranking_init(&sorted, &histogram->values, lowest_first, histogram->values.count) < 0)
		return -ENOMEM;

	json_begin_object(out, key);
	json_write_count(out, "samples", all->samples);
	json_write_count(out, "events", all->events);
	hist_write_ratio(out, "mean", all->latency_sum, (double)all->timed_events);
	json_write_count(out, "min", value_at(&sorted, 0)->key.a);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_write_count(out, percentiles[i].key,
		                 percentile(&sorted, all->events, percentiles[i].percent));
	json_write_count(out, "max", value_at(&sorted, sorted.count - 1)->key.a);
	write_buckets(&sorted, out);
	json_end_object(out);
	return 0;
}
