#include "lib/plan/fit-prediction.h"

#include "lib/perf/diagnose.h"
#include "lib/plan/other-users.h"

#define NEEDS_WATCHDOG_OFF "it fits only while the NMI watchdog is off, since that holds a counter"

struct predictor {
	struct fit_prediction *prediction;
	const struct planner *planner;
	const struct pmu_usage *usage;
	/* The fit of any group that can run at all, given everything else on the PMU. */
	struct event_fit running;
	bool failed;
};

/* Takes the text, and stores each distinct reason once. */
static struct event_fit with_reason(struct predictor *predictor, struct event_fit item,
                                    struct buffer *text)
{
	struct text_list *reasons = &predictor->prediction->reasons;
	_cleanup_free_ char *reason = buffer_take(text);

	if (!reason || text_list_add_once(reasons, "%s", reason) < 0) {
		predictor->failed = true;
		return (struct event_fit){};
	}
	for (size_t i = 0; !item.reason; i++)
		if (text_equal(reasons->items[i], reason))
			item.reason = reasons->items[i];
	return item;
}

/*
 * pmud's own pinned events may be running already, so running them again would need twice the
 * counters.
 */
static enum planner_method method_for(bool pinned)
{
	return pinned ? PLANNER_BY_OPENING : PLANNER_BY_RUNNING;
}

/* How many of the events want a counter of the PMU where they fare worst. */
static size_t count_competing(const struct pmud_event *const *events, size_t count,
                              const struct group_fit *fit)
{
	size_t n_competing = 0;

	for (size_t i = 0; i < count; i++)
		n_competing += fit->members[i].place != MEMBER_REFUSED &&
		               event_part_on(events[i], fit->pmu->name);
	return n_competing;
}

static struct event_fit predict_shared(struct predictor *predictor)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	const struct pmu_usage *usage = predictor->usage;
	const bool any_pinned = pmu_usage_list(usage, true, events) > 0;
	const size_t count = pmu_usage_list(usage, false, events);
	bool exclusive = false;
	struct group_fit fit;

	for (size_t i = 0; i < count; i++)
		exclusive |= events[i]->attr.exclusive && usage->leaders[count - 1] > 0;

	planner_check_group(predictor->planner, events, count, method_for(any_pinned), &fit);
	predictor->prediction->tried &= fit.tried;
	if (fit.result == GROUP_UNKNOWN) {
		buffer_puts(&text, "no trial could be run, and this core's counters are not known");
		return with_reason(predictor, (struct event_fit){ .kind = EVENT_FIT_UNKNOWN },
		                   &text);
	}
	if (fit.result == GROUP_RAN && fit.n_without_room == 0 && !exclusive) {
		const struct event_fit item = { .kind = EVENT_FITS };

		buffer_puts(&text, NEEDS_WATCHDOG_OFF);
		return fit.needs_watchdog_off ? with_reason(predictor, item, &text) : item;
	}

	buffer_printf(&text, "%zu hardware events, of ", count_competing(events, count, &fit));
	pmu_usage_write_owners(&text, usage, false);
	buffer_printf(&text, ", take turns on the %s PMU, so their values are estimates",
	              fit.pmu->name);

	const struct event_fit item = { .kind = EVENT_MULTIPLEXES,
		                        .caused_by_pmud = fit.n_without_room > 0 || exclusive };

	if (!item.caused_by_pmud) {
		buffer_puts(&text, "; they would fit, but ");
		other_users_describe(&text);
	}
	return with_reason(predictor, item, &text);
}

/* Whether the pinned events of the profiles leave the group room. */
static bool fits_beside_pinned(const struct predictor *predictor,
                               const struct group_members *members)
{
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	size_t count = pmu_usage_list(predictor->usage, true, events);
	struct group_fit alone;
	struct group_fit beside;

	if (count == 0 || members->pinned)
		return true;
	for (size_t i = 0; i < members->count && count < SYNTAX_EVENTS_MAX; i++)
		events[count++] = members->events[i];
	planner_check_group(predictor->planner, members->events, members->count, PLANNER_BY_OPENING,
	                    &alone);
	planner_check_group(predictor->planner, events, count, PLANNER_BY_OPENING, &beside);
	return beside.result != GROUP_STARVED && beside.n_without_room <= alone.n_without_room;
}

