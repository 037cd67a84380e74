#include "lib/report/memory-tables.h"

enum {
	/* note_moved_memory() warns only of more than 1/NOTABLE_PARTS of the events. */
	NOTABLE_PARTS = 100
};

void memory_tables_init(struct memory_tables *tables, const struct evsel *evsel,
                        enum memory_operation operation)
{
	*tables = (struct memory_tables){
		.evsel = evsel,
		.operation = operation,
		.latencies.values = HASHMAP_OF(struct hist_entry),
		.locations = HASHMAP_OF(struct location_hist_entry),
		.mappings = HASHMAP_OF(struct mapping_hist_entry),
	};
}

void memory_tables_deinit(struct memory_tables *tables)
{
	hashmap_deinit(&tables->latencies.values);
	hashmap_deinit(&tables->locations);
	hashmap_deinit(&tables->mappings);
	ranking_deinit(&tables->top_instructions);
}

void memory_tables_note_access(struct memory_tables *tables, const struct memory_access *access)
{
	tables->locked.is_reported |= access->lock_known;
	tables->contended.is_reported |= access->snoop_known;
	tables->is_ibs |= access->is_ibs;
}

static double latency_sum_of(const void *row)
{
	const struct hist_stat *stat = &((const struct hist_entry *)row)->stat;

	return stat->timed_events > 0 ? stat->latency_sum : -1;
}

/*
 * The kernel records neither munmap nor mremap, so moved memory is in no known map, or in a stale
 * one. Stale maps are mostly of data files, because programs and libraries stay mapped.
 */
static int note_moved_memory(const struct memory_tables *tables, struct record_source *source)
{
	uint64_t all = 0;
	uint64_t unknown = 0;
	uint64_t in_files = 0;

	for (size_t i = 0; i < tables->mappings.count; i++) {
		const struct mapping_hist_entry *row = hashmap_at(&tables->mappings, i);

		all += row->stat.events;
		if (!row->dso)
			unknown += row->stat.events;
		else if (row->dso->kind == DSO_FILE && !row->dso->has_code)
			in_files += row->stat.events;
	}
	if (in_files > all / NOTABLE_PARTS &&
	    record_source_note(
		    source, "The shares of data files are upper bounds: the kernel does not report "
			    "mremap, so memory that realloc moves to where a file once was "
			    "counts as that file.") < 0)
		return -ENOMEM;
	if (unknown > all / NOTABLE_PARTS)
		return record_source_note(source,
		                          "Some data is in no known mapping, as after mremap or a "
		                          "large realloc, which the kernel does not report.");
	return 0;
}

/* On these models Linux's driver never sets HITM, because the hardware lacks the bit for it. */
static bool is_zen3(const struct cpu_model *cpu)
{
	return cpu->family == 0x19 &&
	       (cpu->model <= 0x0f || (cpu->model >= 0x20 && cpu->model <= 0x5f));
}

/*
 * IBS only ever reports that an access has a property. So on a processor that can report it, a
 * sample without the flag means that the access did not have the property.
 */
static int interpret_ibs(struct memory_tables *tables, struct record_source *source)
{
	struct cpu_model cpu;

	tables->locked.is_reported = true;
	if (tables->operation != MEMORY_LOAD || tables->contended.is_reported)
		return 0;
	if (!record_source_cpu_model(source, &cpu) || cpu.vendor != CPU_VENDOR_AMD)
		return record_source_note(
			source, "No load was a HITM, but Zen 3 cannot report one, and the "
				"recording does not say which processor it is from.");
	if (is_zen3(&cpu))
		return record_source_note(source,
		                          "Zen 3 cannot report HITM, so contended cache lines go "
		                          "unseen on this processor.");
	tables->contended.is_reported = true;
	return 0;
}

int memory_tables_rank(struct memory_tables *tables, struct analysis *analysis)
{
	struct ranking *top = &tables->top_instructions;

	tables->is_ibs = tables->operation != MEMORY_OPERATION_UNKNOWN &&
	                 (tables->is_ibs || evsel_is_ibs(analysis->source, tables->evsel));
	if ((tables->is_ibs && interpret_ibs(tables, analysis->source) < 0) ||
	    ranking_init(top, &tables->locations,
	                 tables->latencies.all.samples > 0 ? latency_sum_of : hist_entry_events,
	                 analysis->limits.others) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < top->count; i++)
		analysis_want_srcline(
			analysis, i,
			((const struct location_hist_entry *)ranking_at(top, i))->location);
	return note_moved_memory(tables, analysis->source);
}

