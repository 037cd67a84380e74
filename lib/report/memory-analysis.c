/*
 * The memory report: where loads and stores found their data, and how long that took.
 *
 * Each event and operation has its own struct memory_tables. The first, which is that of the loads
 * if there are any, becomes the report's own members. The rest go into "others".
 */
#include "lib/report/c2c.h"
#include "lib/report/memory-tables.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	CACHE_BITS = 6
};

struct memory_report {
	/* In the order of their first samples. */
	struct memory_tables tables[MEMORY_TABLES_MAX];
	size_t n_tables;
	/* The tables to write, in output order. Without samples there is one, which is empty. */
	struct memory_tables *shown[MEMORY_TABLES_MAX];
	size_t n_shown;
	struct c2c c2c;

	/* Caches evsel_classify_access(), by a hash of the event and data_src. Few pairs occur. */
	struct cached_access {
		const struct evsel *event;
		uint64_t data_src;
		struct memory_access access;
		/* An index into tables, or MEMORY_TABLES_MAX if there was no room. */
		uint32_t tables;
	} cache[1 << CACHE_BITS];

	/* For maps_find_data(). */
	struct map room;
	/* Samples for which there was no room among the tables. */
	uint64_t left_out;
	/* The PERF_SAMPLE_ bits that any sample had. */
	uint64_t fields;
};

static int memory_score_evsel(const struct evsel *evsel)
{
	return evsel_has_memory_info(evsel);
}

static void memory_init(void *state)
{
	struct memory_report *memory = state;

	memory_tables_init(memory->tables, NULL, MEMORY_OPERATION_UNKNOWN);
	c2c_init(&memory->c2c);
}

static void memory_deinit(void *state)
{
	struct memory_report *memory = state;

	for (size_t i = 0; i < MEMORY_TABLES_MAX; i++)
		memory_tables_deinit(&memory->tables[i]);
	c2c_deinit(&memory->c2c);
}

/* Finds or adds the tables, and returns their index. MEMORY_TABLES_MAX if there is no room. */
static uint32_t find_tables(struct memory_report *memory, const struct evsel *event,
                            enum memory_operation operation)
{
	uint32_t i = 0;

	for (; i < memory->n_tables; i++)
		if (memory->tables[i].operation == operation &&
		    evsel_counts_same(memory->tables[i].evsel, event))
			return i;
	if (i < MEMORY_TABLES_MAX)
		memory_tables_init(&memory->tables[memory->n_tables++], event, operation);
	return i;
}

__attribute__((noinline)) static void
fill_slot(struct memory_report *memory, const struct record *record, struct cached_access *slot)
{
	slot->event = record->event;
	slot->data_src = record->sample.data_src;
	slot->access = evsel_classify_access(slot->event, slot->data_src);
	slot->tables = find_tables(memory, slot->event, slot->access.operation);
	if (slot->tables < MEMORY_TABLES_MAX)
		memory_tables_note_access(&memory->tables[slot->tables], &slot->access);
}

static const struct cached_access *classify(struct memory_report *memory,
                                            const struct record *record)
{
	const uint64_t data_src = record->sample.data_src;
	const uint64_t hash = (data_src + record->event->index) * UINT64_C(0x9e3779b97f4a7c15);
	struct cached_access *slot = &memory->cache[hash >> (64 - CACHE_BITS)];

	if (slot->event != record->event || slot->data_src != data_src)
		fill_slot(memory, record, slot);
	return slot;
}

static int memory_add(void *state, struct analysis *analysis, const struct record *record,
                      uint32_t location)
{
	struct memory_report *memory = state;
	const struct record_sample *sample = &record->sample;
	const struct cached_access *known = classify(memory, record);

	memory->fields |= record->fields;
	if (known->tables == MEMORY_TABLES_MAX) {
		memory->left_out += sample->count;
		return 0;
	}

	const struct map *map = maps_find_data(analysis->maps, record, &memory->room);

	if (memory_tables_add(&memory->tables[known->tables], sample, &known->access, map,
	                      location) < 0)
		return -ENOMEM;
	if (analysis->owners && analysis_add_to_owner(analysis, known->tables, location, sample,
	                                              (double)sample->weight) < 0)
		return -ENOMEM;
	if (!c2c_wants(&memory->c2c, &known->access) || sample->address == 0)
		return 0;
	return c2c_add(&memory->c2c, analysis, record, &known->access, map, location,
	               known->tables);
}

static int memory_prepare_repeat(const void *state, void *next)
{
	return c2c_prepare_repeat(&((const struct memory_report *)state)->c2c,
	                          &((struct memory_report *)next)->c2c);
}

/*
 * Loads first, then stores, then unknown operations: subtracting 1 wraps their 0 to the end. Within
 * one operation, the event with more samples comes first.
 */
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

/* Whether the tables hold the operations that do not access memory, which IBS samples too. */
static bool is_non_memory(const struct memory_report *memory, const struct memory_tables *tables)
{
	if (tables->operation != MEMORY_OPERATION_UNKNOWN || tables->mappings.count > 0)
		return false;
	for (size_t i = 0; i < memory->n_tables; i++)
		if (&memory->tables[i] != tables &&
		    evsel_counts_same(memory->tables[i].evsel, tables->evsel))
			return true;
	return false;
}

