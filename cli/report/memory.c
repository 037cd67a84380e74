#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/report/text.h"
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

bool report_memory_times_only_misses(const json_t *tables)
{
	return json_is_true(json_object_get(scope_of(tables), "missesOnly"));
}

const char *report_memory_operations(const json_t *tables)
{
	static const char *const plurals[][2] = {
		{ "load", "loads" },
		{ "store", "stores" },
		{ "prefetch", "prefetches" },
		{ "execute", "instruction fetches" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(plurals); i++)
		if (text_equal(member_string(scope_of(tables), "operation"), plurals[i][0]))
			return plurals[i][1];
	return NULL;
}

void report_memory_describe(const json_t *tables, struct buffer *out)
{
	const json_t *scope = scope_of(tables);
	const char *operations = report_memory_operations(tables) ?: "accesses";
	const int64_t min_latency = member_integer(scope, "minLatency");

	buffer_printf(out, "%c%s", toupper((unsigned char)*operations), operations + 1);
	if (min_latency > 0)
		buffer_printf(out, " that took at least %s",
		              number_of((uint64_t)min_latency, "cycle").text);
	buffer_printf(out, ": %s of %s",
	              number_of((uint64_t)member_integer(scope, "samples"), "sample").text,
	              member_string(scope, "event"));
}

static void add_sums(struct table *table, const json_t *row, double whole)
{
	cell_share(table, member_number(row, "events"), whole);
	cell_count(table, row, "samples");
	cell_mean(table, row, "meanLatency");
}

/* Loads and stores are events of their own, so each adds up to 100%. */
static void add_level(const struct page *page, struct table *table, const json_t *row)
{
	const json_t *levels = json_object_get(page->report, "levels");
	double whole = 0;

	for (size_t i = 0; i < json_array_size(levels); i++)
		if (text_equal(member_string(json_array_get(levels, i), "operation"),
		               member_string(row, "operation")))
			whole += member_number(json_array_get(levels, i), "events");
	add_sums(table, row, whole);
	cell_name(table, row, "operation");
	cell_name(table, row, "level");
}

const struct section levels_section = {
	"levels", "Where the data was", "rlrrll", SUMS "ACCESS\tLEVEL", add_level,
};

static void add_bucket(const struct page *page, struct table *table, const json_t *row)
{
	cell_share(table, member_number(row, "events"),
	           member_number(json_object_get(page->report, "latency"), "events"));
	cell_count(table, row, "samples");
	table_add(table, "%" PRId64 "-%" PRId64, member_integer(row, "from"),
	          member_integer(row, "to"));
}

static void add_translation(const struct page *page, struct table *table, const json_t *row)
{
	const json_t *rows = json_object_get(page->report, "tlb");
	double known = 0;

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (*member_string(json_array_get(rows, i), "result") != '\0')
			known += member_number(json_array_get(rows, i), "events");
	add_sums(table, row, *member_string(row, "result") != '\0' ? known : 0);
	cell_name(table, row, "result");
}

static void add_instruction(const struct page *page, struct table *table, const json_t *row)
{
	if (json_object_get(row, "latencyShare"))
		cell_share(table, member_number(row, "latencyShare"), 1);
	else
		cell_share(table, member_number(row, "events"), page->events);
	cell_count(table, row, "samples");
	cell_mean(table, row, "meanLatency");
	cell_code(table, json_object_get(row, "code"));
	cell_source(table, json_object_get(row, "code"));
}

static void add_mapping(const struct page *page, struct table *table, const json_t *row)
{
	add_sums(table, row, page->events);
	cell_name(table, row, "mapping");
}

static void add_access(const struct page *page, struct table *table, const json_t *row)
{
	table_add(table, "0x%02" PRIx64, member_integer(row, "offset"));
	cell_count(table, row, "loads");
	cell_count(table, row, "stores");
	table_add(
		table, "%s",
		number_exact((uint64_t)(member_integer(row, "hitm") + member_integer(row, "peer")))
			.text);
	if (member_integer(row, "contendedStores") > 0)
		cell_count(table, row, "contendedStores");
	else
		table_add(table, "%s", "");
	cell_mean(table, row, "meanLatency");
	if (json_object_get(row, "tid"))
		table_add(table, "%s/%" PRId64, member_string(row, "comm"),
		          member_integer(row, "tid"));
	else
		table_add(table, "%s", "");
	cell_code(table, json_object_get(row, "code"));
	cell_source(table, json_object_get(row, "code"));
}

/* A table that would only say "unknown, 100%" is left out. */
static void print_if_known(struct page *page, const struct section *section, const json_t *rows,
                           const char *key)
{
	if (json_array_size(rows) > 1 || *member_string(json_array_get(rows, 0), key) != '\0')
		page_print_rows(page, section, rows);
}

/* The report's own levels have the other operations' rows too. */
static void print_levels(struct page *page)
{
	const json_t *levels = json_object_get(page->report, "levels");
	const json_t *scope = scope_of(page->report);
	_cleanup_json_ json_t *own = json_array();

	for (size_t i = 0; i < json_array_size(levels); i++) {
		json_t *row = json_array_get(levels, i);

		if ((!scope || text_equal(member_string(row, "operation"),
		                          member_string(scope, "operation"))) &&
		    json_array_append(own, row) < 0) {
			page->status = output_failure("out of memory");
			return;
		}
	}
	print_if_known(page, &levels_section, own, "operation");
}

static void print_latency(struct page *page)
{
	static const struct section histogram = { NULL, NULL, "rlrr", "SHARE\t\tSAMPLES\tCYCLES",
		                                  add_bucket };
	const json_t *latency = json_object_get(page->report, "latency");

	if (!json_is_object(latency))
		return;
	printf("\n%s in cycles: mean %.1f, median %" PRId64 ", 90%% %" PRId64 ", 99%% %" PRId64
	       ", most %" PRId64 "\n",
	       report_memory_times_only_misses(page->report) ? "L1 miss latency" : "Load latency",
	       member_number(latency, "mean"), member_integer(latency, "p50"),
	       member_integer(latency, "p90"), member_integer(latency, "p99"),
	       member_integer(latency, "max"));
	page_print_rows(page, &histogram, json_object_get(latency, "histogram"));
}

static void print_share(const struct page *page, const char *key, const char *before,
                        const char *after)
{
	const json_t *share = json_object_get(page->report, key);

	if (!json_is_object(share))
		return;
	printf("\n%s %s%s: ", before, report_memory_operations(page->report) ?: "accesses", after);
	if (member_integer(share, "samples") == 0)
		printf("none sampled\n");
	else
		printf("%.2f%%, in %s\n", member_number(share, "share") * 100,
		       number_of((uint64_t)member_integer(share, "samples"), "sample").text);
}

/* The periods of the contended loads, or stores, on all lines. */
static double contended_events(const json_t *report, bool of_stores)
{
	const json_t *others = json_object_get(report, "others");

	for (size_t i = 0; i <= json_array_size(others); i++) {
		const json_t *tables = i == 0 ? report : json_array_get(others, i - 1);

		if (text_equal(member_string(scope_of(tables), "operation"), "store") == of_stores)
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

static void print_cache_lines(struct page *page)
{
	static const struct section accesses = {
		NULL,
		NULL,
		"rrrrrrsss",
		"OFFSET\tLOADS\tSTORES\tHITM\tSTORE HITM\tLATENCY\tTHREAD\tCODE\tSOURCE",
		add_access,
	};
	const json_t *lines = json_object_get(page->report, "cacheLines");

	for (size_t i = 0; i < json_array_size(lines); i++) {
		const json_t *line = json_array_get(lines, i);
		const char *mapping = member_string(line, "mapping");

		putchar('\n');
		output_line(stdout, "Cache line %s%s%s", member_string(line, "address"),
		            *mapping != '\0' ? " in " : "", mapping);
		print_line_summary(page->report, line);
		page_print_rows(page, &accesses, json_object_get(line, "accesses"));
	}
}

static const char *instructions_title(const json_t *tables)
{
	if (!json_is_object(json_object_get(tables, "latency")))
		return "Instructions";
	return report_memory_times_only_misses(tables)
	               ? "Instructions, by the time spent waiting for L1 misses"
	               : "Instructions, by the time spent waiting";
}

static int print_heading(const json_t *tables)
{
	_cleanup_(buffer_deinit) struct buffer heading = {};

	report_memory_describe(tables, &heading);
	if (heading.failed)
		return output_failure("out of memory");
	putchar('\n');
	output_line(stdout, "== %s ==", buffer_text(&heading));
	return EXIT_SUCCESS;
}

/* Those of one event and operation. Returns the exit status. */
static int print_tables(const json_t *tables, int width, bool with_heading)
{
	static const struct section translations = { "tlb", "Address translation", "rlrrl",
		                                     SUMS "TLB", add_translation };
	static const struct section mappings = { "mappings", "Data mappings", "rlrrs",
		                                 SUMS "MAPPING", add_mapping };
	const struct section instructions = {
		"instructions",  instructions_title(tables), "rlrrss", SUMS "CODE\tSOURCE",
		add_instruction,
	};
	struct page page = { tables, width, member_number(tables, "events"),
		             with_heading ? print_heading(tables) : EXIT_SUCCESS };

	print_levels(&page);
	print_latency(&page);
	print_if_known(&page, &translations, json_object_get(tables, "tlb"), "result");
	page_print_section(&page, &functions_section);
	page_print_section(&page, &instructions);
	page_print_section(&page, &mappings);
	print_share(&page, "locked", "Locked", "");
	print_share(&page, "contended", "Contended", " (HITM: another core had modified the line)");
	return page.status;
}

void report_memory_print(struct page *page)
{
	const json_t *others = json_object_get(page->report, "others");

	page->status =
		print_tables(page->report, page->width,
	                     json_array_size(others) > 0 || report_memory_operations(page->report));
	for (size_t i = 0; page->status == EXIT_SUCCESS && i < json_array_size(others); i++)
		page->status = print_tables(json_array_get(others, i), page->width, true);
	print_cache_lines(page);
}
