#include "lib/event/unknown-name.h"

#include "lib/base/error.h"
#include "lib/event/catalog.h"
#include "lib/event/modifiers.h"
#include "lib/event/name-lookup.h"
#include "lib/event/tracepoint.h"
#include "lib/event/uncore-units.h"

#include <ctype.h>

static int offer_name(void *nearest, const struct catalog_entry *entry)
{
	suggestion_list_offer(nearest, entry->name);
	return 0;
}

void unknown_name_offer_events(const struct pmud_encoder *encoder, struct suggestion_list *nearest)
{
	struct catalog_visitor visitor = { .visit = offer_name, .userdata = nearest };
	uint32_t flags = strchr(nearest->typed, ':') ? CATALOG_TRACEPOINTS : 0;

	if (tables_may_have_uncore(encoder->tables, nearest->typed))
		flags |= CATALOG_UNCORE_TABLES;
	catalog_walk(encoder, flags, &visitor);
}

static char *without_modifiers(const char *text)
{
	char *name = strdup(text);

	for (char *colon = NULL; name && (colon = strrchr(name, ':')) &&
	                         (modifiers_recognise(colon + 1) || strchr(colon, '='));)
		*colon = '\0';
	return name;
}

static int unknown_in_pmu(const struct pmud_encoder *encoder, const struct pmu *pmu,
                          struct suggestion_list *nearest, struct pmud_error *error)
{
	suggestion_list_offer(nearest, "name");
	for (size_t i = 0; i < pmu->sysfs.n_formats; i++)
		suggestion_list_offer(nearest, pmu->sysfs.formats[i].name);
	for (size_t i = 0; i < pmu->sysfs.aliases.count; i++)
		if (sysfs_pmu_find_alias(&pmu->sysfs, pmu->sysfs.aliases.items[i]))
			suggestion_list_offer(nearest, pmu->sysfs.aliases.items[i]);
	if (pmu->core || tables_may_have_uncore(encoder->tables, nearest->typed))
		unknown_name_offer_events(encoder, nearest);

	/* The name exists, but on another core type, so suggesting it would not help. */
	if (nearest->count > 0 && nearest->names[0].cost == 0)
		nearest->count = 0;
	else if (pmu->assumed && nearest->count == 0)
		return error_set(error, -ENODEV,
		                 "'%.80s' would come from the %s PMU's list in sysfs, and there "
		                 "is no such PMU here",
		                 nearest->typed, pmu->name);
	return error_set(error, -ENOENT, "the %s PMU has no event or term '%.80s'%s", pmu->name,
	                 nearest->typed, suggestion_list_hint(nearest));
}

/* Why the source that a name of this shape comes from was not searched, or NULL. */
static const char *why_not_searched(const struct pmud_encoder *encoder, const char *name)
{
	if (strchr(name, ':') && islower((uint8_t)name[0]))
		return tracepoint_why_unavailable(encoder->sysfs);
	if (encoder->cpu.vendor == CPU_VENDOR_AMD && encoder->tables->count == 0 &&
	    islower((uint8_t)name[0]) && strchr(name, '_'))
		return "perf's names for AMD need Linux's tables: see pmud.events(7)";
	if (!text_after(encoder->cpu.name, "GenuineIntel") || !strpbrk(name, "._"))
		return NULL;
	return tables_why_missing(encoder->tables,
	                          text_after_fold(name, "UNC_") ? TABLE_UNCORE : TABLE_CORE);
}

int unknown_name_event(const struct pmud_encoder *encoder, const struct pmu *pmu, const char *text,
                       struct pmud_error *error)
{
	_cleanup_free_ char *name = without_modifiers(text);
	struct suggestion_list nearest = { .typed = name };
	const char *unit = name_lookup_uncore_unit(encoder, text);

	if (!name)
		return error_oom(error);
	if (pmu)
		return unknown_in_pmu(encoder, pmu, &nearest, error);
	if (unit)
		return error_set(error, -ENODEV, "it is an event of the %s PMU, and %s",
		                 uncore_unit_pmu(encoder->pmus, unit).name,
		                 encoder_has_tree(encoder)
		                         ? "there is none here"
		                         : "Linux is not known to give this model one");
	if (text_equal(name, "duration_time") || text_equal(name, "user_time") ||
	    text_equal(name, "system_time"))
		return error_set(error, -ENODEV,
		                 "the perf tool makes this one up; count cpu-clock, or use "
		                 "duration_time in a Metric=");

	unknown_name_offer_events(encoder, &nearest);

	const char *cause = why_not_searched(encoder, name);

	if (cause)
		return error_set(error, -ENOENT, "unknown event on %s (%s)%s", encoder->cpu.name,
		                 cause, suggestion_list_hint(&nearest));
	if (nearest.count > 0)
		return error_set(error, -ENOENT, "unknown event%s", suggestion_list_hint(&nearest));
	return error_set(error, -ENOENT,
	                 "unknown event on %s; 'pmuctl list WORD' searches those that there are",
	                 encoder->cpu.name);
}

int unknown_name_pmu_or_event(const struct pmud_encoder *encoder, const char *text,
                              struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = text };
	struct suggestion_list nearest = { .typed = text };

	suggestion_offer(&suggestion, "cpu");
	suggestion_offer(&suggestion, "perfevtsel");
	for (size_t i = 0; i < encoder->pmus->count; i++) {
		const struct pmu *pmu = &encoder->pmus->items[i];
		char kind[NAME_MAX];

		snprintf(kind, sizeof(kind), "%.*s", (int)pmu_kind_length(pmu), pmu->name);
		suggestion_offer(&suggestion, kind);
	}
	if (suggestion.hint[0] == '\0')
		unknown_name_offer_events(encoder, &nearest);
	if (strpbrk(text, ".:") || (nearest.count > 0 && nearest.names[0].cost <= 2))
		return unknown_name_event(encoder, NULL, text, error);

	/* If no PMU here has a similar name, it is more likely another host's PMU than a typo. */
	return error_set(error, suggestion.hint[0] ? -ENOENT : -ENODEV,
	                 "there is no PMU '%.80s' here%s", text, suggestion.hint);
}

void unknown_name_add_hint(const struct pmud_encoder *encoder, const char *text,
                           struct pmud_error *error)
{
	_cleanup_free_ char *name = without_modifiers(text);
	struct suggestion_list nearest = { .typed = name };
	const struct pmud_error cause = *error;

	if (!name || text_ends_with(cause.message, "?"))
		return;
	unknown_name_offer_events(encoder, &nearest);
	if (nearest.count > 0 && nearest.names[0].cost > 0)
		error_format(error, "%s%s", cause.message, suggestion_list_hint(&nearest));
}