void memory_tables_write_levels(const struct memory_tables *tables, struct buffer *out)
{
	for (enum memory_level level = 0; level < MEMORY_LEVEL_COUNT; level++) {
		if (tables->levels[level].samples == 0)
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "operation", memory_operation_name(tables->operation));
		json_write_string(out, "level", memory_level_name(level));
		hist_stat_write(&tables->levels[level], out);
		hist_stat_write_effective(&tables->levels[level], out);
		json_end_object(out);
	}
}

static void write_scope(const struct memory_tables *tables, struct buffer *out)
{
	if (!tables->evsel) {
		json_write_null(out, "scope");
		return;
	}

	const struct evsel_name common = evsel_base_name(tables->evsel);
	const uint32_t min_latency = evsel_min_latency(tables->evsel);
	_cleanup_free_ char *name = strndup(common.text, common.length);

	out->failed |= !name;
	json_begin_object(out, "scope");
	json_write_string(out, "operation", memory_operation_name(tables->operation));
	json_write_string(out, "event", name);
	json_write_count(out, "samples", tables->all.samples);
	if (min_latency > 0 && tables->operation == MEMORY_LOAD)
		json_write_count(out, "minLatency", min_latency);
	json_write_bool(out, "missesOnly", tables->is_ibs);
	json_end_object(out);
}

static void write_row(struct buffer *out, const char *key, const char *name,
                      const struct hist_stat *stat)
{
	json_begin_object(out, NULL);
	json_write_string(out, key, name);
	hist_stat_write(stat, out);
	hist_stat_write_effective(stat, out);
	json_end_object(out);
}

static void write_property(struct buffer *out, const char *key,
                           const struct access_property *property, const struct hist_stat *all)
{
	if (!property->is_reported) {
		json_write_null(out, key);
		return;
	}
	json_begin_object(out, key);
	hist_stat_write(&property->yes, out);
	hist_stat_write_effective(&property->yes, out);
	hist_write_ratio(out, "share", (double)property->yes.events, (double)all->events);
	json_end_object(out);
}

static void write_instructions(const struct memory_tables *tables, struct analysis *analysis,
                               struct buffer *out)
{
	const struct ranking *top = &tables->top_instructions;

	analysis_begin_table(analysis, out, "instructions", top);
	for (size_t i = 0; i < top->count; i++) {
		const struct location_hist_entry *row = ranking_at(top, i);

		json_begin_object(out, NULL);
		analysis_write_location(analysis, out, "code", row->location);
		hist_stat_write(&row->stat, out);
		if (row->stat.timed_events > 0)
			hist_write_ratio(out, "latencyShare", row->stat.latency_sum,
			                 tables->latencies.all.latency_sum);
		json_end_object(out);
	}
	json_end_array(out);
}

int memory_tables_write(const struct memory_tables *tables, struct analysis *analysis,
                        struct buffer *out)
{
	_cleanup_(ranking_deinit) struct ranking mappings = {};

	write_scope(tables, out);
	if (latency_histogram_write(&tables->latencies, "latency", out) < 0 ||
	    ranking_init(&mappings, &tables->mappings, hist_entry_events, analysis->limits.others) <
	            0)
		return -ENOMEM;

	json_begin_array(out, "tlb");
	for (enum memory_tlb tlb = 0; tlb < MEMORY_TLB_COUNT; tlb++)
		if (tables->translations[tlb].samples > 0)
			write_row(out, "result", memory_tlb_name(tlb), &tables->translations[tlb]);
	json_end_array(out);
	write_property(out, "locked", &tables->locked, &tables->all);
	write_property(out, "contended", &tables->contended, &tables->all);
	write_instructions(tables, analysis, out);

	analysis_begin_table(analysis, out, "mappings", &mappings);
	for (size_t i = 0; i < mappings.count; i++) {
		const struct mapping_hist_entry *row = ranking_at(&mappings, i);

		write_row(out, "mapping", row->dso ? row->dso->path : NULL, &row->stat);
	}
	json_end_array(out);
	return 0;
}
