/*
 * The memory report: where loads and stores found their data, and how long that took.
 *
 * Each event and operation has tables of its own. The first, which are those of the loads if there
 * are any, are the report's own members, and the rest are in "others".
 */
#include "lib/base/json-writer.h"
#include "lib/report/c2c.h"
#include "lib/report/memory-tables.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	CLASSIFIED_BITS = 6
};

struct memory {
	/* In the order of their first samples. */
	struct memory_tables tables[MEMORY_TABLES_MAX];
	size_t n_tables;
	/* Those that are written, in that order. With no samples, one that is empty. */
	struct memory_tables *shown[MEMORY_TABLES_MAX];
	size_t n_shown;
	struct contention contention;

	/* A recording has few distinct events and data sources. By a hash of the two. */
	struct classified {
		const struct evsel *event;
		uint64_t data_src;
		struct memory_access access;
		/* An index into tables, or MEMORY_TABLES_MAX if there was no room. */
		uint32_t tables;
	} classified[1 << CLASSIFIED_BITS];

	/* Samples for which there was no room among the tables. */
	uint64_t left_out;
	/* The PERF_SAMPLE_ bits that any sample had. */
	uint64_t fields;
};

static void init(void *state)
{
	struct memory *memory = state;

	memory_tables_init(memory->tables, NULL, MEMORY_OPERATION_UNKNOWN);
	contention_init(&memory->contention);
}

static void deinit(void *state)
{
	struct memory *memory = state;

	for (size_t i = 0; i < MEMORY_TABLES_MAX; i++)
		memory_tables_deinit(&memory->tables[i]);
	contention_deinit(&memory->contention);
}

static uint32_t find_tables(struct memory *memory, const struct evsel *event,
                            enum memory_operation operation)
{
	uint32_t i = 0;

	for (; i < memory->n_tables; i++)
		if (memory->tables[i].operation == operation &&
		    evsel_counts_same(memory->tables[i].event, event))
			return i;
	if (i < MEMORY_TABLES_MAX)
		memory_tables_init(&memory->tables[memory->n_tables++], event, operation);
	return i;
}

static const struct classified *classify(struct memory *memory, const struct record *record)
{
	const uint64_t data_src = record->sample.data_src;
	const uint64_t hash = (data_src + record->event->index) * UINT64_C(0x9e3779b97f4a7c15);
	struct classified *slot = &memory->classified[hash >> (64 - CLASSIFIED_BITS)];

	if (slot->event != record->event || slot->data_src != data_src) {
		const struct memory_access access = evsel_classify_access(record->event, data_src);

		*slot = (struct classified){ record->event, data_src, access,
			                     find_tables(memory, record->event, access.operation) };
	}
	return slot;
}

static int add(void *state, struct analysis *analysis, const struct record *record, uint32_t site)
{
	struct memory *memory = state;
	const struct record_sample *sample = &record->sample;
	const struct classified *known = classify(memory, record);
	const struct memory_access *access = &known->access;
	const enum cpumode mode =
		record_cpumode(record) == CPUMODE_GUEST ? CPUMODE_GUEST : CPUMODE_ANY;
	const struct map *mapping =
		sample->address != 0 ? maps_find(analysis->maps, record->pid, sample->address, mode)
				     : NULL;

	memory->fields |= record->fields;
	if (known->tables == MEMORY_TABLES_MAX) {
		memory->left_out++;
		return 0;
	}
	if (memory_tables_add(&memory->tables[known->tables], sample, access, mapping, site) < 0)
		return -ENOMEM;
	if (sample->address == 0 ||
	    (access->operation == MEMORY_OPERATION_UNKNOWN && !access->hitm && !access->peer))
		return 0;
	return contention_add(&memory->contention, analysis, record, access, mapping, site,
	                      known->tables);
}

/* Loads first, then stores, and the unknown operation last. Of two events, the busier first. */
static int compare_tables(const void *left, const void *right)
{
	const struct memory_tables *a = *(struct memory_tables *const *)left;
	const struct memory_tables *b = *(struct memory_tables *const *)right;

	if (a->operation != b->operation)
		return (uint32_t)a->operation - 1 < (uint32_t)b->operation - 1 ? -1 : 1;
	if (a->all.samples != b->all.samples)
		return a->all.samples > b->all.samples ? -1 : 1;
	return (a > b) - (a < b);
}

