#include "lib/event/libpfm-errata.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/codec/perfevtsel.h"

static const enum pmud_perfevtsel_field modifier_fields[] = {
	PMUD_SEL_CNT_MASK,   PMUD_SEL_INV,   PMUD_SEL_EDGE,
	PMUD_SEL_ANY_THREAD, PMUD_SEL_IN_TX, PMUD_SEL_IN_TXCP,
};

static int encode_terms(const char *terms, enum event_source source, const char *origin,
                        struct pmud_event *ret, struct pmud_error *error)
{
	_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};

	ret->source = source;
	ret->origin = strdup(origin);
	if (!ret->origin || sysfs_pmu_add_usual_terms(&pmu, CPU_VENDOR_INTEL) < 0)
		return error_oom(error);

	const int r = sysfs_pmu_apply_text(&pmu, terms, &(struct syntax_terms){}, ret, error);

	return r < 0 ? r : 1;
}

/*
 * Encodes the name from Intel's tables or cores.txt. Returns 1, or 0 if neither has it. The tables
 * are skipped for an event of another processor model, which they do not describe.
 */
static int encode_corrected(const struct pmud_event *event, const char *name,
                            const struct tables *tables, struct pmud_event *ret,
                            struct pmud_error *error)
{
	struct table_match match;
	struct cpu_model cpu;

	if (!libpfm_model_intel_cpu(event->origin, &cpu))
		return 0;

	const int r = event->foreign ? 0 : tables_search(tables, "cpu", name, &match, error);

	if (r != 0)
		return r < 0 ? r
		             : encode_terms(match.event->terms, EVENT_SOURCE_TABLES,
		                            match.file->path, ret, error);

	const struct cpu_db_row *core = cpu_db_core(&cpu, "cpu");
	const struct cpu_db_row *row = cpu_db_find(core, "event", name);

	return row ? encode_terms(row->text, EVENT_SOURCE_BUILT_IN, core->name, ret, error) : 0;
}

static void replace_code(struct pmud_event *event, const struct libpfm_parse *parse,
                         struct pmud_event *corrected)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t config = corrected->attr.config;

	if (config == parse->plain_config && corrected->attr.config1 == parse->plain_config1)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(modifier_fields); i++) {
		const uint64_t mask = perfevtsel_mask(modifier_fields[i]);

		if ((attr->config ^ parse->plain_config) & mask)
			config = (config & ~mask) | (attr->config & mask);
	}
	attr->config = config;
	if (attr->config1 == parse->plain_config1)
		attr->config1 = corrected->attr.config1;
	event->source = corrected->source;
	free(event->origin);
	event->origin = TAKE(corrected->origin);
}

/* Whether config has the same event code as single, and all of single's unit mask bits. */
static bool includes_unit_mask(uint64_t config, uint64_t single)
{
	return !((config ^ single) & perfevtsel_mask(PMUD_SEL_EVENT_SELECT)) &&
	       !(single & ~config & perfevtsel_mask(PMUD_SEL_UNIT_MASK));
}

int libpfm_errata_apply(struct pmud_event *event, const struct libpfm_parse *parse,
                        const struct tables *tables, struct pmud_error *error)
{
	for (size_t i = 0; i < parse->names.count; i++) {
		_cleanup_(event_deinit) struct pmud_event corrected = {};
		const char *name = parse->names.items[i];
		const int r = encode_corrected(event, name, tables, &corrected, error);

		if (r < 0)
			return r;
		if (r > 0 && parse->names.count == 1)
			replace_code(event, parse, &corrected);
		else if (r > 0 && !includes_unit_mask(event->attr.config, corrected.attr.config))
			return error_set(error, -EINVAL,
			                 "libpfm4 has a wrong code for %s, so it cannot be joined "
			                 "with other unit masks; count it by itself",
			                 name);
	}
	return 0;
}
