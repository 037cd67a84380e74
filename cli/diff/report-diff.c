#include "cli/diff/report-diff.h"

#include "cli/common/member.h"
#include "cli/diff/report-tables.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"

/* The chance of listing any row by mistake. It is divided among all the rows that are tested. */
#define FALSE_ALARM_CHANCE 0.001
/* With millions of samples the least difference is real. These leave out those of no interest. */
#define SHARE_CHANGE_MIN 0.001
#define RATIO_MIN 1.1
/* A gain ranks above a loss of about its size: the one is mostly the cause of the other. */
#define GAIN_WEIGHT 1.1

enum {
	TABLES_MAX = 8
};

struct report_comparison {
	enum sample_kind kind;
	const json_t *reports[N_SIDES];
	/* 0 if rates cannot be compared. */
	double seconds[N_SIDES];
	const struct compared_table *tables[TABLES_MAX];
	struct tally tallies[TABLES_MAX];
	size_t n_tables;
	/* The p-value below which a row is listed. */
	double threshold;
	size_t rows_max;
	struct buffer out;
	/* The items of the array "omitted". */
	struct buffer omitted;
};

struct changed_row {
	const struct tally_row *row;
	double shares[N_SIDES];
	/* Whether its rate rose (1), fell (-1) or cannot be told from what it was (0). */
	int work;
	/* Its share changed only because other rows did. */
	bool is_displaced;
	double size;
};

static void comparison_deinit(struct report_comparison *comparison)
{
	for (size_t i = 0; i < comparison->n_tables; i++)
		tally_deinit(&comparison->tallies[i]);
	buffer_deinit(&comparison->out);
	buffer_deinit(&comparison->omitted);
}

/* The event that a report's tables are of. */
static const json_t *source_of(const json_t *report)
{
	const char *scope = member_string(json_object_get(report, "scope"), "event");

	MEMBER_FOREACH(source, report, "sources")
		if (member_integer(source, "samples") > 0 &&
		    strstr(member_string(source, "event"), scope))
			return source;
	return member_item(report, "sources", 0);
}

static double seconds_of(const json_t *report)
{
	if (json_object_get(report, "durationNs"))
		return member_number(report, "durationNs") / 1e9;
	return (double)(member_integer(report, "toNs") - member_integer(report, "fromNs")) / 1e9;
}

/* Both count nanoseconds, or they differ at most in their modifiers, or one side has no event. */
static bool are_alike(const json_t *a, const json_t *b)
{
	const char *name = member_string(a, "event");
	const char *other = member_string(b, "event");
	const size_t length = strcspn(name, ":");

	return !a || !b || (member_is(a, "unit", "ns") && member_is(b, "unit", "ns")) ||
	       (length == strcspn(other, ":") && strncmp(name, other, length) == 0);
}

static double share_of(const struct sampled_side *side)
{
	return MIN(side->part.events / side->whole.events, 1);
}

static void get_sides(const struct report_comparison *comparison, const struct tally *tally,
                      const struct period_sums parts[N_SIDES], struct sampled_side ret[N_SIDES])
{
	for (size_t i = 0; i < N_SIDES; i++)
		ret[i] = (struct sampled_side){ parts[i], tally->wholes[i], comparison->seconds[i],
			                        comparison->kind == SAMPLE_OFFCPU };
}

/* 1 if the rate rose, -1 if it fell, and 0 if that is not sure or of no interest. */
static int judge_rate(const struct sampled_side sides[N_SIDES], double threshold)
{
	const double before = sides[SIDE_BEFORE].part.events / sides[SIDE_BEFORE].seconds;
	const double after = sides[SIDE_AFTER].part.events / sides[SIDE_AFTER].seconds;

	if (!(significance_of_rates(sides) < threshold))
		return 0;
	return (after > before * RATIO_MIN) - (before > after * RATIO_MIN);
}

static void set_events(struct period_sums *sums, double events)
{
	if (sums->events > 0)
		sums->squares *= events / sums->events;
	sums->events = events;
}

