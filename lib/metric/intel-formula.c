#include "lib/metric/intel-formula.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"

#include <ctype.h>

#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789."

enum {
	/* In bytes. Intel's longest comes to a tenth of this. */
	FORMULA_LENGTH_MAX = 1024 * 1024
};

static const struct constant_row {
	const char *name;
	const char *text;
	/* If not NULL, these replace text in a metric of TMA, and in one of uncore events. */
	const char *in_tma;
	const char *in_uncore;
} constant_rows[] = {
	{ "HYPERTHREADING_ON", .text = "#smt_on" },
	{ "THREADS_PER_CORE", .text = "(1 + #smt_on)" },
	{ "SOCKET_COUNT", .text = "#num_packages" },
	{ "NUM_CPUS", .text = "#num_cpus_online" },
	{ "system.sockets[0].cpus.count * system.socket_count", .text = "#num_cpus_online" },
	{ "DURATIONTIMEINSECONDS", .text = "duration_time" },
	{ "DURATIONTIMEINMILLISECONDS", .text = "(1000 * duration_time)" },
	/* Whatever the name says, TMA divides this by the time, so there it is one CPU's ticks. */
	{ "SYSTEM_TSC_FREQ", "#system_tsc_freq", .in_tma = "(#system_tsc_freq * duration_time)" },
	{ "TSC", "TSC", .in_tma = "(#system_tsc_freq * duration_time)" },
	/* These two stand for the instances of a PMU that were summed. A reading has only one. */
	{ "CHAS_PER_SOCKET", .text = "1" },
	{ "CORES_PER_SOCKET", "(#num_cores / #num_packages)", .in_uncore = "1" },
	/* The formulas multiply these raw counts by their units, and Linux gives joules. */
	{ "FREERUN_PKG_ENERGY_STATUS", .text = "(\"power/energy-pkg/\" / 61e-6)" },
	{ "FREERUN_DRAM_ENERGY_STATUS", .text = "(\"power/energy-ram/\" / 15.6e-6)" },
};

/* Intel's filters, and the terms that Linux has for them. */
static const struct filter_row {
	const char *key;
	const char *term;
	/* Appended to the hexadecimal value, to shift it. */
	const char *zeros;
} filter_rows[] = {
	{ "ocr_msr_val=", "config1", "" },
	{ "filter1=", "config1", "00000000" },
	{ "opc=", "filter_opc", "" },
	{ "tid=", "filter_tid", "" },
};

/* The element of the object's array of that key whose Alias is the word, or NULL. */
static const json_t *find_alias(const json_t *object, const char *key, const char *word)
{
	const json_t *array = json_object_get(object, key);

	for (size_t i = 0; i < json_array_size(array); i++)
		if (text_equal(intel_text(json_array_get(array, i), "Alias"), word))
			return json_array_get(array, i);
	return NULL;
}

/* Returns false if the name is not a constant's. Some constants have a number as their name. */
static bool write_constant(struct buffer *out, const struct intel_metric *metric, const char *name)
{
	double number = 0;

	if (text_to_double(name, NULL, &number) == 0) {
		buffer_puts(out, name);
		return true;
	}
	for (const struct constant_row *row = constant_rows;
	     row < constant_rows + ARRAY_SIZE(constant_rows); row++) {
		if (!text_equal_fold(row->name, name))
			continue;
		if (metric->uses_uncore && row->in_uncore)
			buffer_puts(out, row->in_uncore);
		else
			buffer_puts(out, metric->is_tma && row->in_tma ? row->in_tma : row->text);
		return true;
	}
	return false;
}

static const struct filter_row *find_filter(const char *attribute)
{
	for (size_t i = 0; i < ARRAY_SIZE(filter_rows); i++)
		if (text_after(attribute, filter_rows[i].key))
			return &filter_rows[i];
	return NULL;
}

