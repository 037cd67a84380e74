#include "lib/report/analysis.h"

#include "lib/base/json-writer.h"

enum {
	/* Each may cost the line table of another compilation unit. */
	ROWS_WITH_LINES = 100
};

void share_merge(struct share *share, const struct share *other)
{
	share->samples += other->samples;
	share->events += other->events;
	share->timed_events += other->timed_events;
	share->latency_sum += other->latency_sum;
}

void share_write(const struct share *share, struct buffer *out)
{
	json_write_count(out, "samples", share->samples);
	json_write_count(out, "events", share->events);
	analysis_write_ratio(out, "meanLatency", share->latency_sum, (double)share->timed_events);
}

double share_row_events(const void *row)
{
	const struct share *share = &((const struct share_row *)row)->share;

	return share->samples > 0 ? (double)share->events : -1;
}

void analysis_write_ratio(struct buffer *out, const char *key, double dividend, double divisor)
{
	if (divisor > 0)
		json_write_float(out, key, dividend / divisor);
}

void analysis_want_line(struct analysis *analysis, size_t place, uint64_t site)
{
	if (place < ROWS_WITH_LINES)
		symbolizer_want_srcline(analysis->symbols, (uint32_t)site);
}

static void write_function(const struct symbol *function, struct buffer *out)
{
	const struct dso *file = function->file;

	json_write_string(out, "symbol", function->name);
	json_write_string(out, "file",
	                  !file                       ? NULL
	                  : file->kind == DSO_KSYMBOL ? "[generated]"
	                                              : file->path);
}

void analysis_write_code(const struct analysis *analysis, struct buffer *out, const char *key,
                         uint64_t number)
{
	const struct location *site = symbolizer_location(analysis->symbols, (uint32_t)number);
	const struct dso *file = site->place.file;
	const bool is_in_file = file && file->kind <= DSO_VDSO;

	json_begin_object(out, key);
	write_function(site->function, out);
	if (site->function_address != 0)
		json_write_count(out, "symbolOffset", site->address - site->function_address);
	if (site->has_address || !is_in_file)
		json_write_hex(out, "address", site->address);
	if (is_in_file)
		json_write_hex(out, "offset", site->place.offset);
	if (site->source) {
		json_write_string(out, "source", site->source);
		json_write_count(out, "line", site->line);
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
	for (size_t i = 0; i < analysis->sites.count; i++) {
		struct site_share *row = hashmap_at(&analysis->sites, i);
		const struct site_share *kept = hashmap_get(part, row->site, 0);

		row->share = kept ? kept->share : (struct share){};
	}
}

uint64_t analysis_events(const struct analysis *analysis)
{
	uint64_t events = 0;

	for (size_t i = 0; i < analysis->sites.count; i++)
		events +=
			((const struct site_share *)hashmap_at(&analysis->sites, i))->share.events;
	return events;
}

int analysis_sum_functions(struct analysis *analysis, const struct hashmap *sites)
{
	for (size_t i = 0; i < sites->count; i++) {
		const struct site_share *row = hashmap_at(sites, i);
		const struct location *site = symbolizer_location(analysis->symbols, row->site);
		struct function_share *sum =
			hashmap_ensure(&analysis->functions, site->function->index, 0);

		if (!sum)
			return -ENOMEM;
		share_merge(&sum->self, &row->share);
	}
	return 0;
}

int analysis_write_functions(struct analysis *analysis, struct buffer *out, const char *key,
                             ranking_score score)
{
	_cleanup_(ranking_deinit) struct ranking ranking = {};

	if (ranking_init(&ranking, &analysis->functions, score, analysis->limits.functions) < 0)
		return -ENOMEM;
	analysis_begin_table(analysis, out, key, &ranking);
	for (size_t i = 0; i < ranking.count; i++) {
		const struct function_share *row = ranking_at(&ranking, i);

		json_begin_object(out, NULL);
		write_function(symbolizer_symbol(analysis->symbols, (uint32_t)row->key.a), out);
		share_write(&row->self, out);
		if (row->total.samples > 0) {
			json_write_count(out, "totalSamples", row->total.samples);
			json_write_count(out, "totalEvents", row->total.events);
		}
		json_end_object(out);
	}
	json_end_array(out);
	return 0;
}