/* IBS also samples the operations that do not touch memory. */
static bool is_of_other_operations(const struct memory *memory, const struct memory_tables *tables)
{
	if (tables->operation != MEMORY_OPERATION_UNKNOWN || tables->mappings.count > 0)
		return false;
	for (size_t i = 0; i < memory->n_tables; i++)
		if (&memory->tables[i] != tables &&
		    evsel_counts_same(memory->tables[i].event, tables->event))
			return true;
	return false;
}

static int choose_shown(struct memory *memory, struct record_source *source)
{
	for (size_t i = 0; i < MAX(memory->n_tables, 1); i++) {
		struct memory_tables *tables = &memory->tables[i];

		if (!is_of_other_operations(memory, tables))
			memory->shown[memory->n_shown++] = tables;
		else if (record_source_note(source,
		                            "%" PRIu64
		                            " samples of %s are neither loads nor stores, and are "
		                            "in no table.",
		                            tables->all.samples, tables->event->name) < 0)
			return -ENOMEM;
	}
	qsort(memory->shown, memory->n_shown, sizeof(struct memory_tables *), compare_tables);
	if (memory->left_out == 0)
		return 0;
	return record_source_note(
		source,
		"There are tables for %d events and operations, which leaves out %" PRIu64
		" samples; --event picks theirs.",
		MEMORY_TABLES_MAX, memory->left_out);
}

/* The index of the first tables that are, or are not, of stores. MEMORY_TABLES_MAX if none. */
static uint32_t first_tables(const struct memory *memory, bool of_stores)
{
	for (size_t i = 0; i < memory->n_shown; i++)
		if ((memory->shown[i]->operation == MEMORY_STORE) == of_stores)
			return (uint32_t)(memory->shown[i] - memory->tables);
	return MEMORY_TABLES_MAX;
}

static int rank(void *state, struct analysis *analysis)
{
	struct memory *memory = state;
	int r = choose_shown(memory, analysis->source);

	for (size_t i = 0; r >= 0 && i < memory->n_shown; i++)
		r = memory_tables_rank(memory->shown[i], analysis);
	if (r < 0 || contention_rank(&memory->contention, analysis, first_tables(memory, false),
	                             first_tables(memory, true)) < 0)
		return -ENOMEM;
	analysis_restrict(analysis, &memory->shown[0]->sites);
	if (memory->n_tables > 0 && !(memory->fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)))
		return record_source_note(
			analysis->source,
			"The samples have no data addresses or sources; 'perf mem record' "
			"records them.");
	return 0;
}

/* It has its own functions, and its own list of what the limits cut. */
static int write_other(const struct memory_tables *tables, const struct analysis *whole,
                       struct buffer *out)
{
	struct analysis analysis = {
		.source = whole->source,
		.symbols = whole->symbols,
		.limits = whole->limits,
		.functions = HASHMAP_OF(struct function_share),
	};

	json_begin_object(out, NULL);
	json_write_count(out, "events", tables->all.events);
	json_begin_array(out, "levels");
	memory_tables_write_levels(tables, out);
	json_end_array(out);

	const bool has_failed =
		memory_tables_write(tables, &analysis, out) < 0 ||
		analysis_sum_functions(&analysis, &tables->sites) < 0 ||
		analysis_write_functions(&analysis, out, "symbols", share_row_events) < 0 ||
		analysis_write_omitted(&analysis, out) < 0;

	json_end_object(out);
	hashmap_deinit(&analysis.functions);
	buffer_deinit(&analysis.omitted);
	return has_failed ? -ENOMEM : 0;
}

static int write_tables(void *state, struct analysis *analysis, struct buffer *out)
{
	const struct memory *memory = state;

	/* Each row names its operation, so this one table has the first event of each. */
	json_begin_array(out, "levels");
	for (size_t i = 0; i < memory->n_shown; i++)
		if (i == 0 || memory->shown[i]->operation != memory->shown[i - 1]->operation)
			memory_tables_write_levels(memory->shown[i], out);
	json_end_array(out);

	int r = memory_tables_write(memory->shown[0], analysis, out);

	contention_write(&memory->contention, analysis, out);
	json_begin_array(out, "others");
	for (size_t i = 1; r >= 0 && i < memory->n_shown; i++)
		r = write_other(memory->shown[i], analysis, out);
	json_end_array(out);
	return r;
}

const struct analysis_kind memory_analysis = {
	sizeof(struct memory), init, deinit, add, rank, write_tables,
};
