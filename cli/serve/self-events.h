/*
 * pmud_self_events_total, in which each event is counted once, so that its series can be summed by
 * any label. A cgroup has one series for each event, however many profiles count it, and the series
 * leaves out what the counted cgroups below it have, as perf's "self" does.
 *
 * Each scrape adds the increase since the last one. So a series goes on without a step when a
 * reload hands it from one profile to another, and it never falls. Another run of the exporter
 * would arrive at other values, and therefore has other series: they carry its start as a label.
 */
#pragma once

#include "cli/serve/counter-metrics.h"
#include "lib/base/hashmap.h"

/* What one scrape leaves for the next. It has only the series of that scrape's layout. */
struct self_generation {
	/* A reference, or NULL before the first scrape. */
	struct series_layout *layout;
	/* Of struct self_total, with a cgroup before those below it. */
	struct hashmap totals;
	/* Of struct self_source. */
	struct hashmap sources;
};

struct self_events {
	struct self_generation current;
	/* CLOCK_REALTIME: when the daemon took the readings that were last added. */
	uint64_t read_ns;
	char start_label[48];
};

void self_events_init(struct self_events *events);
void self_events_deinit(struct self_events *events);

/*
 * Adds a scrape's readings, which must be summed over CPUs, after compact_answer_finish(). Fails
 * only with -ENOMEM, and then changes nothing.
 */
int self_events_update(struct self_events *events, const struct counter_metrics *metrics);

void self_events_write(struct exposition *out, const struct self_events *events);
