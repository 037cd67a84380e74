#include "cli/report/memory.h"

#include "cli/common/output.h"
#include "cli/report/cell.h"
#include "cli/report/owners.h"
#include "cli/report/printer.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/client/varlink.h"

#include <ctype.h>
#include <inttypes.h>

/* The headings of add_sums(). */
#define SUMS "SHARE\t\tSAMPLES\tLATENCY\t"

static const json_t *scope_of(const json_t *tables)
{
	return json_object_get(tables, "scope");
}

const char *memory_scope_operation(const json_t *tables)
{
	static const char *const plurals[][2] = {
		{ "load", "loads" },
		{ "store", "stores" },
		{ "prefetch", "prefetches" },
		{ "execute", "instruction fetches" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(plurals); i++)
		if (member_is(scope_of(tables), "operation", plurals[i][0]))
			return plurals[i][1];
	return NULL;
}

void memory_scope_describe(const json_t *tables, struct buffer *out)
{
	const json_t *scope = scope_of(tables);
	const char *operations = memory_scope_operation(tables) ?: "accesses";
	const int64_t min_latency = member_integer(scope, "minLatency");

	buffer_printf(out, "%c%s", toupper((unsigned char)*operations), operations + 1);
	if (min_latency > 0)
		buffer_printf(out, " that took at least %s",
		              number_of((uint64_t)min_latency, "cycle").text);
	buffer_printf(out, ": %s of %s", member_count_of(scope, "samples", "sample").text,
	              member_string(scope, "event"));
}

static void add_sums(struct table *table, const json_t *row, double whole)
{
	cell_add_share(table, member_number(row, "events"), whole);
	cell_add_count(table, row, "samples");
	cell_add_mean(table, row, "meanLatency");
}

/* Loads and stores are sampled by different events, so the shares of each add up to 100%. */
static void add_level(const struct report_view *view, struct table *table, const json_t *row)
{
	double whole = 0;

	MEMBER_FOREACH(level, view->report, "levels")
		if (member_is(level, "operation", member_string(row, "operation")))
			whole += member_number(level, "events");
	add_sums(table, row, whole);
	cell_add_name(table, row, "operation");
	cell_add_name(table, row, "level");
}

const struct report_section memory_levels_section = {
	"levels", "Where the data was", "rlrrll", SUMS "ACCESS\tLEVEL", add_level,
};

static void add_bucket(const struct report_view *view, struct table *table, const json_t *row)
{
	cell_add_share(table, member_number(row, "events"),
	               member_number(json_object_get(view->report, "latency"), "events"));
	cell_add_count(table, row, "samples");
	table_add(table, "%" PRId64 "-%" PRId64, member_integer(row, "from"),
	          member_integer(row, "to"));
}

static void add_tlb_result(const struct report_view *view, struct table *table, const json_t *row)
{
	double known = 0;

	MEMBER_FOREACH(other, view->report, "tlb")
		if (*member_string(other, "result") != '\0')
			known += member_number(other, "events");
	add_sums(table, row, *member_string(row, "result") != '\0' ? known : 0);
	cell_add_name(table, row, "result");
}

static void add_instruction(const struct report_view *view, struct table *table, const json_t *row)
{
	if (json_object_get(row, "latencyShare"))
		cell_add_share(table, member_number(row, "latencyShare"), 1);
	else
		cell_add_share(table, member_number(row, "events"), view->events);
	cell_add_count(table, row, "samples");
	cell_add_mean(table, row, "meanLatency");
	cell_add_code(table, json_object_get(row, "code"));
	cell_add_source(table, json_object_get(row, "code"));
}

static void add_mapping(const struct report_view *view, struct table *table, const json_t *row)
{
	add_sums(table, row, view->events);
	cell_add_name(table, row, "mapping");
}

static void add_access(const struct report_view *view, struct table *table, const json_t *row)
{
	const int64_t contended = member_integer(row, "hitm") + member_integer(row, "peer");

	table_add(table, "0x%02" PRIx64, member_integer(row, "offset"));
	cell_add_count(table, row, "loads");
	cell_add_count(table, row, "stores");
	table_add(table, "%s", number_exact((uint64_t)contended).text);
	if (member_integer(row, "contendedStores") > 0)
		cell_add_count(table, row, "contendedStores");
	else
		table_add_cells(table, "");
	cell_add_mean(table, row, "meanLatency");
	if (json_object_get(row, "tid"))
		table_add(table, "%s/%" PRId64, member_string(row, "comm"),
		          member_integer(row, "tid"));
	else
		table_add_cells(table, "");
	cell_add_code(table, json_object_get(row, "code"));
	cell_add_source(table, json_object_get(row, "code"));
}

/* A table that would only say "unknown, 100%" is left out. */
static void print_if_known(struct report_view *view, const struct report_section *section,
                           const json_t *rows, const char *key)
{
	if (json_array_size(rows) > 1 || *member_string(json_array_get(rows, 0), key) != '\0')
		section_print_rows(view, section, rows);
}

/*
 * The first set's "levels" has the rows of every operation. This prints only the rows of the set's
 * own operation.
 */
static void print_levels(struct report_view *view)
{
	const json_t *scope = scope_of(view->report);
	_cleanup_json_ json_t *own = json_array();

	MEMBER_FOREACH(row, view->report, "levels") {
		if (scope && !member_is(row, "operation", member_string(scope, "operation")))
			continue;
		if (json_array_append(own, row) < 0) {
			view->status = output_failure("out of memory");
			return;
		}
	}
	print_if_known(view, &memory_levels_section, own, "operation");
}

static void print_latency(struct report_view *view)
{
	static const struct report_section histogram = { NULL, NULL, "rlrr",
		                                         "SHARE\t\tSAMPLES\tCYCLES", add_bucket };
	const json_t *latency = json_object_get(view->report, "latency");

	if (!json_is_object(latency))
		return;
	printf("\n%s in cycles: mean %.1f, median %" PRId64 ", 90%% %" PRId64 ", 99%% %" PRId64
	       ", most %" PRId64 "\n",
	       section_times_only_misses(view->report) ? "L1 miss latency" : "Load latency",
	       member_number(latency, "mean"), member_integer(latency, "p50"),
	       member_integer(latency, "p90"), member_integer(latency, "p99"),
	       member_integer(latency, "max"));
	section_print_rows(view, &histogram, json_object_get(latency, "histogram"));
}

static void print_share(const struct report_view *view, const char *key, const char *before,
                        const char *after)
{
	const json_t *share = json_object_get(view->report, key);

	if (!json_is_object(share))
		return;
	printf("\n%s %s%s: ", before, memory_scope_operation(view->report) ?: "accesses", after);
	if (member_integer(share, "samples") == 0)
		printf("none sampled\n");
	else
		printf("%.2f%%, in %s\n", member_number(share, "share") * 100,
		       member_count_of(share, "samples", "sample").text);
}

/* The sum of the periods of the contended loads, or stores, on all cache lines. */
static double contended_events(const json_t *report, bool of_stores)
{
	const json_t *others = json_object_get(report, "others");

	for (size_t i = 0; i <= json_array_size(others); i++) {
		const json_t *tables = i == 0 ? report : json_array_get(others, i - 1);

		if (member_is(scope_of(tables), "operation", "store") == of_stores)
			return member_number(json_object_get(tables, "contended"), "events");
	}
	return 0;
}

static void print_line_summary(const json_t *report, const json_t *line)
{
	const int64_t hitm = member_integer(line, "hitm");
	const bool by_stores = hitm + member_integer(line, "peer") == 0;
	const double whole = contended_events(report, by_stores);
	const double part =
		member_number(line, by_stores ? "contendedStoreEvents" : "contendedEvents");
	const double percent = whole > 0 ? part * 100 / whole : 0;

	if (by_stores)
		printf("  %.1f%% of the stores' contention: HITM in no load", percent);
	else
		printf("  %.1f%% of the contention: HITM %" PRId64 " local and %" PRId64
		       " remote, peer %" PRId64,
		       percent, hitm - member_integer(line, "remoteHitm"),
		       member_integer(line, "remoteHitm"), member_integer(line, "peer"));
	printf(", threads %" PRId64 "\n", member_integer(line, "threads"));
}

static void print_cache_lines(struct report_view *view)
{
	static const struct report_section accesses = {
		NULL,
		NULL,
		"rrrrrrsss",
		"OFFSET\tLOADS\tSTORES\tHITM\tSTORE HITM\tLATENCY\tTHREAD\tCODE\tSOURCE",
		add_access,
	};

	MEMBER_FOREACH(line, view->report, "cacheLines") {
		const char *mapping = member_string(line, "mapping");

		putchar('\n');
		output_line(stdout, "Cache line %s%s%s", member_string(line, "address"),
		            *mapping != '\0' ? " in " : "", mapping);
		print_line_summary(view->report, line);
		section_print_rows(view, &accesses, json_object_get(line, "accesses"));
	}
}

static const char *instructions_title(const json_t *tables)
{
	if (!json_is_object(json_object_get(tables, "latency")))
		return "Instructions";
	return section_times_only_misses(tables)
	               ? "Instructions, by the time spent waiting for L1 misses"
	               : "Instructions, by the time spent waiting";
}

static int print_heading(const json_t *tables)
{
	_cleanup_(buffer_deinit) struct buffer heading = {};

	memory_scope_describe(tables, &heading);
	if (heading.failed)
		return output_failure("out of memory");
	putchar('\n');
	output_line(stdout, "== %s ==", buffer_text(&heading));
	return EXIT_SUCCESS;
}

/* Prints one set of tables. Returns the exit status. */
static int print_tables(const json_t *tables, int width, bool with_heading)
{
	static const struct report_section translations = { "tlb", "Address translation", "rlrrl",
		                                            SUMS "TLB", add_tlb_result };
	static const struct report_section mappings = { "mappings", "Data mappings", "rlrrs",
		                                        SUMS "MAPPING", add_mapping };
	const struct report_section instructions = {
		"instructions",  instructions_title(tables), "rlrrss", SUMS "CODE\tSOURCE",
		add_instruction,
	};
	struct report_view view = { tables, width, member_number(tables, "events"),
		                    with_heading ? print_heading(tables) : EXIT_SUCCESS };

	print_levels(&view);
	print_latency(&view);
	print_if_known(&view, &translations, json_object_get(tables, "tlb"), "result");
	section_print(&view, &section_functions);
	owners_print(&view);
	section_print(&view, &instructions);
	section_print(&view, &mappings);
	print_share(&view, "locked", "Locked", "");
	print_share(&view, "contended", "Contended", " (HITM: another core had modified the line)");
	return view.status;
}

static void print_memory(struct report_view *view)
{
	const bool with_heading =
		member_size(view->report, "others") > 0 || memory_scope_operation(view->report);

	view->status = print_tables(view->report, view->width, with_heading);
	MEMBER_FOREACH(tables, view->report, "others")
		if (view->status == EXIT_SUCCESS)
			view->status = print_tables(tables, view->width, true);
	print_cache_lines(view);
}

const struct report_printer memory_printer = { "Memory accesses", print_memory };
