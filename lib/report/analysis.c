#include "lib/report/analysis.h"

enum {
	/*
	 * How many of a table's top rows get source lines. Each row may require decoding another
	 * compilation unit.
	 */
	ROWS_WITH_LINES = 100
};

#define ROW(kind, name, section) &name##_analysis,
const struct analysis_kind *const analysis_kinds[N_SAMPLE_KINDS] = { FOR_EACH_SAMPLE_KIND(ROW) };

void analysis_want_srcline(struct analysis *analysis, size_t rank, uint64_t location)
{
	if (rank < ROWS_WITH_LINES)
		symbolizer_want_srcline(analysis->symbolizer, (uint32_t)location);
}

void analysis_write_symbol(const struct symbol *symbol, struct buffer *out)
{
	const struct dso *dso = symbol->dso;
	const char *path = dso ? dso->path : NULL;

	json_write_string(out, "symbol", symbol->name);
	json_write_string(out, "file", dso && dso->kind == DSO_KSYMBOL ? "[generated]" : path);
	if (symbol->start != 0)
		json_write_hex(out, "start", symbol->start);
	if (symbol->build != 0)
		json_write_count(out, "build", symbol->build);
	if ((symbol->start != 0 || symbol->build != 0) && symbol->build_id.size > 0)
		json_write_string(out, "buildId", build_id_text(&symbol->build_id).text);
	if (symbol->is_inlined)
		json_write_bool(out, "inlined", true);
}

void analysis_write_location(const struct analysis *analysis, struct buffer *out, const char *key,
                             uint64_t index)
{
	const struct location *location =
		symbolizer_location(analysis->symbolizer, (uint32_t)index);
	const struct dso *dso = location->position.dso;
	const bool is_in_file = dso && dso->kind <= DSO_VDSO;

	json_begin_object(out, key);
	analysis_write_symbol(location->symbol, out);
	if (location->symbol_address != 0)
		json_write_count(out, "symbolOffset", location->address - location->symbol_address);
	if (location->has_address || !is_in_file)
		json_write_hex(out, "address", location->address);
	if (is_in_file)
		json_write_hex(out, "offset", location->position.offset);
	if (location->source) {
		json_write_string(out, "source", location->source);
		json_write_count(out, "line", location->line);
	}
	json_end_object(out);
}

void analysis_note_omitted(struct analysis *analysis, const char *key, size_t rows)
{
	if (rows == 0)
		return;
	json_begin_object(&analysis->omitted, NULL);
	json_write_string(&analysis->omitted, "table", key);
	json_write_count(&analysis->omitted, "rows", rows);
	json_end_object(&analysis->omitted);
}

void analysis_begin_table(struct analysis *analysis, struct buffer *out, const char *key,
                          const struct ranking *ranking)
{
	analysis_note_omitted(analysis, key, ranking->omitted);
	json_begin_array(out, key);
}

int analysis_write_omitted(const struct analysis *analysis, struct buffer *out)
{
	json_begin_array(out, "omitted");
	buffer_puts(out, buffer_text(&analysis->omitted));
	json_end_array(out);
	return buffer_status(&analysis->omitted);
}

void analysis_restrict(struct analysis *analysis, const struct hashmap *part)
{
	analysis->events = 0;
	for (size_t i = 0; i < analysis->locations.count; i++) {
		struct location_hist_entry *row = hashmap_at(&analysis->locations, i);
		const struct location_hist_entry *kept = hashmap_get(part, row->location, 0);

		row->stat = kept ? kept->stat : (struct hist_stat){};
		analysis->events += row->stat.events;
	}
}

static int sum_owners(struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->owned_locations.count; i++) {
		const struct hist_entry *row = hashmap_at(&analysis->owned_locations, i);
		const uint32_t location = (uint32_t)row->key.a;
		const struct symbol *symbol =
			symbolizer_location(analysis->symbolizer, location)->symbol;

		if (row->key.a == owned_location_key(analysis->table_set, location) &&
		    owner_hist_add_self(&analysis->owner_hist, symbol->index, (uint32_t)row->key.b,
		                        &row->stat) < 0)
			return -ENOMEM;
	}
	return 0;
}

int analysis_sum_symbols(struct analysis *analysis, const struct hashmap *locations)
{
	for (size_t i = 0; i < locations->count; i++) {
		const struct location_hist_entry *row = hashmap_at(locations, i);
		const struct location *location =
			symbolizer_location(analysis->symbolizer, row->location);
		struct symbol_hist_entry *sum =
			hashmap_ensure(&analysis->symbol_hist, location->symbol->index, 0);

		if (!sum)
			return -ENOMEM;
		hist_stat_merge(&sum->self, &row->stat);
	}
	return sum_owners(analysis);
}

static double total_events(const void *row)
{
	return (double)((const struct symbol_hist_entry *)row)->total.events;
}

static void write_owners_of(const struct analysis *analysis, uint32_t symbol, struct buffer *out)
{
	const size_t omitted = owner_hist_write(&analysis->owner_hist, analysis->owners, symbol,
	                                        analysis->limits.owners, out);

	if (omitted > 0)
		json_write_count(out, "omittedOwners", omitted);
}

static int write_symbol_table(struct analysis *analysis, struct buffer *out, const char *key,
                              bool by_total)
{
	const ranking_score score = by_total ? total_events : hist_entry_events;
	_cleanup_(ranking_deinit) struct ranking ranking = {};

	if (ranking_init(&ranking, &analysis->symbol_hist, score, analysis->limits.symbol_rows) < 0)
		return -ENOMEM;
	if (analysis->owners && owner_hist_sort(&analysis->owner_hist, by_total) < 0)
		return -ENOMEM;
	analysis_begin_table(analysis, out, key, &ranking);
	for (size_t i = 0; i < ranking.count; i++) {
		const struct symbol_hist_entry *row = ranking_at(&ranking, i);

		json_begin_object(out, NULL);
		analysis_write_symbol(symbolizer_symbol(analysis->symbolizer, (uint32_t)row->key.a),
		                      out);
		hist_stat_write(&row->self, out);
		hist_stat_write_effective(&row->self, out);
		hist_stat_write_total(&row->total, out);
		if (analysis->owners)
			write_owners_of(analysis, (uint32_t)row->key.a, out);
		json_end_object(out);
	}
	json_end_array(out);
	return 0;
}

int analysis_write_symbols(struct analysis *analysis, struct buffer *out)
{
	const int r = write_symbol_table(analysis, out, "symbols", false);

	if (r < 0 || !analysis->owners)
		return r;

	const size_t omitted = owner_hist_write(&analysis->owner_hist, analysis->owners,
	                                        OWNER_HIST_ALL, analysis->limits.others, out);

	analysis_note_omitted(analysis, "owners", omitted);
	return 0;
}

int analysis_write_totals(struct analysis *analysis, struct buffer *out)
{
	return write_symbol_table(analysis, out, "totals", true);
}
