#include "lib/config/uncore-section.h"

#include "lib/base/array.h"

static bool has_device(const struct profile *profile, const char *pmu)
{
	for (size_t i = 0; i < profile->n_devices; i++)
		if (text_equal(profile->devices[i]->device, pmu))
			return true;
	return false;
}

/*
 * Copies the events that count on the device. places gets the index of each of the section's events
 * in the device, or SIZE_MAX.
 */
static int copy_events(struct profile *device, const struct pmud_event_list *all, size_t *places)
{
	struct pmud_event_list *own = &device->events;
	size_t old_leader = SIZE_MAX;
	size_t new_leader = 0;

	for (size_t i = 0; i < all->count; i++) {
		const struct pmud_event *event = &all->events[i];
		const struct pmud_event *part =
			event->host_wide ? event_part_on(event, device->device) : NULL;

		places[i] = part ? own->count : SIZE_MAX;
		if (!part)
			continue;
		if (event->leader != old_leader) {
			old_leader = event->leader;
			new_leader = own->count;
		}

		struct pmud_event *copy = ARRAY_APPEND(own->events, own->count);

		if (!copy || event_copy_part(copy, event, part) < 0)
			return -ENOMEM;
		copy->leader = new_leader;
	}
	return 0;
}

/* Returns 1, or 0 if the device lacks one of the metric's events. */
static int copy_metric(struct profile *device, const struct metric *metric, const size_t *places)
{
	for (size_t i = 0; i < metric->n_inputs; i++)
		if (places[metric->inputs[i]] == SIZE_MAX)
			return 0;

	struct metric *copy = ARRAY_APPEND(device->metrics, device->n_metrics);

	if (!copy || metric_copy(copy, metric) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < metric->n_inputs; i++)
		copy->inputs[i] = places[metric->inputs[i]];
	return 1;
}

static int add_device(struct profile *profile, const struct profile *section, const char *pmu,
                      bool *metrics_copied)
{
	struct profile *device = profile_add_device(profile, pmu);
	size_t places[SYNTAX_EVENTS_MAX];
	int r = device ? copy_events(device, &section->events, places) : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < section->n_metrics; i++) {
		r = copy_metric(device, &section->metrics[i], places);
		metrics_copied[i] |= r > 0;
	}
	return r;
}

static bool all_encode(const struct profile *section, const struct metric *metric)
{
	for (size_t i = 0; i < metric->n_inputs; i++)
		if (!section->events.events || !section->events.events[metric->inputs[i]].host_wide)
			return false;
	return metric->n_inputs > 0;
}

void uncore_section_split(struct profile *profile, const struct profile *section,
                          struct diagnostics *diagnostics)
{
	bool metrics_copied[PROFILE_METRICS_MAX] = {};

	for (size_t i = 0; i < section->events.count; i++) {
		for (const struct pmud_event *part = &section->events.events[i];
		     part && part->host_wide; part = part->next) {
			if (has_device(profile, part->pmu) ||
			    add_device(profile, section, part->pmu, metrics_copied) >= 0)
				continue;
			diagnostics_fail(diagnostics, 0, "out of memory");
			return;
		}
	}

	for (size_t i = 0; i < section->n_metrics; i++)
		if (!metrics_copied[i] && all_encode(section, &section->metrics[i]))
			diagnostics_add(diagnostics, SEVERITY_ERROR, section->metrics[i].line,
			                "%s: each PMU has a reading of its own, and none has all "
			                "of this metric's events",
			                section->metrics[i].name);
}
