#include "lib/plan/packer.h"

#include "lib/base/array.h"
#include "lib/plan/counter-model.h"

/* A group that is being formed. Its members are indexes of events, and never of hidden copies. */
struct bin {
	uint16_t members[SYNTAX_EVENTS_MAX];
	size_t count;
	/* The group was written in braces in the profile. */
	bool written;
	/*
	 * The index of its leader in the packed list, or SIZE_MAX until emit_group() has added it.
	 */
	size_t leader;
};

struct packer {
	const struct planner *planner;
	struct profile *profile;
	struct pmud_event_list *events;
	struct bin *bins;
	size_t n_bins;
	/*
	 * The new list, and for each event of the old list the index of its visible copy in the new
	 * one, or SIZE_MAX.
	 */
	struct pmud_event_list packed;
	size_t indexes[SYNTAX_EVENTS_MAX];
};

static void packer_deinit(struct packer *packer)
{
	event_list_deinit(&packer->packed);
	free(packer->bins);
}

static size_t bin_find(const struct bin *bin, size_t event)
{
	size_t place = 0;

	while (place < bin->count && bin->members[place] != event)
		place++;
	return place;
}

static bool bin_has(const struct bin *bin, size_t event)
{
	return bin_find(bin, event) < bin->count;
}

static size_t bin_overlap(const struct bin *a, const struct bin *b)
{
	size_t count = 0;

	for (size_t i = 0; i < b->count; i++)
		count += bin_has(a, b->members[i]);
	return count;
}

static const struct pmud_event *find_part(const struct pmud_event *event,
                                          bool (*test)(const struct pmud_event *part))
{
	while (event && !test(event))
		event = event->next;
	return event;
}

/* The index of a slots event that can lead the topdown field, or events->count if there is none. */
static size_t find_slots(const struct pmud_event_list *events, const struct pmud_event *field)
{
	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *slots =
			find_part(&events->events[i], counter_model_is_slots);

		if (slots && text_equal(slots->pmu, field->pmu) &&
		    slots->attr.exclude_user == field->attr.exclude_user &&
		    slots->attr.exclude_kernel == field->attr.exclude_kernel)
			return i;
	}
	return events->count;
}

/*
 * Software events go last. If one leads a group, Linux 6.1 moves the group to the hardware context
 * when the first hardware event joins, and waits for an RCU grace period to do so, for each cgroup
 * and CPU.
 */
static void bin_insert(const struct pmud_event_list *events, struct bin *bin, size_t event)
{
	size_t place = bin->count++;

	for (; place > 0 && !event_is_software(&events->events[event]) &&
	       event_is_software(&events->events[bin->members[place - 1]]);
	     place--)
		bin->members[place] = bin->members[place - 1];
	bin->members[place] = (uint16_t)event;
}

static void bin_add(const struct packer *packer, struct bin *bin, size_t event)
{
	const struct pmud_event *field =
		find_part(&packer->events->events[event], counter_model_needs_slots);
	const size_t slots = field ? find_slots(packer->events, field) : packer->events->count;

	if (!bin_has(bin, event))
		bin_insert(packer->events, bin, event);
	if (slots == packer->events->count)
		return;

	const size_t place = bin_find(bin, slots);

	bin->count += place == bin->count;
	memmove(bin->members + 1, bin->members, place * sizeof(bin->members[0]));
	bin->members[0] = (uint16_t)slots;
}

static bool is_pinned_or_exclusive(const struct pmud_event *event)
{
	return event->attr.pinned || event->attr.exclusive;
}

/*
 * Whether the bin has a pinned or exclusive event. Nothing is added to such a bin, since the added
 * events would be pinned too, which the profile did not ask for.
 */
static bool bin_is_closed(const struct packer *packer, const struct bin *bin)
{
	for (size_t i = 0; i < bin->count; i++)
		if (is_pinned_or_exclusive(&packer->events->events[bin->members[i]]))
			return true;
	return false;
}

static bool bin_fits(const struct packer *packer, const struct bin *bin)
{
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	struct group_fit fit;

	for (size_t i = 0; i < bin->count; i++)
		events[i] = &packer->events->events[bin->members[i]];
	planner_check_group(packer->planner, NULL, events, bin->count, PLANNER_BY_RUNNING, &fit);

	/*
	 * An event that the kernel refused takes no counter in the probe, but would take one where
	 * it does open. The model includes it.
	 */
	if (fit.n_refused > 0 && fit.n_without_room == 0 && fit.result == GROUP_RAN)
		planner_check_group(packer->planner, NULL, events, bin->count, PLANNER_BY_MODEL,
		                    &fit);
	return fit.result == GROUP_RAN && fit.n_without_room == 0 && !fit.needs_watchdog_off;
}

