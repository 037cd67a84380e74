#include "cli/diff/report-tables.h"

#include "cli/common/member.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static double number_or_0(const json_t *object, const char *key)
{
	return MAX(json_number_value(json_object_get(object, key)), 0);
}

static struct period_sums sums_of(const json_t *row)
{
	const double events = number_or_0(row, "events");
	const double effective = number_or_0(row, "effectiveSamples");
	const double samples = effective > 0 ? effective : number_or_0(row, "samples");

	return (struct period_sums){ events, events * events / MAX(samples, 1),
		                     number_or_0(row, "samples") };
}

/* All the samples of a report. Those of functions that it left out have the others' periods. */
static struct period_sums whole_of(const json_t *report)
{
	const double events = number_or_0(report, "events");
	struct period_sums listed = {};

	MEMBER_FOREACH(row, report, "symbols")
		period_sums_add(&listed, sums_of(row));
	if (listed.events == 0)
		return (struct period_sums){};
	return (struct period_sums){ events, listed.squares * events / listed.events,
		                     listed.samples * events / listed.events };
}

/* For rows that do not say how their periods vary: the longest that any function's typically is. */
static double longest_period(const json_t *report)
{
	double longest = 0;

	MEMBER_FOREACH(row, report, "symbols")
		if (sums_of(row).events > 0)
			longest = MAX(longest, sums_of(row).squares / sums_of(row).events);
	return longest;
}

/* The most events that a row can have had, if the report left it out of this table. */
static double largest_omitted(const json_t *report, const char *table, const char *events_key)
{
	const json_t *last = member_item(report, table, member_size(report, table) - 1);

	MEMBER_FOREACH(omitted, report, "omitted")
		if (member_is(omitted, "table", table))
			return number_or_0(last, events_key);
	return 0;
}

/* The build-ids of the files that have stripped functions. */
static void list_builds(const json_t *report, struct text_list *ret, bool *failed)
{
	MEMBER_FOREACH(row, report, "symbols")
		if (*member_string(row, "buildId") != '\0')
			*failed |= text_list_add_once(ret, "%s", member_string(row, "buildId")) < 0;
}

/*
 * A stripped function is known by where it starts, which says nothing in another build. So unless
 * the other side has the same build, it is added up with the rest of its file.
 */
static void add_function(struct tally *tally, enum diff_side side, const json_t *row,
                         const struct text_list *other_builds, struct period_sums sums)
{
	const char *symbol = member_string(row, "symbol");
	const char *file = member_string(row, "file");
	char name[NAME_MAX + 32];

	if (*symbol == '\0' && *member_string(row, "start") != '\0' &&
	    text_list_contains(other_builds, member_string(row, "buildId"))) {
		snprintf(name, sizeof(name), "[%s+%s]", basename(file),
		         member_string(row, "start"));
		symbol = name;
	}
	tally_add_function(tally, side, symbol, file, sums);
}

static void read_symbols(struct tally *tally, enum diff_side side, const json_t *report,
                         const json_t *other)
{
	_cleanup_(text_list_deinit) struct text_list builds = {};

	list_builds(other, &builds, &tally->failed);
	tally->wholes[side] = whole_of(report);
	tally->unlisted[side] = largest_omitted(report, "symbols", "events");
	MEMBER_FOREACH(row, report, "symbols")
		add_function(tally, side, row, &builds, sums_of(row));
}

static double share_of_whole_stacks(const json_t *report)
{
	return number_or_0(json_object_get(report, "unwinding"), "wholeShare");
}

static void read_totals(struct tally *tally, enum diff_side side, const json_t *report,
                        const json_t *other)
{
	const double period = longest_period(report);
	/* A stack that is cut is missing from the totals of its outer functions. */
	const double more_cut =
		MAX(share_of_whole_stacks(other) - share_of_whole_stacks(report), 0);

	tally->wholes[side] = whole_of(report);
	tally->unlisted[side] = largest_omitted(report, "totals", "totalEvents") +
	                        more_cut * tally->wholes[side].events;
	MEMBER_FOREACH(row, report, "totals") {
		const double events = number_or_0(row, "totalEvents");

		/* The totals of a file's stripped functions overlap too much to be added up. */
		if (*member_string(row, "symbol") != '\0')
			tally_add_function(
				tally, side, member_string(row, "symbol"),
				member_string(row, "file"),
				(struct period_sums){ events, .squares = events * period });
	}
}

static const char *name_or_unknown(const json_t *row, const char *key)
{
	return *member_string(row, key) != '\0' ? member_string(row, key) : "unknown";
}

static void read_waits(struct tally *tally, enum diff_side side, const json_t *report,
                       const json_t *other)
{
	tally->wholes[side] = whole_of(report);
	MEMBER_FOREACH(row, report, "waits")
		tally_add(tally, side, name_or_unknown(row, "kind"), sums_of(row));
}

static void read_sites(struct tally *tally, enum diff_side side, const json_t *report,
                       const json_t *other)
{
	tally->wholes[side] = whole_of(report);
	tally->unlisted[side] = largest_omitted(report, "sites", "events");
	MEMBER_FOREACH(row, report, "sites")
		tally_add_function(tally, side, member_string(row, "symbol"),
		                   member_string(row, "file"), sums_of(row));
}

