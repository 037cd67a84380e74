#include "lib/metric/intel.h"

#include "lib/base/error.h"

static const char *get_text(const json_t *json, const char *key)
{
	const char *text = json_string_value(json_object_get(json, key));

	return text ? text : "";
}

int intel_metric_get(const struct pmud_encoder *encoder, size_t index, struct intel_metric *ret,
                     struct pmud_error *error)
{
	const struct table_file *file = NULL;
	int r = 0;

	while ((r = tables_next(encoder->tables, TABLE_METRICS, NULL, &file, error)) > 0) {
		const json_t *json = json_array_get(file->json, index);

		if (!json) {
			index -= json_array_size(file->json);
			continue;
		}
		*ret = (struct intel_metric){
			.name = get_text(json, "MetricName"),
			.formula = get_text(json, "MetricExpr"),
			.description = get_text(json, "BriefDescription"),
			.scale_and_unit = get_text(json, "ScaleUnit"),
			.pmu = encoder->pmus->n_cores > 1 ? file->pmu : NULL,
		};
		break;
	}
	return r;
}

/* The formulas in some of Intel's files refer to tma_bottleneck_X as tma_X. */
static bool is_short_for(const char *name, const char *full)
{
	const char *rest = text_after(full, "tma_bottleneck_");

	return rest && text_after(name, "tma_") && text_equal(text_after(name, "tma_"), rest);
}

int intel_metric_find(const struct pmud_encoder *encoder, const char *name,
                      struct intel_metric *ret, struct pmud_error *error)
{
	struct intel_metric metric;
	bool found = false;
	int r = 0;

	for (size_t i = 0; (r = intel_metric_get(encoder, i, &metric, error)) > 0; i++) {
		const bool exact = text_equal_fold(metric.name, name);

		if (!exact && !is_short_for(name, metric.name))
			continue;
		*ret = metric;
		found = true;
		if (exact)
			break;
	}
	return r < 0 ? r : found;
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
			return 0;
	}
	return r < 0 ? r
	             : error_set(error, -ENODEV,
	                         "it needs the retirement latency of %.80s, which takes sampling, "
	                         "and Intel's tables give no mean for it",
	                         event);
}