/* The fit of those members that open in the group. */
static struct event_fit predict_members(struct predictor *predictor,
                                        const struct group_members *members,
                                        const struct group_fit *fit)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const struct event_fit never = { .kind = EVENT_NEVER_FITS,
		                         .fixable = true,
		                         .caused_by_pmud =
		                                 !fits_beside_pinned(predictor, members) };

	if (never.caused_by_pmud) {
		buffer_puts(&text, "the counters that it needs are held by the pinned events of ");
		pmu_usage_write_owners(&text, predictor->usage, true);
		buffer_puts(&text, "; remove :D there");
	} else if (members->pinned) {
		return (struct event_fit){ .kind = EVENT_FITS };
	} else if (fit->result == GROUP_STARVED) {
		buffer_printf(&text, "%s opens, but never gets its counters: ",
		              members->count > 1 ? "its group" : "it");
		other_users_describe(&text);
	} else if (fit->needs_watchdog_off) {
		buffer_puts(&text, NEEDS_WATCHDOG_OFF);
		return with_reason(predictor, (struct event_fit){ .kind = predictor->running.kind },
		                   &text);
	} else {
		return predictor->running;
	}
	return with_reason(predictor, never, &text);
}

static struct event_fit predict_left_out(struct predictor *predictor, const struct group_fit *fit,
                                         const struct fit_member *member)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const bool crowded = member->place == MEMBER_NO_ROOM;

	if (crowded)
		buffer_printf(&text,
		              "its group is too large for the %s PMU; split the group, or add :W "
		              "to have that done",
		              fit->pmu->name);
	else if (fit->pmu->assumed)
		buffer_puts(&text, DIAGNOSE_NO_PMU);
	else
		buffer_printf(&text, "the %s PMU refuses it (%s)", fit->pmu->name,
		              strerror(-member->code));

	return with_reason(predictor,
	                   (struct event_fit){ .kind = EVENT_NEVER_FITS, .fixable = crowded },
	                   &text);
}

static void predict_group(struct predictor *predictor, const struct group_members *members)
{
	const struct planner *planner = predictor->planner;
	struct event_fit inside = {};
	struct group_fit fit;

	planner_check_group(planner, members->events, members->count, method_for(members->pinned),
	                    &fit);
	predictor->prediction->tried &= fit.tried;

	/* That the host has no PMU can be seen without the privilege to open events. */
	for (size_t i = 0; planner->may_try && !fit.tried && fit.pmu->assumed && i < members->count;
	     i++)
		fit.members[i].place = MEMBER_REFUSED;

	for (size_t i = 0; i < members->count; i++) {
		struct event_fit *item = &predictor->prediction->items[members->places[i]];

		if (fit.members[i].place != MEMBER_FITS) {
			*item = predict_left_out(predictor, &fit, &fit.members[i]);
			continue;
		}
		if (inside.kind == EVENT_FIT_UNKNOWN)
			inside = predict_members(predictor, members, &fit);
		*item = inside;
	}
}

int fit_prediction_init(struct fit_prediction *prediction, const struct planner *planner,
                        const struct profile *profile, const struct pmu_usage *usage)
{
	struct predictor predictor = { .prediction = prediction,
		                       .planner = planner,
		                       .usage = usage };
	const struct pmud_event_list *events = &profile->events;
	struct group_members members;
	bool predicted = false;

	*prediction = (struct fit_prediction){
		.items = calloc(events->count + 1, sizeof(*prediction->items)), .tried = true
	};
	if (!prediction->items)
		return -ENOMEM;

	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *event = &events->events[i];

		if (event->failure != 0 || (event->host_wide && !profile->device))
			prediction->items[i].kind = EVENT_NEVER_FITS;
		else if (!event->host_wide)
			prediction->items[i].kind = EVENT_FITS;
	}
	for (size_t leader = 0; leader < events->count; leader++) {
		group_members_init(&members, planner, events, leader);
		if (members.count == 0)
			continue;
		if (!predicted)
			predictor.running = predict_shared(&predictor);
		predicted = true;
		predict_group(&predictor, &members);
	}
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		if (profile->sampling.of[kind].line == 0 || !pmu_usage_has_sampler(usage, kind))
			continue;
		prediction->samplers = predicted ? predictor.running : predict_shared(&predictor);
		break;
	}
	return predictor.failed ? -ENOMEM : 0;
}

void fit_prediction_deinit(struct fit_prediction *prediction)
{
	free(prediction->items);
	text_list_deinit(&prediction->reasons);
	*prediction = (struct fit_prediction){};
}

void fit_prediction_warn(const struct fit_prediction *prediction, const struct profile *profile,
                         struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct event_fit *item = &prediction->items[i];
		const struct pmud_event *event = &profile->events.events[i];

		/* Once for a group. */
		if (item->fixable && (event->leader == i || item[-1].reason != item->reason))
			diagnostics_warn(diagnostics, event->line, "%s can never run: %s",
			                 event->name, item->reason);
	}
}

const char *fit_kind_name(enum fit_kind kind)
{
	static const char *const names[] = {
		[EVENT_FIT_UNKNOWN] = "unknown",
		[EVENT_FITS] = "fits",
		[EVENT_MULTIPLEXES] = "multiplexes",
		[EVENT_NEVER_FITS] = "never",
	};

	return names[kind];
}