/* The report's levels cover every operation, and its other tables only that of its scope. */
static void read_levels(struct tally *tally, enum diff_side side, const json_t *report,
                        const json_t *other)
{
	const char *operation = member_string(json_object_get(report, "scope"), "operation");

	MEMBER_FOREACH(row, report, "levels") {
		if (!member_is(row, "operation", operation))
			continue;
		tally_add(tally, side, name_or_unknown(row, "level"), sums_of(row));
		period_sums_add(&tally->wholes[side], sums_of(row));
	}
}

static void read_latencies(struct tally *tally, enum diff_side side, const json_t *report,
                           const json_t *other)
{
	MEMBER_FOREACH(bucket, json_object_get(report, "latency"), "histogram") {
		char name[64];

		snprintf(name, sizeof(name), "%" PRId64 " to %" PRId64,
		         member_integer(bucket, "from"), member_integer(bucket, "to"));
		tally_add(tally, side, name, sums_of(bucket));
		period_sums_add(&tally->wholes[side], sums_of(bucket));
	}
}

static void read_tlb(struct tally *tally, enum diff_side side, const json_t *report,
                     const json_t *other)
{
	tally->wholes[side] = whole_of(report);
	MEMBER_FOREACH(row, report, "tlb")
		tally_add(tally, side, name_or_unknown(row, "result"), sums_of(row));
}

static void read_contended(struct tally *tally, enum diff_side side, const json_t *report,
                           const json_t *other)
{
	const json_t *contended = json_object_get(report, "contended");

	if (!json_is_object(contended))
		return;
	tally->wholes[side] = whole_of(report);
	tally_add(tally, side, "in another core's cache", sums_of(contended));
}

/* A mapped file is matched as a function without a name is. */
static void read_mappings(struct tally *tally, enum diff_side side, const json_t *report,
                          const json_t *other)
{
	tally->wholes[side] = whole_of(report);
	tally->unlisted[side] = largest_omitted(report, "mappings", "events");
	MEMBER_FOREACH(row, report, "mappings")
		tally_add_function(tally, side, "", name_or_unknown(row, "mapping"), sums_of(row));
}

/*
 * Adds up branches by the function that they leave, as shares of all branch records. The records of
 * one sample are far from independent, as a loop fills them all with one branch. So a whole sample
 * counts as one observation.
 */
static void read_edges(struct tally *tally, enum diff_side side, const json_t *report,
                       const char *table, const char *events_key)
{
	const json_t *all = json_object_get(report, "branches");
	const double events = number_or_0(all, "events");
	const struct period_sums samples = whole_of(report);
	double unlisted = number_or_0(all, events_key);

	if (!json_object_get(all, events_key) || samples.events == 0)
		return;

	const double records_per_sample = events / samples.events;
	const double period = longest_period(report) * records_per_sample;

	tally->wholes[side] = (struct period_sums){
		events, samples.squares * records_per_sample * records_per_sample, samples.samples
	};
	MEMBER_FOREACH(row, report, table) {
		const json_t *from = json_object_get(row, "from");
		const double part = number_or_0(row, events_key);

		tally_add_function(tally, side, member_string(from, "symbol"),
		                   member_string(from, "file"),
		                   (struct period_sums){ part, .squares = part * period });
		unlisted -= part;
	}
	tally->unlisted[side] = MAX(unlisted, 0);
}

static void read_taken(struct tally *tally, enum diff_side side, const json_t *report,
                       const json_t *other)
{
	read_edges(tally, side, report, "edges", "events");
}

static void read_mispredictions(struct tally *tally, enum diff_side side, const json_t *report,
                                const json_t *other)
{
	read_edges(tally, side, report, "mispredictions", "mispredictedEvents");
}

const struct compared_table compared_tables[] = {
	{ SAMPLE_ANY, "symbols", "Functions", "FUNCTION", .is_of_functions = true,
	  .has_rates = true, .read = read_symbols },
	{ SAMPLE_STACKS, "totals", "Functions with all that they call", "FUNCTION",
	  .is_of_functions = true, .rows_overlap = true, .has_rates = true, .read = read_totals },
	{ SAMPLE_OFFCPU, "waits", "Kinds of wait", "WAIT", .has_rates = true, .read = read_waits },
	{ SAMPLE_OFFCPU, "sites", "Where the program waited", "FUNCTION", .is_of_functions = true,
	  .has_rates = true, .read = read_sites },
	{ SAMPLE_OFFCPU, "totals", "Functions with all that they call", "FUNCTION",
	  .is_of_functions = true, .rows_overlap = true, .has_rates = true, .read = read_totals },
	{ SAMPLE_MEMORY, "levels", "Where the data was", "LEVEL", .has_rates = true,
	  .read = read_levels },
	{ SAMPLE_MEMORY, "latency", "Latency", "CYCLES", .read = read_latencies },
	{ SAMPLE_MEMORY, "tlb", "Address translation", "TLB", .read = read_tlb },
	{ SAMPLE_MEMORY, "contended", "Contention", "DATA", .read = read_contended },
	{ SAMPLE_MEMORY, "mappings", "Mappings", "MAPPING", .has_rates = true,
	  .read = read_mappings },
	{ SAMPLE_BRANCHES, "mispredictions", "Mispredictions, as shares of all taken branches",
	  "FUNCTION", .is_of_functions = true, .read = read_mispredictions },
	{ SAMPLE_BRANCHES, "branches", "Taken branches", "FUNCTION", .is_of_functions = true,
	  .read = read_taken },
	{},
};