static int choose_shown(struct memory_report *memory, struct record_source *source)
{
	for (size_t i = 0; i < MAX(memory->n_tables, 1); i++) {
		struct memory_tables *tables = &memory->tables[i];
		const uint64_t n = tables->all.samples;

		if (!is_non_memory(memory, tables))
			memory->shown[memory->n_shown++] = tables;
		else if (record_source_note(
				 source,
				 "The tables leave out %" PRIu64
				 " sample%s of %s: operations that are neither loads nor stores.",
				 n, n == 1 ? "" : "s", tables->evsel->name) < 0)
			return -ENOMEM;
	}
	qsort(memory->shown, memory->n_shown, sizeof(struct memory_tables *), compare_tables);
	if (memory->left_out == 0)
		return 0;
	return record_source_note(
		source,
		"There are tables for %d events and operations, which leaves out %" PRIu64
		" sample%s; --event picks the event.",
		MEMORY_TABLES_MAX, memory->left_out, memory->left_out == 1 ? "" : "s");
}

/* The index of the first tables that are, or are not, of stores. MEMORY_TABLES_MAX if none. */
static uint32_t first_tables(const struct memory_report *memory, bool of_stores)
{
	for (size_t i = 0; i < memory->n_shown; i++)
		if ((memory->shown[i]->operation == MEMORY_STORE) == of_stores)
			return (uint32_t)(memory->shown[i] - memory->tables);
	return MEMORY_TABLES_MAX;
}

static int memory_rank(void *state, struct analysis *analysis)
{
	struct memory_report *memory = state;
	int r = choose_shown(memory, analysis->source);

	for (size_t i = 0; r >= 0 && i < memory->n_shown; i++)
		r = memory_tables_rank(memory->shown[i], analysis);
	if (r < 0 || c2c_rank(&memory->c2c, analysis, first_tables(memory, false),
	                      first_tables(memory, true)) < 0)
		return -ENOMEM;
	analysis->table_set = (uint32_t)(memory->shown[0] - memory->tables);
	analysis_restrict(analysis, &memory->shown[0]->locations);
	if (memory->n_tables > 0 && !(memory->fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)))
		return record_source_note(
			analysis->source,
			"The samples have no data addresses or sources; 'perf mem record' "
			"records them.");
	return 0;
}

/* Writes an element of "others", which has its own "symbols" and "omitted". */
static int write_other(const struct memory_tables *tables, uint32_t table_set,
                       const struct analysis *whole, struct buffer *out)
{
	struct analysis analysis = {
		.source = whole->source,
		.symbolizer = whole->symbolizer,
		.limits = whole->limits,
		.symbol_hist = HASHMAP_OF(struct symbol_hist_entry),
		.owners = whole->owners,
		/* Only read, and freed with the whole. */
		.owned_locations = whole->owned_locations,
		.table_set = table_set,
		.owner_hist = OWNER_HIST_EMPTY,
	};

	json_begin_object(out, NULL);
	json_write_count(out, "events", tables->all.events);
	json_begin_array(out, "levels");
	memory_tables_write_levels(tables, out);
	json_end_array(out);

	const bool has_failed = memory_tables_write(tables, &analysis, out) < 0 ||
	                        analysis_sum_symbols(&analysis, &tables->locations) < 0 ||
	                        analysis_write_symbols(&analysis, out) < 0 ||
	                        analysis_write_omitted(&analysis, out) < 0;

	json_end_object(out);
	hashmap_deinit(&analysis.symbol_hist);
	owner_hist_deinit(&analysis.owner_hist);
	buffer_deinit(&analysis.omitted);
	return has_failed ? -ENOMEM : 0;
}

static int memory_write(void *state, struct analysis *analysis, struct buffer *out)
{
	const struct memory_report *memory = state;

	/* Each row names its operation, so this table covers the first event of every operation. */
	json_begin_array(out, "levels");
	for (size_t i = 0; i < memory->n_shown; i++)
		if (i == 0 || memory->shown[i]->operation != memory->shown[i - 1]->operation)
			memory_tables_write_levels(memory->shown[i], out);
	json_end_array(out);

	int r = memory_tables_write(memory->shown[0], analysis, out);

	c2c_write(&memory->c2c, analysis, out);
	json_begin_array(out, "others");
	for (size_t i = 1; r >= 0 && i < memory->n_shown; i++)
		r = write_other(memory->shown[i], (uint32_t)(memory->shown[i] - memory->tables),
		                analysis, out);
	json_end_array(out);
	return r;
}

const struct analysis_kind memory_analysis = {
	.score_evsel = memory_score_evsel,
	.separates_evsels = true,
	.sums_locations = true,
	.state_size = sizeof(struct memory_report),
	.init = memory_init,
	.deinit = memory_deinit,
	.add = memory_add,
	.prepare_repeat = memory_prepare_repeat,
	.rank = memory_rank,
	.write = memory_write,
};