/* The encoder knows Intel's other attributes, such as :c1 and :SUP, so they stay as they are. */
static void write_event(struct buffer *out, const struct intel_metric *metric, const char *name)
{
	_cleanup_(buffer_deinit) struct buffer event = {};
	_cleanup_(buffer_deinit) struct buffer terms = {};
	_cleanup_free_ char *copy = strdup(name);
	bool of_one_socket = false;

	for (char *rest = copy, *word = NULL; (word = strsep(&rest, ":"));) {
		const struct filter_row *filter = find_filter(word);

		if (filter)
			buffer_printf(&terms, "%c%s=%s%s", metric->pmu ? ',' : ':', filter->term,
			              word + strlen(filter->key), filter->zeros);
		else if (text_equal(word, "one_unit"))
			of_one_socket = true;
		else if (text_equal(word, "retire_latency"))
			buffer_puts(&event, ":R");
		else if (!text_equal(word, "perf_metrics"))
			buffer_printf(&event, "%s%s", word == copy ? "" : ":", word);
	}

	out->failed |= !copy || event.failed || terms.failed;
	if (of_one_socket)
		buffer_printf(out, "(\"%s%s\" / #num_packages)", buffer_text(&event),
		              buffer_text(&terms));
	else if (metric->pmu && terms.length > 0)
		buffer_printf(out, "\"cpu/%s%s/\"", buffer_text(&event), buffer_text(&terms));
	else
		buffer_printf(out, "\"%s%s\"", buffer_text(&event), buffer_text(&terms));
}

/*
 * A formula with a default for a retirement latency tests "LATENCY >= 0". Returns 1 if rest is the
 * end of that test and the tables have no latency, so that the test is to fail.
 */
static int tests_unknown_latency(const struct pmud_encoder *encoder, const char *name,
                                 const char *rest, struct pmud_error *error)
{
	double mean = 0;

	if (!text_ends_with(name, ":retire_latency") ||
	    !(text_after(rest, " > = 0 ") || text_after(rest, " >= 0 ")))
		return 0;

	_cleanup_free_ char *event = strndup(name, strcspn(name, ":"));
	const int r = event ? intel_latency(encoder, event, &mean, error) : error_oom(error);

	return r < 0 ? r : !r;
}

/* rest is what follows the word in the formula. */
static int write_word(struct buffer *out, const struct pmud_encoder *encoder,
                      const struct intel_metric *metric, const char *word, const char *rest,
                      struct pmud_error *error)
{
	static const char *const keywords[] = { "if", "else", "min", "max" };
	const json_t *event = find_alias(metric->json, "Events", word);
	const json_t *listed = event ?: find_alias(metric->json, "Constants", word);
	const char *name = listed ? intel_text(listed, "Name") : word;

	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		if (text_equal(keywords[i], word)) {
			buffer_puts(out, word);
			return 0;
		}
	}
	if (write_constant(out, metric, name))
		return 0;
	if (!event)
		return error_set(error, -EINVAL, "pmud does not know its constant %.80s", name);

	const int r = tests_unknown_latency(encoder, name, rest, error);

	if (r > 0)
		buffer_puts(out, "-1");
	else
		write_event(out, metric, name);
	return MIN(r, 0);
}

/* Copies a number or one other character, and returns what follows it. */
static const char *copy_other(struct buffer *out, const char *text)
{
	const char *end = text + 1;
	double number = 0;

	if (isdigit((uint8_t)*text) && text_to_double(text, &end, &number) < 0)
		end = text + 1;
	buffer_append(out, text, (size_t)(end - text));
	return end;
}

static int write_formula(struct buffer *out, const struct pmud_encoder *encoder,
                         const struct intel_metric *metric, struct pmud_error *error)
{
	int r = 0;

	for (const char *p = intel_text(metric->json, "Formula"); r >= 0 && *p != '\0';) {
		const size_t length = strspn(p, WORD_CHARACTERS);
		struct intel_name word;

		if (out->length > FORMULA_LENGTH_MAX)
			return error_set(error, -E2BIG, "it is longer than %d bytes",
			                 FORMULA_LENGTH_MAX);
		if (text_after(p, "#NA")) {
			buffer_puts(out, "(0 / 0)");
			p += strlen("#NA");
		} else if (isalpha((uint8_t)*p)) {
			snprintf(word.text, sizeof(word.text), "%.*s", (int)length, p);
			p += length;
			/* a[0] is the event's first instance, and a reading has only one. */
			p = text_after(p, "[0]") ?: p;
			r = write_word(out, encoder, metric, word.text, p, error);
		} else {
			p = copy_other(out, p);
		}
	}
	return r;
}

