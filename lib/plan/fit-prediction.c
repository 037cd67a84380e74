#include "lib/plan/fit-prediction.h"

#include "lib/base/array.h"
#include "lib/perf/diagnose.h"
#include "lib/plan/counter-model.h"
#include "lib/plan/other-users.h"

#define TIGHT "it fits only while the NMI watchdog is off, since that holds a counter"

struct forecaster {
	struct fit_prediction *forecast;
	const struct planner *planner;
	const struct pmu_usage *demand;
	/* What a group comes to that can run at all. */
	struct event_fit running;
	bool failed;
};

/* Takes the text. */
static struct event_fit item_new(struct forecaster *forecaster, enum fit_kind kind,
                                 struct buffer *text)
{
	struct text_list *reasons = &forecaster->forecast->reasons;
	_cleanup_free_ char *reason = buffer_take(text);
	size_t index = 0;

	while (reason && index < reasons->count && !text_equal(reasons->items[index], reason))
		index++;
	if (!reason || (index == reasons->count && text_list_add(reasons, "%s", reason) < 0)) {
		forecaster->failed = true;
		return (struct event_fit){};
	}
	return (struct event_fit){ .kind = kind, .reason = reasons->items[index] };
}

/* pmud's own pinned events may be running already, and a trial run would want them twice. */
static enum planner_method method_for(bool pinned)
{
	return pinned ? PLANNER_BY_OPENING : PLANNER_BY_RUNNING;
}

/* How many of the events want a counter of the PMU where they fare worst. */
static size_t count_rivals(const struct pmud_event *const *events, size_t count,
                           const struct fit *fit)
{
	size_t n_rivals = 0;

	for (size_t i = 0; i < count; i++)
		n_rivals += fit->members[i].place != TRIAL_REFUSED &&
		            event_part_on(events[i], fit->pmu->name);
	return n_rivals;
}

static struct event_fit judge_demand(struct forecaster *forecaster)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	const struct pmu_usage *demand = forecaster->demand;
	const bool any_pinned = demand_gather(demand, true, events) > 0;
	const size_t count = demand_gather(demand, false, events);
	bool exclusive = false;
	struct fit fit;

	for (size_t i = 0; i < count; i++)
		exclusive |= events[i]->attr.exclusive && demand->leaders[count - 1] > 0;

	planner_try(forecaster->planner, events, count, method_for(any_pinned), &fit);
	forecaster->forecast->tried &= fit.tried;
	if (fit.result == TRIAL_UNKNOWN) {
		buffer_puts(&text, "no trial could be run, and this core's counters are not known");
		return item_new(forecaster, EVENT_FIT_UNKNOWN, &text);
	}
	if (fit.result == TRIAL_RAN && fit.n_crowded_out == 0 && !exclusive) {
		buffer_puts(&text, TIGHT);
		return fit.tight ? item_new(forecaster, EVENT_FITS, &text)
		                 : (struct event_fit){ .kind = EVENT_FITS };
	}

	buffer_printf(&text, "%zu hardware events, of ", count_rivals(events, count, &fit));
	demand_write_owners(&text, demand, false);
	buffer_printf(&text, ", take turns on the %s PMU, so their values are estimates",
	              fit.pmu->name);

	const bool caused_by_pmud = fit.n_crowded_out > 0 || exclusive;

	if (!caused_by_pmud) {
		buffer_puts(&text, "; they would fit, but ");
		holders_describe(&text);
	}

	struct event_fit item = item_new(forecaster, EVENT_MULTIPLEXES, &text);

	item.caused_by_pmud = caused_by_pmud;
	return item;
}

/* Whether the pinned events of the profiles leave the group room. */
static bool fits_beside_pinned(const struct forecaster *forecaster, const struct members *members)
{
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	size_t count = demand_gather(forecaster->demand, true, events);
	struct fit alone;
	struct fit beside;

	if (count == 0 || members->pinned)
		return true;
	for (size_t i = 0; i < members->count && count < SYNTAX_EVENTS_MAX; i++)
		events[count++] = members->events[i];
	planner_try(forecaster->planner, members->events, members->count, PLANNER_BY_OPENING,
	            &alone);
	planner_try(forecaster->planner, events, count, PLANNER_BY_OPENING, &beside);
	return beside.result != TRIAL_STARVED && beside.n_crowded_out <= alone.n_crowded_out;
}

