#include "lib/report/memory-tables.h"

#include "lib/base/json-writer.h"

enum {
	/* A mapping with less than one part in this many is not worth a note. */
	NOTABLE_PARTS = 100
};

struct mapping_row {
	struct hash_key key;
	struct share share;
	/* One of the files with that path, or NULL. */
	const struct dso *file;
};

void memory_tables_init(struct memory_tables *tables, const struct evsel *event,
                        enum memory_operation operation)
{
	*tables = (struct memory_tables){
		.event = event,
		.operation = operation,
		.latencies = LATENCIES_EMPTY,
		.sites = HASHMAP_OF(struct site_share),
		.mappings = HASHMAP_OF(struct mapping_row),
	};
}

void memory_tables_deinit(struct memory_tables *tables)
{
	latencies_deinit(&tables->latencies);
	hashmap_deinit(&tables->sites);
	hashmap_deinit(&tables->mappings);
	ranking_deinit(&tables->top_instructions);
}

static void property_add(struct property *property, bool is_told, bool yes,
                         const struct record_sample *sample)
{
	property->is_told |= is_told;
	if (yes)
		share_add(&property->yes, sample->period, sample->weight);
}

static int add_mapping(struct memory_tables *tables, const struct record_sample *sample,
                       const struct map *mapping)
{
	const char *path = mapping ? mapping->file->path : NULL;
	struct mapping_row *row = hashmap_ensure(&tables->mappings, (uintptr_t)path, 0);

	if (!row)
		return -ENOMEM;
	row->file = mapping ? mapping->file : NULL;
	share_add(&row->share, sample->period, sample->weight);
	return 0;
}

int memory_tables_add(struct memory_tables *tables, const struct record_sample *sample,
                      const struct memory_access *access, const struct map *mapping, uint32_t site)
{
	struct site_share *at_ip = hashmap_ensure(&tables->sites, site, 0);

	if (!at_ip)
		return -ENOMEM;
	at_ip->site = site;
	share_add(&at_ip->share, sample->period, sample->weight);
	share_add(&tables->all, sample->period, sample->weight);
	share_add(&tables->levels[access->level], sample->period, sample->weight);
	share_add(&tables->translations[access->tlb], sample->period, sample->weight);
	property_add(&tables->locked, access->lock_known, access->locked, sample);
	property_add(&tables->contended, access->snoop_known, access->hitm || access->peer, sample);
	tables->is_ibs |= access->is_ibs;

	/* Nothing waits for a store, so its time is no latency in that sense. */
	if (tables->operation != MEMORY_STORE &&
	    latencies_add(&tables->latencies, sample->period, sample->weight) < 0)
		return -ENOMEM;
	return sample->address != 0 ? add_mapping(tables, sample, mapping) : 0;
}

static double time_spent(const void *row)
{
	const struct share *share = &((const struct share_row *)row)->share;

	return share->timed_events > 0 ? share->latency_sum : -1;
}

/*
 * The kernel records neither munmap nor mremap. So memory that was moved lies in no known mapping,
 * or in one that has gone. Files of data come and go, where programs and libraries mostly stay.
 */
static int note_moves(const struct memory_tables *tables, struct record_source *source)
{
	uint64_t all = 0;
	uint64_t unknown = 0;
	uint64_t in_files = 0;

	for (size_t i = 0; i < tables->mappings.count; i++) {
		const struct mapping_row *row = hashmap_at(&tables->mappings, i);

		all += row->share.events;
		if (!row->file)
			unknown += row->share.events;
		else if (row->file->kind == DSO_FILE && !row->file->has_code)
			in_files += row->share.events;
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

/* The models on which Linux's driver never sets HITM, since they lack the bit that tells. */
static bool is_zen3(const struct cpu_model *cpu)
{
	return cpu->family == 0x19 &&
	       (cpu->model <= 0x0f || (cpu->model >= 0x20 && cpu->model <= 0x5f));
}

/* IBS has no way to say no, so its silence is a no wherever it could have said yes. */
static int interpret_ibs(struct memory_tables *tables, struct record_source *source)
{
	struct cpu_model cpu;

	tables->locked.is_told = true;
	if (tables->operation != MEMORY_LOAD || tables->contended.is_told)
		return 0;
	if (!record_source_cpu_model(source, &cpu) || cpu.vendor != CPU_VENDOR_AMD)
		return record_source_note(
			source, "No load was a HITM, but Zen 3 cannot report one, and the "
				"recording does not say which processor it is from.");
	if (is_zen3(&cpu))
		return record_source_note(source,
		                          "Zen 3 cannot report HITM, so contended cache lines go "
		                          "unseen on this processor.");
	tables->contended.is_told = true;
	return 0;
}

int memory_tables_rank(struct memory_tables *tables, struct analysis *analysis)
{
	struct ranking *top = &tables->top_instructions;

	tables->is_ibs = tables->operation != MEMORY_OPERATION_UNKNOWN &&
	                 (tables->is_ibs || evsel_is_ibs(analysis->source, tables->event));
	if ((tables->is_ibs && interpret_ibs(tables, analysis->source) < 0) ||
	    ranking_init(top, &tables->sites,
	                 tables->latencies.all.samples > 0 ? time_spent : share_row_events,
	                 analysis->limits.others) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < top->count; i++)
		analysis_want_line(analysis, i,
		                   ((const struct site_share *)ranking_at(top, i))->site);
	return note_moves(tables, analysis->source);
}

void memory_tables_write_levels(const struct memory_tables *tables, struct buffer *out)
{
	for (enum memory_level level = 0; level < MEMORY_LEVEL_COUNT; level++) {
		if (tables->levels[level].samples == 0)
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "operation", memory_operation_name(tables->operation));
		json_write_string(out, "level", memory_level_name(level));
		share_write(&tables->levels[level], out);
		json_end_object(out);
	}
}

static void write_scope(const struct memory_tables *tables, struct buffer *out)
{
	if (!tables->event) {
		json_write_null(out, "scope");
		return;
	}

	const struct evsel_name common = evsel_base_name(tables->event);
	const uint32_t min_latency = evsel_min_latency(tables->event);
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
                      const struct share *share)
{
	json_begin_object(out, NULL);
	json_write_string(out, key, name);
	share_write(share, out);
	json_end_object(out);
}

static void write_property(struct buffer *out, const char *key, const struct property *property,
                           const struct share *all)
{
	if (!property->is_told) {
		json_write_null(out, key);
		return;
	}
	json_begin_object(out, key);
	share_write(&property->yes, out);
	analysis_write_ratio(out, "share", (double)property->yes.events, (double)all->events);
	json_end_object(out);
}

static void write_instructions(const struct memory_tables *tables, struct analysis *analysis,
                               struct buffer *out)
{
	const struct ranking *top = &tables->top_instructions;

	analysis_begin_table(analysis, out, "instructions", top);
	for (size_t i = 0; i < top->count; i++) {
		const struct site_share *row = ranking_at(top, i);

		json_begin_object(out, NULL);
		analysis_write_code(analysis, out, "code", row->site);
		share_write(&row->share, out);
		if (row->share.timed_events > 0)
			analysis_write_ratio(out, "latencyShare", row->share.latency_sum,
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
	if (latencies_write(&tables->latencies, "latency", out) < 0 ||
	    ranking_init(&mappings, &tables->mappings, share_row_events, analysis->limits.others) <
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
		const struct mapping_row *row = ranking_at(&mappings, i);

		write_row(out, "mapping", row->file ? row->file->path : NULL, &row->share);
	}
	json_end_array(out);
	return 0;
}
