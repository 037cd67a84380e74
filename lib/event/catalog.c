#include "lib/event/catalog.h"

#include "lib/base/error.h"
#include "lib/event/generic.h"
#include "lib/event/libpfm.h"
#include "lib/event/tracepoint.h"
#include "lib/event/uncore-units.h"

static void note_failure(struct listing *listing, int r)
{
	if (listing->failure >= 0 && error_is_shortage(r))
		listing->failure = r;
}

static void list_aliases(const struct pmu *pmu, struct listing *listing)
{
	const int kind_length = (int)pmu_kind_length(pmu);

	for (size_t i = 0; i < pmu->sysfs.aliases.count; i++) {
		const char *alias = pmu->sysfs.aliases.items[i];
		_cleanup_free_ char *terms = NULL;
		char name[2 * NAME_MAX];
		char kind[NAME_MAX];

		if (!sysfs_pmu_find_alias(&pmu->sysfs, alias))
			continue;
		note_failure(listing, sysfs_pmu_read(&pmu->sysfs, "events", alias, &terms));
		snprintf(kind, sizeof(kind), "%.*s", kind_length, pmu->name);
		snprintf(name, sizeof(name), "%s/%s/", kind, alias);
		listing_offer(listing, &(struct listed){ .name = pmu->core ? alias : name,
		                                         .pmu = kind,
		                                         .source = EVENT_SOURCE_SYSFS,
		                                         .description = terms });
	}
}

static void list_tables(const struct pmud_encoder *encoder, const char *pmu,
                        struct listing *listing)
{
	const struct table_file *file = NULL;
	int r = 0;

	while ((r = tables_next(encoder->tables, pmu ? TABLE_CORE : TABLE_UNCORE, pmu, &file,
	                        NULL)) > 0) {
		for (size_t i = 0; i < file->n_events; i++) {
			const struct table_event *event = &file->events[i];
			const struct unit_pmu unit =
				uncore_unit_pmu(encoder->pmus, event->unit ?: "");

			listing_offer(listing,
			              &(struct listed){ event->name, pmu ? pmu : unit.name,
			                                EVENT_SOURCE_TABLES, event->description,
			                                event->deprecated });
		}
	}
	note_failure(listing, r);
}

static void list_built_in(const struct pmu *pmu, struct listing *listing)
{
	for (const struct core_row *core = pmu->core; core; core = core_parent(core)) {
		for (const struct core_row *row = core; (row = core_next(row));) {
			const bool serves = text_equal(row->key, "event") ||
			                    (pmu->assumed && text_equal(row->key, "alias"));

			if (serves && core_find(pmu->core, row->key, row->name) == row)
				listing_offer(listing,
				              &(struct listed){ .name = row->name,
				                                .pmu = pmu->name,
				                                .source = EVENT_SOURCE_BUILT_IN,
				                                .description = row->text });
		}
	}
}

static void list_tracepoints(const char *sysfs, struct listing *listing)
{
	_cleanup_(text_list_deinit) struct text_list names = {};

	note_failure(listing, tracepoint_list(sysfs, "*:*", &names));
	for (size_t i = 0; i < names.count; i++)
		listing_offer(listing, &(struct listed){ .name = names.items[i],
		                                         .pmu = "tracepoint",
		                                         .source = EVENT_SOURCE_TRACEFS });
}

/* Whether the PMU before it is another instance of its kind, with the same events. */
static bool repeats_kind(const struct pmu *pmu)
{
	const size_t length = pmu_kind_length(pmu);

	return pmu_kind_length(pmu - 1) == length && strncmp(pmu[-1].name, pmu->name, length) == 0;
}

int catalog_walk(const struct pmud_encoder *encoder, uint32_t flags, struct listing *listing)
{
	const struct pmu_set *pmus = encoder->pmus;

	generic_list(listing);
	for (const struct pmu *pmu = pmus->items; pmu < pmus->items + pmus->n_cores; pmu++) {
		list_aliases(pmu, listing);
		list_tables(encoder, pmu->name, listing);
		list_built_in(pmu, listing);
	}
	libpfm_list(&(struct libpfm_target){ &encoder->cpu, encoder->for_host, pmus->items },
	            listing);

	for (struct pmu *pmu = pmus->items + pmus->n_cores; pmu < pmus->items + pmus->count;
	     pmu++) {
		if (repeats_kind(pmu))
			continue;
		note_failure(listing, pmu_set_describe(pmus, pmu, NULL));
		list_aliases(pmu, listing);
	}
	if (flags & CATALOG_UNCORE_TABLES)
		list_tables(encoder, NULL, listing);
	if (flags & CATALOG_TRACEPOINTS)
		list_tracepoints(encoder->sysfs, listing);
	return listing->failure < 0 ? listing->failure : 0;
}