/* For the members that open. */
static struct event_fit judge_group(struct forecaster *forecaster, const struct members *members,
                                    const struct fit *fit)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const bool caused_by_pmud = !fits_beside_pinned(forecaster, members);

	if (caused_by_pmud) {
		buffer_puts(&text, "the counters that it needs are held by the pinned events of ");
		demand_write_owners(&text, forecaster->demand, true);
		buffer_puts(&text, "; remove :D there");
	} else if (members->pinned) {
		return (struct event_fit){ .kind = EVENT_FITS };
	} else if (fit->result == TRIAL_STARVED) {
		buffer_printf(&text, "%s opens, but never gets its counters: ",
		              members->count > 1 ? "its group" : "it");
		holders_describe(&text);
	} else if (fit->tight) {
		buffer_puts(&text, TIGHT);
		return item_new(forecaster, forecaster->running.kind, &text);
	} else {
		return forecaster->running;
	}

	struct event_fit item = item_new(forecaster, EVENT_NEVER_FITS, &text);

	item.mendable = true;
	item.caused_by_pmud = caused_by_pmud;
	return item;
}

static struct event_fit judge_outsider(struct forecaster *forecaster, const struct fit *fit,
                                       const struct fit_member *member)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const bool crowded = member->place == TRIAL_CROWDED_OUT;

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

	struct event_fit item = item_new(forecaster, EVENT_NEVER_FITS, &text);

	item.mendable = crowded;
	return item;
}

static void forecast_group(struct forecaster *forecaster, const struct members *members)
{
	const struct planner *planner = forecaster->planner;
	struct event_fit inside = {};
	struct fit fit;

	planner_try(planner, members->events, members->count, method_for(members->pinned), &fit);
	forecaster->forecast->tried &= fit.tried;

	/* That takes no privilege to see. */
	for (size_t i = 0; planner->may_try && !fit.tried && fit.pmu->assumed && i < members->count;
	     i++)
		fit.members[i].place = TRIAL_REFUSED;

	for (size_t i = 0; i < members->count; i++) {
		struct event_fit *item = &forecaster->forecast->items[members->places[i]];

		if (fit.members[i].place != TRIAL_IN) {
			*item = judge_outsider(forecaster, &fit, &fit.members[i]);
			continue;
		}
		if (inside.kind == EVENT_FIT_UNKNOWN)
			inside = judge_group(forecaster, members, &fit);
		*item = inside;
	}
}

int fit_prediction_init(struct fit_prediction *forecast, const struct planner *planner,
                        const struct profile *profile, const struct pmu_usage *demand)
{
	struct forecaster forecaster = { .forecast = forecast,
		                         .planner = planner,
		                         .demand = demand };
	const struct pmud_event_list *events = &profile->events;
	struct members members;
	bool judged = false;

	*forecast = (struct fit_prediction){
		.items = calloc(events->count + 1, sizeof(*forecast->items)), .tried = true
	};
	if (!forecast->items)
		return -ENOMEM;

	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *event = &events->events[i];

		if (event->failure != 0 || (event->host_wide && !profile->device))
			forecast->items[i].kind = EVENT_NEVER_FITS;
		else if (!event->host_wide)
			forecast->items[i].kind = EVENT_FITS;
	}
	for (size_t leader = 0; leader < events->count; leader++) {
		members_init(&members, planner, events, leader);
		if (members.count == 0)
			continue;
		if (!judged)
			forecaster.running = judge_demand(&forecaster);
		judged = true;
		forecast_group(&forecaster, &members);
	}
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		if (profile->sampling.of[kind].line == 0 || !demand_has_sampler(demand, kind))
			continue;
		forecast->samplers = judged ? forecaster.running : judge_demand(&forecaster);
		break;
	}
	return forecaster.failed ? -ENOMEM : 0;
}

void fit_prediction_deinit(struct fit_prediction *forecast)
{
	free(forecast->items);
	text_list_deinit(&forecast->reasons);
	*forecast = (struct fit_prediction){};
}

void fit_prediction_warn(const struct fit_prediction *forecast, const struct profile *profile,
                         struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct event_fit *item = &forecast->items[i];
		const struct pmud_event *event = &profile->events.events[i];

		/* Once for a group. */
		if (item->mendable && (event->leader == i || item[-1].reason != item->reason))
			diagnostics_add(diagnostics, SEVERITY_WARNING, event->line,
			                "%s can never run: %s", event->name, item->reason);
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