/* Whether the share changed, even if all that is not known of the row speaks against that. */
static bool has_share_changed(const struct report_comparison *comparison, size_t table,
                              const struct tally_row *row)
{
	const struct tally *tally = &comparison->tallies[table];
	struct sampled_side sides[N_SIDES];

	get_sides(comparison, tally, row->sums, sides);

	const size_t high = share_of(&sides[SIDE_AFTER]) > share_of(&sides[SIDE_BEFORE]);
	const size_t low = !high;

	if (comparison->tables[table]->rows_overlap)
		set_events(&sides[high].part, row->largest[high]);
	set_events(&sides[low].part, row->sums[low].events + tally->unlisted[low]);

	const double more = share_of(&sides[high]);
	const double less = share_of(&sides[low]);

	return more - less >= SHARE_CHANGE_MIN &&
	       more * (1 - less) >= RATIO_MIN * less * (1 - more) &&
	       significance_of_shares(sides) < comparison->threshold;
}

static int compare_rows(const void *left, const void *right)
{
	const struct changed_row *a = left;
	const struct changed_row *b = right;

	if (a->is_displaced != b->is_displaced)
		return a->is_displaced - b->is_displaced;
	if (a->size != b->size)
		return a->size > b->size ? -1 : 1;
	return (a->row > b->row) - (a->row < b->row);
}

static void write_work(const struct report_comparison *comparison, int work, struct buffer *out)
{
	static const char *const words[] = { "less", "same", "more" };

	json_write_string(out, "work", comparison->seconds[0] > 0 ? words[work + 1] : NULL);
}

static void write_row(struct report_comparison *comparison, const struct compared_table *table,
                      const struct changed_row *changed)
{
	static const char *const rate_keys[N_SIDES] = { "beforeRate", "afterRate" };
	const struct tally_row *row = changed->row;
	struct buffer *out = &comparison->out;

	json_begin_object(out, NULL);
	if (table->is_of_functions) {
		json_write_string(out, "symbol", row->name);
		json_write_string(out, "file", row->file);
	} else {
		json_write_string(out, "name", row->name ?: row->file);
	}
	for (size_t i = 0; i < N_SIDES; i++)
		json_write_float(out, diff_side_names[i], changed->shares[i]);
	for (size_t i = 0; table->has_rates && i < N_SIDES; i++)
		json_write_float(out, rate_keys[i], row->sums[i].events / comparison->seconds[i]);
	if (table->has_rates)
		write_work(comparison, changed->work, out);
	json_end_object(out);
}

static void write_rows(struct report_comparison *comparison, const struct compared_table *table,
                       const char *key, struct changed_row *rows, size_t count)
{
	const size_t shown = comparison->rows_max > 0 ? MIN(count, comparison->rows_max) : count;

	qsort(rows, count, sizeof(*rows), compare_rows);
	json_begin_array(&comparison->out, key);
	for (size_t i = 0; i < shown; i++)
		write_row(comparison, table, &rows[i]);
	json_end_array(&comparison->out);
	if (shown == count)
		return;
	json_begin_object(&comparison->omitted, NULL);
	json_write_string(&comparison->omitted, "table", key);
	json_write_count(&comparison->omitted, "rows", count - shown);
	json_end_object(&comparison->omitted);
}

static struct changed_row describe_row(const struct report_comparison *comparison,
                                       const struct tally *tally, const struct tally_row *row,
                                       double threshold)
{
	struct changed_row changed = { .row = row };
	struct sampled_side sides[N_SIDES];

	get_sides(comparison, tally, row->sums, sides);
	for (size_t i = 0; i < N_SIDES; i++)
		changed.shares[i] = sides[i].whole.events > 0 ? share_of(&sides[i]) : (double)NAN;
	changed.work = judge_rate(sides, threshold);
	return changed;
}

