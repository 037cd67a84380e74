#include "lib/event/catalog.h"

#include "lib/base/error.h"
#include "lib/event/generic.h"
#include "lib/event/libpfm.h"
#include "lib/event/tracepoint.h"
#include "lib/event/uncore-units.h"

static void note_failure(struct catalog_visitor *visitor, int r)
{
	if (visitor->failure >= 0 && error_is_shortage(r))
		visitor->failure = r;
}

static void list_aliases(const struct pmu *pmu, struct catalog_visitor *visitor)
{
	const int kind_length = (int)pmu_kind_length(pmu);

	for (size_t i = 0; i < pmu->sysfs.aliases.count; i++) {
		const char *alias = pmu->sysfs.aliases.items[i];
		_cleanup_free_ char *terms = NULL;
		char name[2 * NAME_MAX];
		char kind[NAME_MAX];

		if (!sysfs_pmu_find_alias(&pmu->sysfs, alias))
			continue;
		note_failure(visitor, sysfs_pmu_read(&pmu->sysfs, "events", alias, &terms));
		snprintf(kind, sizeof(kind), "%.*s", kind_length, pmu->name);
		snprintf(name, sizeof(name), "%s/%s/", kind, alias);
		catalog_visit(visitor, pmu->core ? alias : name, kind, EVENT_SOURCE_SYSFS, terms);
	}
}

static void list_tables(const struct pmud_encoder *encoder, const char *pmu,
                        struct catalog_visitor *visitor)
{
	const struct table_file *file = NULL;
	int r = 0;

	while ((r = tables_next(encoder->tables, pmu ? TABLE_CORE : TABLE_UNCORE, pmu, &file,
	                        NULL)) > 0) {
		for (size_t i = 0; i < file->n_events; i++) {
			const struct table_event *event = &file->events[i];
			const struct unit_pmu unit =
				uncore_unit_pmu(encoder->pmus, event->unit ?: "");
			const struct catalog_entry entry = { event->name, pmu ?: unit.name,
				                             EVENT_SOURCE_TABLES,
				                             event->description,
				                             event->deprecated };

			catalog_visit_entry(visitor, &entry);
		}
	}
	note_failure(visitor, r);
}

static void list_built_in(const struct pmu *pmu, struct catalog_visitor *visitor)
{
	for (const struct cpu_db_row *core = pmu->core; core; core = cpu_db_parent(core)) {
		for (const struct cpu_db_row *row = core; (row = cpu_db_next(row));) {
			const bool usable = text_equal(row->key, "event") ||
			                    (pmu->assumed && text_equal(row->key, "alias"));

			if (usable && cpu_db_find(pmu->core, row->key, row->name) == row)
				catalog_visit(visitor, row->name, pmu->name, EVENT_SOURCE_BUILT_IN,
				              row->text);
		}
	}
}

static void list_tracepoints(const char *sysfs, struct catalog_visitor *visitor)
{
	_cleanup_(text_list_deinit) struct text_list names = {};

	note_failure(visitor, tracepoint_list(sysfs, "*:*", &names));
	for (size_t i = 0; i < names.count; i++)
		catalog_visit(visitor, names.items[i], "tracepoint", EVENT_SOURCE_TRACEFS, NULL);
}

/*
 * Whether the previous PMU in the set is another instance of the same kind, and so has the same
 * events.
 */
static bool repeats_kind(const struct pmu *pmu)
{
	const size_t length = pmu_kind_length(pmu);

	return pmu_kind_length(pmu - 1) == length && strncmp(pmu[-1].name, pmu->name, length) == 0;
}

int catalog_walk(const struct pmud_encoder *encoder, uint32_t flags,
                 struct catalog_visitor *visitor)
{
	const struct pmu_set *pmus = encoder->pmus;
	const struct libpfm_target libpfm = { libpfm_model_for(&encoder->cpu), encoder->for_host,
		                              pmus->items };

	generic_list(visitor);
	for (const struct pmu *pmu = pmus->items; pmu < pmus->items + pmus->n_cores; pmu++) {
		list_aliases(pmu, visitor);
		list_tables(encoder, pmu->name, visitor);
		list_built_in(pmu, visitor);
	}
	libpfm_list(&libpfm, visitor);

	for (struct pmu *pmu = pmus->items + pmus->n_cores; pmu < pmus->items + pmus->count;
	     pmu++) {
		if (repeats_kind(pmu))
			continue;
		note_failure(visitor, pmu_set_load_pmu(pmus, pmu, NULL));
		list_aliases(pmu, visitor);
	}
	if (flags & CATALOG_UNCORE_TABLES)
		list_tables(encoder, NULL, visitor);
	if (flags & CATALOG_TRACEPOINTS)
		list_tracepoints(encoder->sysfs, visitor);
	return visitor->failure < 0 ? visitor->failure : 0;
}
