#include "lib/plan/pmu-usage.h"

#include "lib/event/constraints.h"
#include "lib/perf/event-select.h"
#include "lib/plan/counter-model.h"

void members_init(struct members *members, const struct planner *planner,
                  const struct pmud_event_list *list, size_t leader)
{
	members->count = 0;
	members->pinned = false;
	for (size_t i = leader; i < list->count && list->events[i].leader == leader; i++) {
		if (!counter_model_takes_counter(&list->events[i], planner->encoder->pmus))
			continue;
		members->pinned |= list->events[i].attr.pinned;
		members->places[members->count] = i;
		members->events[members->count++] = &list->events[i];
	}
}

static bool group_has(const struct pmu_usage *demand, size_t leader, const struct pmud_event *event)
{
	for (size_t i = leader; i < demand->count && demand->leaders[i] == leader; i++)
		if (event_same_encoding(demand->events[i], event))
			return true;
	return false;
}

static bool is_covered(const struct pmu_usage *demand, const struct members *members)
{
	for (size_t leader = 0; leader < demand->count; leader++) {
		size_t n_found = 0;

		while (demand->leaders[leader] == leader && n_found < members->count &&
		       group_has(demand, leader, members->events[n_found]))
			n_found++;
		if (n_found == members->count && demand->owners[leader] &&
		    demand->events[leader]->group_too_large == members->events[0]->group_too_large)
			return true;
	}
	return false;
}

static void add_event(struct pmu_usage *demand, const struct pmud_event *event, size_t leader,
                      const struct profile *owner)
{
	if (demand->count == SYNTAX_EVENTS_MAX)
		return;
	demand->leaders[demand->count] = leader;
	demand->owners[demand->count] = owner;
	demand->events[demand->count++] = event;
}

void pmu_usage_add_groups(struct pmu_usage *demand, const struct planner *planner,
                          const struct profile *profile, bool shares)
{
	struct members members;

	/* Lone events come last, so that they can be found in a group. */
	for (int lone = 0; lone <= 1; lone++) {
		for (size_t leader = 0; leader < profile->events.count; leader++) {
			const size_t first = demand->count;

			members_init(&members, planner, &profile->events, leader);
			if (members.count == 0 || (members.count == 1) != lone ||
			    (shares && is_covered(demand, &members)))
				continue;
			for (size_t i = 0; i < members.count; i++)
				add_event(demand, members.events[i], first, profile);
		}
	}
}

/* One section, whose events are being added. */
struct section {
	struct pmu_usage *demand;
	const struct planner *planner;
	const struct sampling_request *request;
	/* How many of the sampled events were there before its own. */
	size_t n_before;
};

/* For loads, config1 is the least latency, on which the sections come to terms. */
static bool is_sampled(const struct section *section, const struct pmud_event *event)
{
	const enum sample_kind kind = section->request->kind;

	for (size_t i = 0; i < section->n_before; i++) {
		const struct demand_sampled *other = &section->demand->sampled[i];
		const struct perf_event_attr *attr = &other->event.attr;

		if (other->request->kind == kind && text_equal(other->event.pmu, event->pmu) &&
		    attr->type == event->attr.type && attr->config == event->attr.config &&
		    (kind == SAMPLE_MEMORY || attr->config1 == event->attr.config1) &&
		    (kind == SAMPLE_BRANCHES ||
		     (attr->exclude_user == event->attr.exclude_user &&
		      attr->exclude_kernel == event->attr.exclude_kernel)))
			return true;
	}
	return false;
}

static void add_sampled(const struct section *section, const struct pmud_event *part)
{
	struct pmu_usage *demand = section->demand;

	if (demand->n_sampled == DEMAND_SAMPLED_MAX || demand->count == SYNTAX_EVENTS_MAX ||
	    !counter_model_takes_counter(part, section->planner->encoder->pmus) ||
	    is_sampled(section, part))
		return;

	struct demand_sampled *sampled = &demand->sampled[demand->n_sampled++];
	struct perf_event_attr *attr = &sampled->event.attr;

	*sampled = (struct demand_sampled){
		.event = { .reach = EVENT_REACH_NAMED,
		           .attr = part->attr,
		           .vendor = part->vendor,
		           .counters = part->counters,
		           .fixed_counters = part->fixed_counters,
		           .fixed_only = part->fixed_only,
		           .paired = part->paired },
		.request = section->request,
	};
	event_set_pmu(&sampled->event, part->pmu, part->attr.type);

	/*
	 * Precision narrows the choice of counters, and is only for events that sample. So it keeps
	 * a period, which no trial lasts long enough to reach.
	 */
	attr->sample_type = attr->branch_sample_type = 0;
	attr->freq = false;
	attr->sample_period = attr->precise_ip > 0 ? INT32_MAX : 0;
	attr->wakeup_events = 1;
	add_event(demand, &sampled->event, demand->count, NULL);
}

