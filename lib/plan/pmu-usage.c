#include "lib/plan/pmu-usage.h"

#include "lib/event/constraints.h"
#include "lib/perf/sampling-ops.h"
#include "lib/plan/counter-model.h"

void group_members_init(struct group_members *members, const struct planner *planner,
                        const struct pmud_event_list *list, size_t leader)
{
	members->count = 0;
	members->pinned = false;
	for (size_t i = leader; i < list->count && list->events[i].leader == leader; i++) {
		if (!counter_model_takes_counter(&list->events[i], planner->encoder->pmus))
			continue;
		members->pinned |= list->events[i].attr.pinned;
		members->indexes[members->count] = i;
		members->events[members->count++] = &list->events[i];
	}
}

static bool group_has(const struct pmu_usage *usage, size_t leader, const struct pmud_event *event)
{
	for (size_t i = leader; i < usage->count && usage->leaders[i] == leader; i++)
		if (event_same_encoding(usage->events[i], event))
			return true;
	return false;
}

static bool is_covered(const struct pmu_usage *usage, const struct group_members *members)
{
	for (size_t leader = 0; leader < usage->count; leader++) {
		size_t n_found = 0;

		while (usage->leaders[leader] == leader && n_found < members->count &&
		       group_has(usage, leader, members->events[n_found]))
			n_found++;
		if (n_found == members->count && usage->owners[leader] &&
		    usage->events[leader]->group_too_large == members->events[0]->group_too_large)
			return true;
	}
	return false;
}

static void add_event(struct pmu_usage *usage, const struct pmud_event *event, size_t leader,
                      const struct profile *owner)
{
	if (usage->count == SYNTAX_EVENTS_MAX)
		return;
	usage->leaders[usage->count] = leader;
	usage->owners[usage->count] = owner;
	usage->events[usage->count++] = event;
}

void pmu_usage_add_groups(struct pmu_usage *usage, const struct planner *planner,
                          const struct profile *profile, bool shares)
{
	struct group_members members;

	/* Ungrouped events are added last, so that is_covered() can find them in a larger group. */
	for (int lone = 0; lone <= 1; lone++) {
		for (size_t leader = 0; leader < profile->events.count; leader++) {
			const size_t first = usage->count;

			group_members_init(&members, planner, &profile->events, leader);
			if (members.count == 0 || (members.count == 1) != lone ||
			    (shares && is_covered(usage, &members)))
				continue;
			for (size_t i = 0; i < members.count; i++)
				add_event(usage, members.events[i], first, profile);
		}
	}
}

/* A sampling section whose events are being added. */
struct sampled_section {
	struct pmu_usage *usage;
	const struct planner *planner;
	const struct sampling_request *request;
	/* The value of usage->n_sampled before this section's events were added. */
	size_t n_before;
};

/* Whether an earlier section's sampler would serve for this event too. */
static bool is_sampled(const struct sampled_section *section, const struct pmud_event *event)
{
	const enum sample_kind kind = section->request->kind;
	const struct sampling_ops *ops = sampling_ops[kind];

	for (size_t i = 0; i < section->n_before; i++) {
		const struct sampled_event *other = &section->usage->sampled[i];
		const struct perf_event_attr *attr = &other->event.attr;

		if (other->request->kind == kind && text_equal(other->event.pmu, event->pmu) &&
		    attr->type == event->attr.type && attr->config == event->attr.config &&
		    (ops->config1_is_threshold || attr->config1 == event->attr.config1) &&
		    (ops->modes_follow_filter ||
		     (attr->exclude_user == event->attr.exclude_user &&
		      attr->exclude_kernel == event->attr.exclude_kernel)))
			return true;
	}
	return false;
}

