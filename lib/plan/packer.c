#include "lib/plan/packer.h"

#include "lib/base/array.h"
#include "lib/plan/counter-model.h"

/* A group to be. Its members are indexes of events, and never of hidden copies. */
struct bin {
	uint16_t members[SYNTAX_EVENTS_MAX];
	size_t count;
	/* The profile has these in braces. */
	bool written;
};

struct packer {
	const struct planner *planner;
	struct profile *profile;
	struct pmud_event_list *events;
	struct bin *bins;
	size_t n_bins;
};

static void packer_deinit(struct packer *packer)
{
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

/* The index of a slots event that can lead that field, or the list's count. */
static size_t find_slots(const struct pmud_event_list *events, const struct pmud_event *field)
{
	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *slots = find_part(&events->events[i], counters_is_slots);

		if (slots && text_equal(slots->pmu, field->pmu) &&
		    slots->attr.exclude_user == field->attr.exclude_user &&
		    slots->attr.exclude_kernel == field->attr.exclude_kernel)
			return i;
	}
	return events->count;
}

/*
 * Software events go last. Linux 6.1 moves a group that one of them leads when the first other
 * event joins, and waits for an RCU grace period to do so, for each cgroup and CPU.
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
		find_part(&packer->events->events[event], counters_needs_slots);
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

static struct bin bin_union(const struct packer *packer, const struct bin *a, const struct bin *b)
{
	struct bin both = *a;

	both.written |= b->written;
	for (size_t i = 0; i < b->count; i++)
		bin_add(packer, &both, b->members[i]);
	return both;
}

static bool claims_pmu(const struct pmud_event *event)
{
	return event->attr.pinned || event->attr.exclusive;
}

/* Growing it would pin events that nobody asked to. */
static bool bin_is_closed(const struct packer *packer, const struct bin *bin)
{
	for (size_t i = 0; i < bin->count; i++)
		if (claims_pmu(&packer->events->events[bin->members[i]]))
			return true;
	return false;
}

static bool bin_fits(const struct packer *packer, const struct bin *bin)
{
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	struct fit fit;

	for (size_t i = 0; i < bin->count; i++)
		events[i] = &packer->events->events[bin->members[i]];
	planner_try(packer->planner, events, bin->count, PLANNER_BY_RUNNING, &fit);

	/* A trial says nothing of the room that an event would take if it opened. */
	if (fit.n_refused > 0 && fit.n_crowded_out == 0 && fit.result == TRIAL_RAN)
		planner_try(packer->planner, events, bin->count, PLANNER_BY_TABLES, &fit);
	return fit.result == TRIAL_RAN && fit.n_crowded_out == 0 && !fit.tight;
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

/* A hidden event stands for the shown one that is like it, if there is one. */
static size_t original_of(const struct pmud_event_list *events, size_t event)
{
	for (size_t i = 0; events->events[event].hidden && i < events->count; i++)
		if (!events->events[i].hidden &&
		    event_same_encoding(&events->events[i], &events->events[event]))
			return i;
	return event;
}

/* Gives each topdown field a slots event to follow. One that nobody asked for is hidden. */
static int add_slots(struct pmud_event_list *events)
{
	for (size_t i = 0; i < events->count && events->count < SYNTAX_EVENTS_MAX; i++) {
		const struct pmud_event *field =
			find_part(&events->events[i], counters_needs_slots);

		if (!field || find_slots(events, field) < events->count)
			continue;

		_cleanup_(event_deinit) struct pmud_event slots = {
			.name = text_format("slots#%s", events->events[i].name),
			.reach = events->events[i].reach == EVENT_REACH_ALL ? EVENT_REACH_ALL
			                                                    : EVENT_REACH_NAMED,
			.hidden = true,
			.attr = field->attr,
			.guests_left_out = field->guests_left_out,
			.vendor = field->vendor,
			.scale = 1,
			.fixed_counters = field->fixed_counters,
			.fixed_only = true,
		};

		event_set_pmu(&slots, field->pmu, field->attr.type);
		slots.attr.config = COUNTERS_SLOTS_CONFIG;
		if (!slots.name || event_list_add(events, &slots) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int take_written_groups(struct packer *packer)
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

/* Puts the set into the bin that it has most in common with and still fits, or into its own. */
static int place(struct packer *packer, const struct bin *set, bool needed)
{
	for (size_t overlap = set->count; overlap > 0; overlap--) {
		for (struct bin *bin = packer->bins; bin < packer->bins + packer->n_bins; bin++) {
			if (bin_overlap(bin, set) != overlap)
				continue;
			if (overlap == set->count)
				return 0;

			const struct bin both = bin_union(packer, bin, set);

			if (!bin_is_closed(packer, &both) && bin_fits(packer, &both)) {
				*bin = both;
				return 0;
			}
		}
	}
	return needed || bin_fits(packer, set) ? add_bin(packer, set) : 0;
}

static int place_fields(struct packer *packer)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < packer->events->count; i++) {
		struct bin set = {};

		if (!find_part(&packer->events->events[i], counters_needs_slots) ||
		    packer->events->events[i].hidden || is_in_bin(packer, i, false))
			continue;
		bin_add(packer, &set, i);
		r = place(packer, &set, true);
	}
	return r;
}

/* The metric's events that wait for counters. */
static struct bin set_of(const struct packer *packer, const struct metric *metric)
{
	struct bin set = {};

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const struct pmud_event *event = &packer->events->events[metric->inputs[i]];

		if (counter_model_takes_counter(event, packer->planner->encoder->pmus) &&
		    !claims_pmu(event))
			bin_add(packer, &set, original_of(packer->events, metric->inputs[i]));
	}
	return set;
}

static int place_metrics(struct packer *packer)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < packer->profile->n_metrics; i++) {
		const struct bin set = set_of(packer, &packer->profile->metrics[i]);
		bool all_written = true;

		/* Where the profile has put each in a group, it has said how it wants them. */
		for (size_t j = 0; j < set.count; j++)
			all_written &= is_in_bin(packer, set.members[j], true) &&
			               event_list_group_size(
					       packer->events,
					       packer->events->events[set.members[j]].leader) > 1;
		if (set.count > 1 && !all_written)
			r = place(packer, &set, false);
	}
	return r;
}

