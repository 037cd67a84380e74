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
 * Copies the events that count on the device. indexes[i] becomes the index of event i in the device
 * profile, or SIZE_MAX if it was not copied.
 */
static int copy_events(struct profile *device, const struct pmud_event_list *all, size_t *indexes)
{
	struct pmud_event_list *own = &device->events;
	size_t old_leader = SIZE_MAX;
	size_t new_leader = 0;

	for (size_t i = 0; i < all->count; i++) {
		const struct pmud_event *event = &all->events[i];
		const struct pmud_event *part =
			event->host_wide ? event_part_on(event, device->device) : NULL;

		indexes[i] = part ? own->count : SIZE_MAX;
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

static size_t count_inputs_on_device(const struct metric *metric, const size_t *indexes)
{
	size_t count = 0;

	for (size_t i = 0; i < metric->n_inputs; i++)
		count += indexes[metric->inputs[i]] != SIZE_MAX;
	return count;
}

/* Points the copy at the device's events, and puts 0 in place of those that are other devices'. */
static void rebind_inputs(struct metric *copy, const size_t *indexes)
{
	size_t new_inputs[SYNTAX_EVENTS_MAX];
	size_t n_kept = 0;

	for (size_t i = 0; i < copy->n_inputs; i++) {
		const size_t event = indexes[copy->inputs[i]];

		new_inputs[i] = event == SIZE_MAX ? SIZE_MAX : n_kept;
		if (event != SIZE_MAX)
			copy->inputs[n_kept++] = event;
	}
	copy->n_inputs = n_kept;

	for (size_t i = 0; i < copy->expression.count; i++) {
		struct expression_node *node = &copy->expression.nodes[i];

		if (node->operation != EXPRESSION_INPUT)
			continue;
		node->input = new_inputs[node->input];
		if (node->input == SIZE_MAX)
			*node = (struct expression_node){ .operation = EXPRESSION_NUMBER };
	}
}

/*
 * Returns 1 if the metric was copied, or 0 if the device lacks one of its events. Some of Intel's
 * bandwidths add up the events of several kinds of PMU. Each device then gets its own part of the
 * sum, so that, as with any bandwidth, the devices' values add up to the host's.
 */
static int copy_metric(struct profile *device, const struct metric *metric, const size_t *indexes)
{
	const size_t n_here = count_inputs_on_device(metric, indexes);
	const bool has_part =
		n_here > 0 && metric->published && expression_is_additive(&metric->expression);

	if (n_here < metric->n_inputs && !has_part)
		return 0;

	struct metric *copy = ARRAY_APPEND(device->metrics, device->n_metrics);

	if (!copy || metric_copy(copy, metric) < 0)
		return -ENOMEM;
	rebind_inputs(copy, indexes);
	return 1;
}

static int add_device(struct profile *profile, const struct profile *section, const char *pmu,
                      bool *metrics_copied)
{
	struct profile *device = profile_add_device(profile, pmu);
	size_t indexes[SYNTAX_EVENTS_MAX];
	int r = device ? copy_events(device, &section->events, indexes) : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < section->n_metrics; i++) {
		r = copy_metric(device, &section->metrics[i], indexes);
		metrics_copied[i] |= r > 0;
	}
	return r;
}

static bool all_inputs_uncore(const struct profile *section, const struct metric *metric)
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
		if (!metrics_copied[i] && all_inputs_uncore(section, &section->metrics[i]))
			diagnostics_add(diagnostics, SEVERITY_ERROR, section->metrics[i].line,
			                "%s: each PMU has a reading of its own, and none has all "
			                "of this metric's events",
			                section->metrics[i].name);
}