/* Adds the events of other to bin if the combined group fits, and returns whether it did. */
static bool bin_merge(const struct packer *packer, struct bin *bin, const struct bin *other)
{
	struct bin both = *bin;

	both.written |= other->written;
	for (size_t i = 0; i < other->count; i++)
		bin_add(packer, &both, other->members[i]);
	if (bin_is_closed(packer, &both) || !bin_fits(packer, &both))
		return false;
	*bin = both;
	return true;
}

static int add_bin(struct packer *packer, const struct bin *bin)
{
	struct bin *slot = ARRAY_APPEND(packer->bins, packer->n_bins);

	if (slot)
		*slot = *bin;
	return slot ? 0 : -ENOMEM;
}

static bool is_in_bin(const struct packer *packer, size_t event, bool written)
{
	for (size_t i = 0; i < packer->n_bins; i++)
		if (bin_has(&packer->bins[i], event) && (packer->bins[i].written || !written))
			return true;
	return false;
}

/*
 * For a hidden event, the index of the visible event with the same encoding, if there is one.
 * Otherwise the event's own index.
 */
static size_t original_of(const struct pmud_event_list *events, size_t event)
{
	for (size_t i = 0; events->events[event].hidden && i < events->count; i++)
		if (!events->events[i].hidden &&
		    event_same_encoding(&events->events[i], &events->events[event]))
			return i;
	return event;
}

/* Adds a hidden slots event for each topdown field that has no slots event to lead it. */
static int add_slots(struct pmud_event_list *events)
{
	for (size_t i = 0; i < events->count && events->count < SYNTAX_EVENTS_MAX; i++) {
		const struct pmud_event *field =
			find_part(&events->events[i], counter_model_needs_slots);

		if (!field || find_slots(events, field) < events->count)
			continue;

		_cleanup_(event_deinit) struct pmud_event slots = {
			.name = text_format("slots#%s", events->events[i].name),
			.coverage = events->events[i].coverage == EVENT_COVERS_ALL
			                    ? EVENT_COVERS_ALL
			                    : EVENT_COVERS_NAMED,
			.hidden = true,
			.attr = field->attr,
			.guests_left_out = field->guests_left_out,
			.vendor = field->vendor,
			.scale = 1,
			.fixed_counters = field->fixed_counters,
			.fixed_only = true,
		};

		event_set_pmu(&slots, field->pmu, field->attr.type);
		slots.attr.config = INTEL_SLOTS_CONFIG;
		if (!slots.name || event_list_add(events, &slots) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_written_groups(struct packer *packer)
{
	const struct pmud_event_list *events = packer->events;
	int r = 0;

	for (size_t leader = 0, size = 0; r >= 0 && leader < events->count; leader += size) {
		struct bin bin = { .written = true };

		size = event_list_group_size(events, leader);
		for (size_t i = leader; size > 1 && i < leader + size; i++)
			bin_add(packer, &bin, original_of(events, i));
		if (size > 1 && (!events->events[leader].weak || bin_fits(packer, &bin)))
			r = add_bin(packer, &bin);
	}
	return r;
}

/*
 * Merges the set into the bin that shares most events with it and still fits. Failing that, the set
 * becomes a new bin if it fits, or if needed is true.
 */
static int place_set(struct packer *packer, const struct bin *set, bool needed)
{
	for (size_t overlap = set->count; overlap > 0; overlap--) {
		for (struct bin *bin = packer->bins; bin < packer->bins + packer->n_bins; bin++) {
			if (bin_overlap(bin, set) != overlap)
				continue;
			if (overlap == set->count || bin_merge(packer, bin, set))
				return 0;
		}
	}
	return needed || bin_fits(packer, set) ? add_bin(packer, set) : 0;
}

static int place_topdown_fields(struct packer *packer)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < packer->events->count; i++) {
		struct bin set = {};

		if (!find_part(&packer->events->events[i], counter_model_needs_slots) ||
		    packer->events->events[i].hidden || is_in_bin(packer, i, false))
			continue;
		bin_add(packer, &set, i);
		r = place_set(packer, &set, true);
	}
	return r;
}

/*
 * The metric's events that take a counter and are neither pinned nor exclusive, and so may be
 * multiplexed.
 */
static struct bin set_of(const struct packer *packer, const struct metric *metric)
{
	struct bin set = {};

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const struct pmud_event *event = &packer->events->events[metric->inputs[i]];

		if (counter_model_takes_counter(event, packer->planner->encoder->pmus) &&
		    !is_pinned_or_exclusive(event))
			bin_add(packer, &set, original_of(packer->events, metric->inputs[i]));
	}
	return set;
}

/* The length of the packed list, in which an event comes once for each bin that has it. */
static size_t packed_length(const struct packer *packer)
{
	bool in_bin[SYNTAX_EVENTS_MAX] = {};
	size_t length = packer->events->count;

	for (const struct bin *bin = packer->bins; bin < packer->bins + packer->n_bins; bin++) {
		for (size_t i = 0; i < bin->count; i++) {
			length += in_bin[bin->members[i]];
			in_bin[bin->members[i]] = true;
		}
	}
	return length;
}