/* Two bins that share an event take fewer counters as one. */
static void merge_bins(struct packer *packer)
{
	for (struct bin *a = packer->bins; a < packer->bins + packer->n_bins; a++) {
		for (struct bin *b = a + 1; b < packer->bins + packer->n_bins; b++) {
			if ((a->written && b->written) || bin_overlap(a, b) == 0)
				continue;

			const struct bin both = bin_union(packer, a, b);

			if (!bin_is_closed(packer, &both) && bin_fits(packer, &both)) {
				*a = both;
				b->count = 0;
			}
		}
	}
}

/* The new list, and where things went. */
struct layout {
	struct pmud_event_list events;
	/* For each old event its shown one, and for each bin its leader. SIZE_MAX until it is
	 * there. */
	size_t places[SYNTAX_EVENTS_MAX];
	size_t *leaders;
};

static void layout_deinit(struct layout *layout)
{
	event_list_deinit(&layout->events);
	free(layout->leaders);
}

static int lay_bin(const struct packer *packer, const struct bin *bin, struct layout *layout)
{
	const size_t leader = layout->events.count;
	const bool group_too_large = bin->written && !bin_fits(packer, bin);

	if (leader + bin->count > SYNTAX_EVENTS_MAX)
		return -E2BIG;
	for (size_t i = 0; i < bin->count; i++) {
		_cleanup_(event_deinit) struct pmud_event copy = {};
		size_t *place = &layout->places[bin->members[i]];

		if (event_copy(&copy, &packer->events->events[bin->members[i]]) < 0 ||
		    (*place != SIZE_MAX && event_list_name_copy(&layout->events, &copy) < 0) ||
		    event_list_add(&layout->events, &copy) < 0)
			return -ENOMEM;
		layout->events.events[leader + i].leader = leader;
		layout->events.events[leader + i].group_too_large = group_too_large;
		if (*place == SIZE_MAX)
			*place = leader + i;
	}
	return 0;
}

/* Each group stands where the first of its events did. */
static int lay_out(const struct packer *packer, struct layout *layout)
{
	int r = 0;

	layout->leaders = malloc((packer->n_bins + 1) * sizeof(*layout->leaders));
	if (!layout->leaders)
		return -ENOMEM;
	memset(layout->leaders, 0xff, packer->n_bins * sizeof(*layout->leaders));
	memset(layout->places, 0xff, sizeof(layout->places));

	for (size_t event = 0; r >= 0 && event < packer->events->count; event++) {
		for (size_t i = 0; r >= 0 && i < packer->n_bins; i++) {
			if (layout->leaders[i] != SIZE_MAX || !bin_has(&packer->bins[i], event))
				continue;
			layout->leaders[i] = layout->events.count;
			r = lay_bin(packer, &packer->bins[i], layout);
		}
		if (r >= 0 && layout->places[event] == SIZE_MAX &&
		    !packer->events->events[event].hidden)
			r = lay_bin(packer,
			            &(struct bin){ .members = { (uint16_t)event }, .count = 1 },
			            layout);
	}
	return r;
}

/* A metric reads the copies in the first group that has all its events. */
static void rewire(const struct packer *packer, const struct layout *layout, struct metric *metric)
{
	const struct bin set = set_of(packer, metric);
	size_t home = 0;

	while (home < packer->n_bins && bin_overlap(&packer->bins[home], &set) < MAX(set.count, 2))
		home++;

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const size_t event = original_of(packer->events, metric->inputs[i]);

		if (home < packer->n_bins && bin_has(&packer->bins[home], event))
			metric->inputs[i] =
				layout->leaders[home] + bin_find(&packer->bins[home], event);
		else
			metric->inputs[i] = layout->places[event];
	}
}

int packer_arrange(const struct planner *planner, struct profile *profile)
{
	_cleanup_(packer_deinit) struct packer packer = { planner, profile, &profile->events, NULL,
		                                          0 };
	_cleanup_(layout_deinit) struct layout layout = {};

	if (profile->arranged)
		return 0;
	profile->arranged = true;
	for (size_t i = 0; planner->self_test == PLANNER_FAILED && i < profile->events.count; i++)
		if (counter_model_takes_counter(&profile->events.events[i], planner->encoder->pmus))
			profile->events.events[i].doubt = PLANNER_MISCOUNTS;

	int r = add_slots(&profile->events);

	if (r >= 0)
		r = take_written_groups(&packer);
	if (r >= 0)
		r = place_fields(&packer);
	if (r >= 0)
		r = place_metrics(&packer);
	if (r < 0)
		return r;
	merge_bins(&packer);
	r = lay_out(&packer, &layout);
	if (r < 0)
		return r;

	for (size_t i = 0; i < profile->n_metrics; i++)
		rewire(&packer, &layout, &profile->metrics[i]);

	const struct pmud_event_list old = profile->events;

	profile->events = layout.events;
	layout.events = old;
	return 0;
}