static void add_attr(const struct section *section, const struct pmu *pmu,
                     const struct perf_event_attr *attr)
{
	struct pmud_event part = { .attr = *attr };

	event_set_pmu(&part, pmu->name, attr->type);
	constraints_apply(&part, section->planner->encoder->cpu.vendor, pmu->core);
	add_sampled(section, &part);
}

static void add_recipe(const struct section *section, const struct event_selection *recipe)
{
	for (const struct selected_event *event = recipe->events;
	     event < recipe->events + recipe->n_events; event++) {
		const struct pmu *pmu =
			pmu_set_find(section->planner->encoder->pmus, event->core_pmu);
		struct perf_event_attr leader = event->spec.attr;

		if (!pmu || !pmu->core)
			continue;
		leader.config = event->spec.leader_config;
		leader.config1 = leader.precise_ip = 0;
		if (leader.config != 0)
			add_attr(section, pmu, &leader);
		add_attr(section, pmu, &event->spec.attr);
	}
}

/* Where the kernel cannot be asked, the host is taken to have all that its model has. */
static void add_expected(const struct section *section)
{
	const struct sampling_request *request = section->request;
	const char *usual =
		request->kind == SAMPLE_MEMORY ? "mem-loads-aux,mem-loads,mem-stores" : "cycles";
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	struct pmud_error ignored;
	size_t offset = 0;

	if (encoder_append(section->planner->encoder, request->event ? request->event : usual,
	                   &list, &offset, &ignored) < 0)
		return;
	for (size_t i = 0; i < list.count; i++)
		for (const struct pmud_event *part = &list.events[i]; part; part = part->next)
			add_sampled(section, part);
}

/* A thousand profiles may say the same, and the kernel need only be asked once. */
static bool was_asked(const struct pmu_usage *demand, const struct sampling_request *request)
{
	for (size_t i = 0; i < demand->n_sampled; i++)
		if (sampling_request_same_event(demand->sampled[i].request, request))
			return true;
	return false;
}

void pmu_usage_add_samplers(struct pmu_usage *demand, const struct planner *planner,
                            const struct profile *profile)
{
	/* A host without a PMU has no counters to compete for. */
	if (planner->may_try && planner->encoder->pmus->items[0].assumed)
		return;

	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct section section = { demand, planner,
			                         &profile->sampling.of[kind].request,
			                         demand->n_sampled };
		struct pmud_error ignored;
		struct event_selection recipe;
		int r = -EACCES;

		if (profile->sampling.of[kind].line == 0 || was_asked(demand, section.request))
			continue;
		if (planner->may_try)
			r = event_selection_choose(&recipe, planner->encoder, section.request, -1,
			                           &ignored);
		if (r >= 0)
			add_recipe(&section, &recipe);
		else if (r == -EACCES || r == -EPERM)
			add_expected(&section);
	}
}

bool demand_has_sampler(const struct pmu_usage *demand, enum sample_kind kind)
{
	for (size_t i = 0; i < demand->n_sampled; i++)
		if (demand->sampled[i].request->kind == kind)
			return true;
	return false;
}

static bool is_pinned(const struct pmu_usage *demand, size_t index)
{
	for (size_t i = demand->leaders[index];
	     i < demand->count && demand->leaders[i] == demand->leaders[index]; i++)
		if (demand->events[i]->attr.pinned)
			return true;
	return false;
}

size_t demand_gather(const struct pmu_usage *demand, bool only_pinned,
                     const struct pmud_event **ret)
{
	size_t count = 0;

	for (size_t i = 0; i < demand->count; i++) {
		if (only_pinned && !is_pinned(demand, i))
			continue;
		ret[count] = demand->events[i];
		if (counters_is_slots(demand->events[i])) {
			ret[count] = ret[0];
			ret[0] = demand->events[i];
		}
		count++;
	}
	return count;
}

void demand_write_owners(struct buffer *out, const struct pmu_usage *demand, bool only_pinned)
{
	const struct profile *last = NULL;
	uint32_t kinds = 0;

	for (size_t i = 0; i < demand->count; i++) {
		if (!demand->owners[i] || demand->owners[i] == last ||
		    (only_pinned && !is_pinned(demand, i)))
			continue;
		buffer_printf(out, "%s%s", last ? ", " : "profile ", demand->owners[i]->name);
		last = demand->owners[i];
	}

	for (size_t i = 0; i < demand->n_sampled; i++) {
		const enum sample_kind kind = demand->sampled[i].request->kind;

		if ((kinds >> kind & 1) || (only_pinned && !demand->sampled[i].event.attr.pinned))
			continue;
		if (kinds == 0)
			buffer_puts(out, last ? " and the sampling of " : "the sampling of ");
		buffer_printf(out, "%s[%s]", kinds != 0 ? ", " : "", sample_kinds[kind].section);
		kinds |= 1U << kind;
	}
}