/* Once the list has no room for more copies, the remaining metrics get no group of their own. */
static int place_metrics(struct packer *packer)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < packer->profile->n_metrics; i++) {
		const struct bin set = set_of(packer, &packer->profile->metrics[i]);
		bool all_written = true;

		/* If the profile has put every one of them in a group, its grouping is kept. */
		for (size_t j = 0; j < set.count; j++) {
			const size_t leader = packer->events->events[set.members[j]].leader;

			if (!is_in_bin(packer, set.members[j], true) ||
			    event_list_group_size(packer->events, leader) == 1)
				all_written = false;
		}
		if (set.count > 1 && !all_written &&
		    packed_length(packer) + set.count <= SYNTAX_EVENTS_MAX)
			r = place_set(packer, &set, false);
	}
	return r;
}

/* Two bins that share an event take fewer counters as one. */
static void merge_bins(struct packer *packer)
{
	for (struct bin *a = packer->bins; a < packer->bins + packer->n_bins; a++)
		for (struct bin *b = a + 1; b < packer->bins + packer->n_bins; b++)
			if (!(a->written && b->written) && bin_overlap(a, b) > 0 &&
			    bin_merge(packer, a, b))
				b->count = 0;
}

static int emit_group(struct packer *packer, struct bin *bin)
{
	struct pmud_event_list *packed = &packer->packed;
	const bool too_large = bin->written && !bin_fits(packer, bin);

	bin->leader = packed->count;
	if (bin->leader + bin->count > SYNTAX_EVENTS_MAX)
		return -E2BIG;
	for (size_t i = 0; i < bin->count; i++) {
		_cleanup_(event_deinit) struct pmud_event copy = {};
		size_t *place = &packer->indexes[bin->members[i]];

		if (event_copy(&copy, &packer->events->events[bin->members[i]]) < 0 ||
		    (*place != SIZE_MAX && event_list_name_hidden(packed, &copy) < 0) ||
		    event_list_add(packed, &copy) < 0)
			return -ENOMEM;
		packed->events[bin->leader + i].leader = bin->leader;
		packed->events[bin->leader + i].group_too_large = too_large;
		if (*place == SIZE_MAX)
			*place = bin->leader + i;
	}
	return 0;
}

/* Builds the packed list. Each group is placed where its first event was in the old list. */
static int emit_groups(struct packer *packer)
{
	int r = 0;

	for (size_t i = 0; i < packer->n_bins; i++)
		packer->bins[i].leader = SIZE_MAX;
	memset(packer->indexes, 0xff, sizeof(packer->indexes));

	for (size_t event = 0; r >= 0 && event < packer->events->count; event++) {
		struct bin alone = { .members = { (uint16_t)event }, .count = 1 };

		for (size_t i = 0; r >= 0 && i < packer->n_bins; i++)
			if (packer->bins[i].leader == SIZE_MAX && bin_has(&packer->bins[i], event))
				r = emit_group(packer, &packer->bins[i]);
		if (r >= 0 && packer->indexes[event] == SIZE_MAX &&
		    !packer->events->events[event].hidden)
			r = emit_group(packer, &alone);
	}
	return r;
}

/* Points a metric at the copies of its events in the first group that has them all. */
static void rebind_metric(const struct packer *packer, struct metric *metric)
{
	const struct bin set = set_of(packer, metric);
	const struct bin *group = NULL;

	for (size_t i = 0; !group && i < packer->n_bins; i++)
		if (bin_overlap(&packer->bins[i], &set) >= MAX(set.count, 2))
			group = &packer->bins[i];

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const size_t event = original_of(packer->events, metric->inputs[i]);

		if (group && bin_has(group, event))
			metric->inputs[i] = group->leader + bin_find(group, event);
		else
			metric->inputs[i] = packer->indexes[event];
	}
}

int packer_arrange(const struct planner *planner, struct profile *profile)
{
	_cleanup_(packer_deinit) struct packer packer = { .planner = planner,
		                                          .profile = profile,
		                                          .events = &profile->events };

	if (profile->arranged)
		return 0;
	profile->arranged = true;
	for (size_t i = 0; planner->self_test == SELFTEST_FAILED && i < profile->events.count; i++)
		if (counter_model_takes_counter(&profile->events.events[i], planner->encoder->pmus))
			profile->events.events[i].implausible = PLANNER_MISCOUNTS;

	int r = add_slots(&profile->events);

	if (r >= 0)
		r = add_written_groups(&packer);
	if (r >= 0)
		r = place_topdown_fields(&packer);
	if (r >= 0)
		r = place_metrics(&packer);
	if (r < 0)
		return r;
	merge_bins(&packer);
	r = emit_groups(&packer);
	if (r < 0)
		return r;

	for (size_t i = 0; i < profile->n_metrics; i++)
		rebind_metric(&packer, &profile->metrics[i]);
	event_list_deinit(&profile->events);
	profile->events = packer.packed;
	packer.packed = (struct pmud_event_list){};
	return 0;
}