static void add_sampled(const struct sampled_section *section, const struct pmud_event *part)
{
	struct pmu_usage *usage = section->usage;

	if (usage->n_sampled == PMU_USAGE_SAMPLED_MAX || usage->count == SYNTAX_EVENTS_MAX ||
	    !counter_model_takes_counter(part, section->planner->encoder->pmus) ||
	    is_sampled(section, part))
		return;

	struct sampled_event *sampled = &usage->sampled[usage->n_sampled++];
	struct perf_event_attr *attr = &sampled->event.attr;

	*sampled = (struct sampled_event){
		.event = { .coverage = EVENT_COVERS_NAMED,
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
	 * precise_ip narrows the choice of counters, and is allowed only on an event that samples.
	 * So a precise event keeps a period, which no probe lasts long enough to reach.
	 */
	attr->sample_type = attr->branch_sample_type = 0;
	attr->freq = false;
	attr->sample_period = attr->precise_ip > 0 ? INT32_MAX : 0;
	attr->wakeup_events = 1;
	add_event(usage, &sampled->event, usage->count, NULL);
}

static void add_attr(const struct sampled_section *section, const struct pmu *pmu,
                     const struct perf_event_attr *attr)
{
	struct pmud_event part = { .attr = *attr };

	event_set_pmu(&part, pmu->name, attr->type);
	constraints_apply(&part, section->planner->encoder->cpu.vendor, pmu->core);
	add_sampled(section, &part);
}

static void add_selection(const struct sampled_section *section,
                          const struct event_selection *selection)
{
	for (const struct selected_event *event = selection->events;
	     event < selection->events + selection->n_events; event++) {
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

/*
 * For when events cannot be opened: assumes that the host has every sampling feature of its
 * processor model.
 */
static void add_expected(const struct sampled_section *section)
{
	const struct sampling_request *request = section->request;
	const char *text = request->event ?: sampling_ops[request->kind]->expected_events;
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};

	if (!text ||
	    encoder_append(section->planner->encoder, text, &list, &(size_t){ 0 }, NULL) < 0)
		return;
	for (size_t i = 0; i < list.count; i++)
		for (const struct pmud_event *part = &list.events[i]; part; part = part->next)
			add_sampled(section, part);
}

/* Many profiles may have the same request, and its events need to be probed only once. */
static bool was_probed(const struct pmu_usage *usage, const struct sampling_request *request)
{
	for (size_t i = 0; i < usage->n_sampled; i++)
		if (sampling_request_same_event(usage->sampled[i].request, request))
			return true;
	return false;
}

void pmu_usage_add_samplers(struct pmu_usage *usage, const struct planner *planner,
                            const struct profile *profile)
{
	/* A host without a PMU has no counters to compete for. */
	if (planner->may_try && planner->encoder->pmus->items[0].assumed)
		return;

	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct sampling_request *request = &profile->sampling.of[kind].request;
		const struct sampled_section section = { usage, planner, request,
			                                 usage->n_sampled };
		struct event_selection selection;
		int r = -EACCES;

		if (profile->sampling.of[kind].line == 0 || was_probed(usage, request))
			continue;
		if (planner->may_try)
			r = event_selection_choose(&selection, planner->encoder, request, -1, NULL);
		if (r >= 0)
			add_selection(&section, &selection);
		else if (r == -EACCES || r == -EPERM)
			add_expected(&section);
	}
}

static bool is_pinned(const struct pmu_usage *usage, size_t index)
{
	for (size_t i = usage->leaders[index];
	     i < usage->count && usage->leaders[i] == usage->leaders[index]; i++)
		if (usage->events[i]->attr.pinned)
			return true;
	return false;
}

size_t pmu_usage_list(const struct pmu_usage *usage, bool only_pinned,
                      const struct pmud_event **ret)
{
	size_t count = 0;

	for (size_t i = 0; i < usage->count; i++) {
		if (only_pinned && !is_pinned(usage, i))
			continue;
		ret[count] = usage->events[i];
		if (counter_model_is_slots(usage->events[i])) {
			ret[count] = ret[0];
			ret[0] = usage->events[i];
		}
		count++;
	}
	return count;
}

void pmu_usage_write_owners(struct buffer *out, const struct pmu_usage *usage, bool only_pinned)
{
	const struct profile *last = NULL;
	uint32_t kinds = 0;

	for (size_t i = 0; i < usage->count; i++) {
		if (!usage->owners[i] || usage->owners[i] == last ||
		    (only_pinned && !is_pinned(usage, i)))
			continue;
		buffer_printf(out, "%s%s", last ? ", " : "profile ", usage->owners[i]->name);
		last = usage->owners[i];
	}

	for (size_t i = 0; i < usage->n_sampled; i++) {
		const enum sample_kind kind = usage->sampled[i].request->kind;

		if ((kinds >> kind & 1) || (only_pinned && !usage->sampled[i].event.attr.pinned))
			continue;
		if (kinds == 0)
			buffer_puts(out, last ? " and the sampling of " : "the sampling of ");
		buffer_printf(out, "%s[%s]", kinds != 0 ? ", " : "", sample_kinds[kind].section);
		kinds |= 1U << kind;
	}
}