/* Writes the rows of a table whose shares changed. */
static void write_shares(struct report_comparison *comparison, size_t index)
{
	const struct compared_table *table = comparison->tables[index];
	const struct tally *tally = &comparison->tallies[index];
	_cleanup_free_ struct changed_row *rows = calloc(tally->rows.count + 1, sizeof(*rows));
	size_t count = 0;

	for (size_t i = 0; rows && i < tally->rows.count; i++) {
		const struct tally_row *row = hashmap_at(&tally->rows, i);

		if (row->is_merged || !has_share_changed(comparison, index, row))
			continue;

		struct changed_row changed =
			describe_row(comparison, tally, row, FALSE_ALARM_CHANCE);
		const double gain = changed.shares[SIDE_AFTER] - changed.shares[SIDE_BEFORE];

		changed.size = gain > 0 ? gain * GAIN_WEIGHT : -gain;
		changed.is_displaced = table->has_rates && changed.work * gain <= 0;
		rows[count++] = changed;
	}
	if (rows)
		write_rows(comparison, table, table->key, rows, count);
	comparison->out.failed |= !rows || tally->failed;
}

/* Writes the functions whose shares did not change, but whose rates moved as that of all did. */
static void write_rates(struct report_comparison *comparison, int work)
{
	const struct tally *tally = &comparison->tallies[0];
	_cleanup_free_ struct changed_row *rows = calloc(tally->rows.count + 1, sizeof(*rows));
	size_t count = 0;

	for (size_t i = 0; rows && work != 0 && i < tally->rows.count; i++) {
		const struct tally_row *row = hashmap_at(&tally->rows, i);
		struct changed_row changed =
			describe_row(comparison, tally, row, comparison->threshold);

		changed.size = row->sums[work > 0 ? SIDE_AFTER : SIDE_BEFORE].events;
		if (!row->is_merged && changed.work == work &&
		    !has_share_changed(comparison, 0, row))
			rows[count++] = changed;
	}
	if (rows)
		write_rows(comparison, comparison->tables[0], "rates", rows, count);
	comparison->out.failed |= !rows;
}

static void copy_member(struct buffer *out, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	if (json_is_string(value))
		json_write_string(out, key, json_string_value(value));
	else if (json_is_integer(value))
		json_write_integer(out, key, json_integer_value(value));
}

static void write_side(struct report_comparison *comparison, enum diff_side side)
{
	static const char *const keys[] = { "name", "fromNs", "toNs", "samples", "events" };
	const json_t *report = comparison->reports[side];
	const double seconds = seconds_of(report);
	struct buffer *out = &comparison->out;

	json_begin_object(out, diff_side_names[side]);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		copy_member(out, report, keys[i]);
	copy_member(out, source_of(report), "event");
	copy_member(out, source_of(report), "unit");
	if (seconds > 0) {
		json_write_count(out, "durationNs", (uint64_t)(seconds * 1e9));
		json_write_float(out, "rate", member_number(report, "events") / seconds);
	}
	if (json_is_object(json_object_get(report, "latency")))
		json_write_float(out, "meanLatency",
		                 member_number(json_object_get(report, "latency"), "mean"));
	json_end_object(out);
}

/* The least share that a function must have afterwards to be listed, if it had none before. */
static double find_detectable(const struct report_comparison *comparison)
{
	const struct period_sums none[N_SIDES] = {};
	struct sampled_side sides[N_SIDES];
	double low = 0;
	double high = 2;

	get_sides(comparison, &comparison->tallies[0], none, sides);
	while (high - low > SHARE_CHANGE_MIN / 10) {
		const double share = (low + high) / 2;

		sides[SIDE_AFTER].part.events = share * sides[SIDE_AFTER].whole.events;
		if (significance_of_shares(sides) < comparison->threshold)
			high = share;
		else
			low = share;
	}
	return high <= 1 ? MAX(high, SHARE_CHANGE_MIN) : (double)NAN;
}

static bool has_note(const json_t *report, const json_t *wanted)
{
	MEMBER_FOREACH(note, report, "notes")
		if (json_equal(note, wanted))
			return true;
	return false;
}

