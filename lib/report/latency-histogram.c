#include "lib/report/latency-histogram.h"

#include "lib/base/array.h"
#include "lib/base/json-writer.h"

/* More than any true latency, and little enough for a double to rank exactly. */
#define LATENCY_MAX (UINT64_C(1) << 52)

static const struct {
	const char *key;
	uint32_t percent;
} percentiles[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 } };

void latencies_deinit(struct latencies *latencies)
{
	hashmap_deinit(&latencies->values);
}

int latencies_add(struct latencies *latencies, uint64_t period, uint64_t latency)
{
	if (latency == 0)
		return 0;

	struct share_row *row = hashmap_ensure(&latencies->values, MIN(latency, LATENCY_MAX), 0);

	if (!row)
		return -ENOMEM;
	share_add(&row->share, period, 0);
	share_add(&latencies->all, period, latency);
	return 0;
}

static double lowest_first(const void *row)
{
	return (double)(LATENCY_MAX - ((const struct hash_key *)row)->a);
}

static const struct share_row *value_at(const struct ranking *sorted, size_t place)
{
	return ranking_at(sorted, place);
}

/* The least latency that this share of the events did not exceed. */
static uint64_t percentile(const struct ranking *sorted, uint64_t all_events, uint32_t percent)
{
	uint64_t events = 0;
	size_t place = 0;

	for (; place + 1 < sorted->count; place++) {
		events += value_at(sorted, place)->share.events;
		if ((double)events * 100 >= (double)all_events * percent)
			break;
	}
	return value_at(sorted, place)->key.a;
}

/* Powers of two, from the lowest latency to the highest with no gap. */
static void write_histogram(const struct ranking *sorted, struct buffer *out)
{
	uint64_t from = UINT64_C(1) << (63 - __builtin_clzll(value_at(sorted, 0)->key.a));

	json_begin_array(out, "histogram");
	for (size_t place = 0; place < sorted->count; from *= 2) {
		struct share bucket = {};

		for (; place < sorted->count && value_at(sorted, place)->key.a < from * 2; place++)
			share_merge(&bucket, &value_at(sorted, place)->share);
		json_begin_object(out, NULL);
		json_write_count(out, "from", from);
		json_write_count(out, "to", from * 2 - 1);
		share_write(&bucket, out);
		json_end_object(out);
	}
	json_end_array(out);
}

int latencies_write(const struct latencies *latencies, const char *key, struct buffer *out)
{
	_cleanup_(ranking_deinit) struct ranking sorted = {};
	const struct share *all = &latencies->all;

	if (all->samples == 0) {
		json_write_null(out, key);
		return 0;
	}
	if (ranking_init(&sorted, &latencies->values, lowest_first, latencies->values.count) < 0)
		return -ENOMEM;

	json_begin_object(out, key);
	json_write_count(out, "samples", all->samples);
	json_write_count(out, "events", all->events);
	analysis_write_ratio(out, "mean", all->latency_sum, (double)all->timed_events);
	json_write_count(out, "min", value_at(&sorted, 0)->key.a);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_write_count(out, percentiles[i].key,
		                 percentile(&sorted, all->events, percentiles[i].percent));
	json_write_count(out, "max", value_at(&sorted, sorted.count - 1)->key.a);
	write_histogram(&sorted, out);
	json_end_object(out);
	return 0;
}
