/*
 * Hist entries, as perf calls the rows of a report: each sums the samples that have one key. They
 * are the entries of hashmaps. Every figure but the number of samples is weighted by period.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/base/json-writer.h"
#include "lib/sample/record.h"

struct hist_stat {
	uint64_t samples;
	/* The sum of the periods. */
	uint64_t events;
	/* The sum of their squares, which is the variance that sampling gives to events. */
	double squares;
	/*
	 * Only for the samples that have a latency: the sum of period times latency, and the sum of
	 * their periods.
	 */
	double latency_sum;
	uint64_t timed_events;
};

/* Other types of entry start with the same two members. */
struct hist_entry {
	struct hash_key key;
	struct hist_stat stat;
};

/*
 * hashmap_ensure() for a caller that can guess the entry. *hint is the guess, which may be any
 * number, and gets the entry's index.
 */
static inline void *hist_ensure(struct hashmap *entries, uint32_t *hint, uint64_t a, uint64_t b)
{
	if (*hint < entries->count) {
		struct hash_key *guess = hashmap_at(entries, *hint);

		if (guess->a == a && guess->b == b)
			return guess;
	}

	void *entry = hashmap_ensure(entries, a, b);

	if (entry)
		*hint = hashmap_index(entries, entry);
	return entry;
}

/* One sample by itself, for merging into several sums. A latency of 0 is unknown. */
static inline struct hist_stat hist_stat_of(const struct record_sample *sample, double latency)
{
	struct hist_stat stat = { .samples = sample->count,
		                  .events = sample->period,
		                  .squares = record_squares(sample) };

	if (latency > 0) {
		stat.timed_events = sample->period;
		stat.latency_sum = (double)sample->period * latency;
	}
	return stat;
}

/* A latency of 0 is unknown. */
static inline void hist_stat_add(struct hist_stat *stat, const struct record_sample *sample,
                                 double latency)
{
	stat->samples += sample->count;
	stat->events += sample->period;
	stat->squares += record_squares(sample);
	if (latency > 0) {
		stat->timed_events += sample->period;
		stat->latency_sum += (double)sample->period * latency;
	}
}

/* Adds only to samples and events, for sums of which nothing else is shown. */
static inline void hist_stat_count(struct hist_stat *stat, const struct record_sample *sample)
{
	stat->samples += sample->count;
	stat->events += sample->period;
}

static inline void hist_stat_merge(struct hist_stat *stat, const struct hist_stat *other)
{
	stat->samples += other->samples;
	stat->events += other->events;
	stat->squares += other->squares;
	stat->latency_sum += other->latency_sum;
	stat->timed_events += other->timed_events;
}

/* Leaves the member out if the divisor is 0. */
static inline void hist_write_ratio(struct buffer *out, const char *key, double dividend,
                                    double divisor)
{
	if (divisor > 0)
		json_write_float(out, key, dividend / divisor);
}

static inline void hist_stat_write(const struct hist_stat *stat, struct buffer *out)
{
	json_write_count(out, "samples", stat->samples);
	json_write_count(out, "events", stat->events);
	hist_write_ratio(out, "meanLatency", stat->latency_sum, (double)stat->timed_events);
}

/*
 * Samples with unequal periods say less than their number suggests. Writes how many equal ones
 * would say as much (Kish's effective sample size), if that is clearly fewer.
 */
static inline void hist_stat_write_effective(const struct hist_stat *stat, struct buffer *out)
{
	const double events = (double)stat->events;

	if (events * events < 0.99 * (double)stat->samples * stat->squares)
		json_write_float(out, "effectiveSamples", events * events / stat->squares);
}

/* Writes the sums that include a function's callees, unless there are none. */
static inline void hist_stat_write_total(const struct hist_stat *total, struct buffer *out)
{
	if (total->samples == 0)
		return;
	json_write_count(out, "totalSamples", total->samples);
	json_write_count(out, "totalEvents", total->events);
}

/* A ranking_score for any type of entry: its events. */
static inline double hist_entry_events(const void *entry)
{
	const struct hist_stat *stat = &((const struct hist_entry *)entry)->stat;

	return stat->samples > 0 ? (double)stat->events : -1;
}