int intel_metric_formula(const struct pmud_encoder *encoder, const struct intel_metric *metric,
                         char **ret, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	int r = 0;

	if (metric->in_perf_format) {
		buffer_puts(&out, intel_text(metric->json, "MetricExpr"));
	} else {
		buffer_puts(&out, metric->is_percent ? "(" : "");
		r = write_formula(&out, encoder, metric, error);
		buffer_puts(&out, metric->is_percent ? ") / 100" : "");
	}
	if (r < 0)
		return r;
	*ret = buffer_take(&out);
	return *ret ? 0 : error_oom(error);
}

/* Returns 1, or 0 if no metric has that LegacyName. */
static int find_by_legacy_name(const struct pmud_encoder *encoder, const char *name,
                               struct intel_metric *ret, struct pmud_error *error)
{
	const struct table_file *file = NULL;
	int r = 0;

	while ((r = tables_next(encoder->tables, TABLE_METRICS, NULL, &file, error)) > 0) {
		const json_t *metrics = json_object_get(file->json, "Metrics");

		for (size_t i = 0; i < json_array_size(metrics); i++) {
			const json_t *json = json_array_get(metrics, i);

			if (text_equal(intel_text(json, "LegacyName"), name))
				return intel_metric_find(encoder, intel_text(json, "MetricName"),
				                         INTEL_IN_FORMULA, ret, error);
		}
	}
	return r;
}

/* The files for Intel's small cores compare their percentages with shares, as in "> 0.20". */
static bool compares_with_shares(const char *formula)
{
	for (const char *p = formula; (p = strpbrk(p, "<>"));) {
		double limit = 0;

		p += strspn(p, "<>=( ");
		if (text_to_double(p, &p, &limit) == 0 && limit >= 1)
			return false;
	}
	return true;
}

/* The length of the alias or the LegacyName that the text starts with. */
static size_t reference_length(const char *text)
{
	const size_t length = strspn(text, WORD_CHARACTERS "%");

	return text_after(text + length, "(%)") ? length + strlen("(%)") : length;
}

int intel_metric_threshold(const struct pmud_encoder *encoder, const struct intel_metric *metric,
                           char **ret, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	const json_t *threshold = json_object_get(metric->json, "Threshold");
	const char *formula = json_string_value(threshold) ?: intel_text(threshold, "Formula");
	const bool in_shares = compares_with_shares(formula);

	*ret = NULL;
	for (const char *p = formula; *p != '\0' && out.length < FORMULA_LENGTH_MAX;) {
		if (!isalpha((uint8_t)*p)) {
			p = copy_other(&out, p);
			continue;
		}

		const size_t length = reference_length(p);
		struct intel_metric other;
		struct intel_name word;

		snprintf(word.text, sizeof(word.text), "%.*s", (int)length, p);
		p += length;

		const json_t *alias = find_alias(threshold, "ThresholdMetrics", word.text);
		const int r = find_by_legacy_name(
			encoder, alias ? intel_text(alias, "Value") : word.text, &other, error);

		if (r <= 0)
			return r;
		if (other.is_percent && !in_shares)
			buffer_printf(&out, "(100 * \"%s\")", other.name);
		else
			buffer_printf(&out, "\"%s\"", other.name);
	}
	if (*formula == '\0')
		return 0;
	*ret = buffer_take(&out);
	return *ret ? 0 : error_oom(error);
}

bool intel_metric_depends_on_smt(const struct intel_metric *metric)
{
	const json_t *constants = json_object_get(metric->json, "Constants");

	for (size_t i = 0; i < json_array_size(constants); i++)
		if (text_equal(intel_text(json_array_get(constants, i), "Name"),
		               "HYPERTHREADING_ON"))
			return true;
	return false;
}
