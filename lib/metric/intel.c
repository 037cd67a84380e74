#include "lib/metric/intel.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <ctype.h>

/* Intel's units, as its files in perf's format have them. A percentage is kept as a share. */
static const struct measure_row {
	const char *unit;
	const char *scale_and_unit;
} measure_rows[] = {
	{ "percent", "100%" },
	{ "per instruction", "1per_instr" },
	{ "per second", "1per_sec" },
	{ "MB/sec", "1MB/s" },
	{ "GT/sec", "1GT/s" },
	{ "GHz", "1GHz" },
	{ "ns", "1ns" },
	{ "Watts", "1Watts" },
};

/* Nodes that Intel has renamed. Either name finds the one that the tables have. */
static const char *const renamed_nodes[][2] = {
	{ "DRAM_Bound", "L3_Miss_Bound" },
	{ "L1_Hit_Latency", "L1_Latency_Dependency" },
	{ "Bottleneck_Cache_Memory_Bandwidth", "Bottleneck_Data_Cache_Memory_Bandwidth" },
	{ "Bottleneck_Cache_Memory_Latency", "Bottleneck_Data_Cache_Memory_Latency" },
};

const char *intel_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static const json_t *metrics_of(const struct table_file *file)
{
	return file->kind == TABLE_PERF_METRICS ? file->json
	                                        : json_object_get(file->json, "Metrics");
}

static bool has_uncore_event(const json_t *metric)
{
	const json_t *events = json_object_get(metric, "Events");

	for (size_t i = 0; i < json_array_size(events); i++) {
		const char *name = intel_text(json_array_get(events, i), "Name");

		if (text_after(name, "UNC_") || text_after(name, "FREERUN_"))
			return true;
	}
	return strcasestr(intel_text(metric, "MetricExpr"), "UNC_");
}

static struct intel_metric metric_from(const struct pmud_encoder *encoder,
                                       const struct table_file *file, const json_t *json)
{
	const char *unit = intel_text(json, "UnitOfMeasure");
	struct intel_metric metric = {
		.json = json,
		.in_perf_format = file->kind == TABLE_PERF_METRICS,
		.name = intel_text(json, "MetricName"),
		.description = intel_text(json, "BriefDescription"),
		.scale_and_unit = intel_text(json, "ScaleUnit"),
		.is_tma = text_equal(intel_text(json, "Category"), "TMA"),
		.is_percent = text_equal(unit, "percent"),
		.uses_uncore = has_uncore_event(json),
	};

	if (encoder->pmus->n_cores > 1 && (metric.in_perf_format || !metric.uses_uncore))
		metric.pmu = file->pmu;
	for (size_t i = 0; i < ARRAY_SIZE(measure_rows); i++)
		if (text_equal(measure_rows[i].unit, unit))
			metric.scale_and_unit = measure_rows[i].scale_and_unit;
	return metric;
}

/* Subtracts the number of metrics in files of that kind from *index, if it is past them. */
static int get_of_kind(const struct pmud_encoder *encoder, enum table_kind kind, size_t *index,
                       struct intel_metric *ret, struct pmud_error *error)
{
	const struct table_file *file = NULL;
	int r = 0;

	while ((r = tables_next(encoder->tables, kind, NULL, &file, error)) > 0) {
		const json_t *json = json_array_get(metrics_of(file), *index);

		if (json) {
			*ret = metric_from(encoder, file, json);
			break;
		}
		*index -= json_array_size(metrics_of(file));
	}
	return r;
}

int intel_metric_get(const struct pmud_encoder *encoder, size_t index, struct intel_metric *ret,
                     struct pmud_error *error)
{
	const int r = get_of_kind(encoder, TABLE_PERF_METRICS, &index, ret, error);

	return r != 0 ? r : get_of_kind(encoder, TABLE_METRICS, &index, ret, error);
}

static int find_in_kind(const struct pmud_encoder *encoder, enum table_kind kind, const char *name,
                        bool exactly, struct intel_metric *ret, struct pmud_error *error)
{
	const struct table_file *file = NULL;
	int r = 0;

	while ((r = tables_next(encoder->tables, kind, NULL, &file, error)) > 0) {
		const json_t *metrics = metrics_of(file);

		for (size_t i = 0; i < json_array_size(metrics); i++) {
			const json_t *json = json_array_get(metrics, i);
			const char *own = intel_text(json, "MetricName");

			if (exactly ? !text_equal(own, name) : !text_equal_fold(own, name))
				continue;
			*ret = metric_from(encoder, file, json);
			return 1;
		}
	}
	return r;
}

static int find_in_perf_format(const struct pmud_encoder *encoder, const char *name,
                               struct intel_metric *ret, struct pmud_error *error)
{
	const int r = find_in_kind(encoder, TABLE_PERF_METRICS, name, false, ret, error);
	struct intel_name full;

	if (r != 0 || !text_after(name, "tma_"))
		return r;

	/* The formulas in some of these files refer to tma_bottleneck_X as tma_X. */
	snprintf(full.text, sizeof(full.text), "tma_bottleneck_%s", text_after(name, "tma_"));
	return find_in_kind(encoder, TABLE_PERF_METRICS, full.text, false, ret, error);
}

static int find_in_intel_format(const struct pmud_encoder *encoder, const char *name,
                                uint32_t flags, struct intel_metric *ret, struct pmud_error *error)
{
	const char *unprefixed = text_after_fold(name, "tma_");
	const bool exactly = (flags & INTEL_IN_FORMULA) && !unprefixed;

	if (unprefixed)
		name = unprefixed;

	int r = find_in_kind(encoder, TABLE_METRICS, name, exactly, ret, error);

	for (size_t i = 0; r == 0 && i < 2 * ARRAY_SIZE(renamed_nodes); i++) {
		const char *const *names = renamed_nodes[i / 2];

		if (text_equal_fold(names[i % 2], name))
			r = find_in_kind(encoder, TABLE_METRICS, names[1 - i % 2], true, ret,
			                 error);
	}
	return r > 0 && unprefixed && !ret->is_tma ? 0 : r;
}

int intel_metric_find(const struct pmud_encoder *encoder, const char *name, uint32_t flags,
                      struct intel_metric *ret, struct pmud_error *error)
{
	int r = 0;

	if (flags & INTEL_FOR_DEVICE)
		r = find_in_intel_format(encoder, name, flags, ret, error);
	if (r == 0)
		r = find_in_perf_format(encoder, name, ret, error);
	if (r == 0)
		r = find_in_intel_format(encoder, name, flags, ret, error);
	return r;
}

struct intel_name intel_perf_name(const struct intel_metric *metric)
{
	struct intel_name name;

	snprintf(name.text, sizeof(name.text), "tma_%s", metric->name);
	for (char *p = name.text; *p != '\0'; p++)
		*p = (char)tolower((uint8_t)*p);
	return name;
}

const char *intel_why_no_metrics(const struct pmud_encoder *encoder)
{
	if (!text_after(encoder->cpu.name, "GenuineIntel"))
		return "named metrics come from Intel's tables, and this processor is not Intel's";
	return tables_why_missing(encoder->tables, TABLE_METRICS);
}

int intel_latency(const struct pmud_encoder *encoder, const char *event, double *ret,
                  struct pmud_error *error)
{
	const struct table_file *file = NULL;
	int r = 0;

	while ((r = tables_next(encoder->tables, TABLE_LATENCIES, NULL, &file, error)) > 0) {
		const json_t *mean = json_object_get(
			json_object_get(json_object_get(file->json, "Data"), event), "MEAN");

		*ret = json_number_value(mean);
		if (json_is_number(mean))
			break;
	}
	return r;
}