static void write_notes(struct report_comparison *comparison, bool events_are_alike)
{
	static const char *const prefixes[N_SIDES] = { "Before: ", "After: " };
	_cleanup_(text_list_deinit) struct text_list notes = {};
	int r = 0;

	if (!events_are_alike)
		r = text_list_add(&notes,
		                  "The two sides sampled different events, whose shares may "
		                  "differ for that reason alone; --event chooses one.");
	for (size_t i = 0; i < N_SIDES; i++) {
		const json_t *report = comparison->reports[i];

		if (r >= 0 && member_integer(report, "lost") > 0)
			r = text_list_add(&notes, "%sUp to %s were lost.", prefixes[i],
			                  member_count_of(report, "lost", "sample").text);
		MEMBER_FOREACH(note, report, "notes")
			if (r >= 0 && json_is_string(note))
				r = text_list_add_once(
					&notes, "%s%s",
					has_note(comparison->reports[!i], note) ? "" : prefixes[i],
					json_string_value(note));
	}
	json_begin_array(&comparison->out, "notes");
	for (size_t i = 0; i < notes.count; i++)
		json_write_string(&comparison->out, NULL, notes.items[i]);
	json_end_array(&comparison->out);
	comparison->out.failed |= r < 0;
}

/* Reads the first tables_max tables that the kind of report has, and divides the chance among them.
 */
static void read_tables(struct report_comparison *comparison, size_t tables_max, double chance)
{
	const json_t *before = comparison->reports[SIDE_BEFORE];
	const json_t *after = comparison->reports[SIDE_AFTER];
	size_t n_rows = 1;

	for (size_t i = 0; i < N_SIDES; i++)
		if (are_alike(source_of(before), source_of(after)) && seconds_of(before) > 0 &&
		    seconds_of(after) > 0)
			comparison->seconds[i] = seconds_of(comparison->reports[i]);

	for (const struct compared_table *table = compared_tables;
	     table->key && comparison->n_tables < tables_max; table++) {
		struct tally *tally = &comparison->tallies[comparison->n_tables];

		if (!compared_table_is_for(table, comparison->kind))
			continue;
		comparison->tables[comparison->n_tables++] = table;
		*tally = TALLY_EMPTY;
		for (enum diff_side side = 0; side < N_SIDES; side++)
			table->read(tally, side, comparison->reports[side],
			            comparison->reports[!side]);
		tally_finish(tally);
		n_rows += tally->rows.count;
	}
	comparison->threshold = chance / (double)n_rows;
}

json_t *report_diff(enum sample_kind kind, const json_t *before, const json_t *after,
                    size_t rows_max)
{
	_cleanup_(comparison_deinit) struct report_comparison comparison = {
		.kind = kind,
		.reports = { before, after },
		.rows_max = rows_max,
	};
	struct buffer *out = &comparison.out;
	struct sampled_side wholes[N_SIDES];

	read_tables(&comparison, TABLES_MAX, FALSE_ALARM_CHANCE);
	get_sides(&comparison, &comparison.tallies[0], comparison.tallies[0].wholes, wholes);

	const int work = judge_rate(wholes, FALSE_ALARM_CHANCE);

	json_begin_object(out, NULL);
	json_write_string(out, "diff", sample_kinds[kind].name);
	write_side(&comparison, SIDE_BEFORE);
	write_side(&comparison, SIDE_AFTER);
	write_work(&comparison, work, out);
	json_write_float(out, "detectable", find_detectable(&comparison));
	for (size_t i = 0; i < comparison.n_tables; i++)
		write_shares(&comparison, i);
	write_rates(&comparison, work);
	json_begin_array(out, "omitted");
	buffer_puts(out, buffer_text(&comparison.omitted));
	json_end_array(out);
	write_notes(&comparison, are_alike(source_of(before), source_of(after)));
	json_end_object(out);
	if (out->failed || comparison.omitted.failed)
		return NULL;
	return json_loadb(out->data, out->length, 0, NULL);
}

json_t *report_diff_functions(const json_t *before, const json_t *after, double chance)
{
	_cleanup_(comparison_deinit) struct report_comparison comparison = {
		.kind = SAMPLE_STACKS,
		.reports = { before, after },
	};
	struct buffer *out = &comparison.out;

	read_tables(&comparison, 1, chance);
	json_begin_object(out, NULL);
	write_shares(&comparison, 0);
	json_end_object(out);
	return out->failed ? NULL : json_loadb(out->data, out->length, 0, NULL);
}
