#include "lib/plan/fit-prediction.h"

#include "lib/perf/diagnose.h"
#include "lib/plan/other-users.h"

#define NEEDS_WATCHDOG_OFF "it fits only while the NMI watchdog is off, since that holds a counter"

/* The fit of all of pmud's events together on one core PMU. It is computed on first use. */
struct shared_fit {
	bool known;
	struct event_fit fit;
};

struct predictor {
	struct fit_prediction *prediction;
	const struct planner *planner;
	const struct pmu_usage *usage;
	/* One for each core PMU. */
	struct shared_fit *shared;
	/* The reason that is being written. */
	struct buffer text;
	bool failed;
};

/*
 * Returns item with predictor->text as its reason, and empties that buffer. Each distinct reason is
 * stored once.
 */
static struct event_fit with_reason(struct predictor *predictor, struct event_fit item)
{
	struct text_list *reasons = &predictor->prediction->reasons;
	_cleanup_free_ char *reason = buffer_take(&predictor->text);

	if (!reason || text_list_add_once(reasons, "%s", reason) < 0) {
		predictor->failed = true;
		return (struct event_fit){};
	}
	for (size_t i = 0; i < reasons->count; i++)
		if (text_equal(reasons->items[i], reason))
			item.reason = reasons->items[i];
	return item;
}

/*
 * Pinned events are probed without being enabled. pmud may already be counting them, so running
 * them again would need twice the counters.
 */
static enum planner_method method_for(bool pinned)
{
	return pinned ? PLANNER_BY_OPENING : PLANNER_BY_RUNNING;
}

static struct event_fit predict_pmu(struct predictor *predictor, const struct pmu *pmu)
{
	struct buffer *text = &predictor->text;
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	const struct pmu_usage *usage = predictor->usage;
	const bool any_pinned = pmu_usage_list(usage, true, events) > 0;
	const size_t count = pmu_usage_list(usage, false, events);
	size_t n_competing = 0;
	bool exclusive = false;
	struct group_fit fit;

	planner_check_group(predictor->planner, pmu, events, count, method_for(any_pinned), &fit);
	for (size_t i = 0; i < count; i++) {
		if (!event_part_on(events[i], pmu->name))
			continue;
		n_competing += fit.members[i].place != MEMBER_REFUSED;
		exclusive |= events[i]->attr.exclusive && usage->leaders[count - 1] > 0;
	}
	predictor->prediction->tried &= fit.tried;
	if (fit.result == GROUP_UNKNOWN) {
		buffer_puts(text, "no trial could be run, and this core's counters are not known");
		return with_reason(predictor, (struct event_fit){ .kind = EVENT_FIT_UNKNOWN });
	}
	if (fit.result == GROUP_RAN && fit.n_without_room == 0 && !exclusive) {
		if (!fit.needs_watchdog_off)
			return (struct event_fit){ .kind = EVENT_FITS };
		buffer_puts(text, NEEDS_WATCHDOG_OFF);
		return with_reason(predictor, (struct event_fit){ .kind = EVENT_FITS });
	}

	buffer_printf(text, "%zu hardware events, of ", n_competing);
	pmu_usage_write_owners(text, usage, false);
	buffer_printf(text, ", are multiplexed on the %s PMU, so their values are estimates",
	              pmu->name);

	const struct event_fit item = { .kind = EVENT_MULTIPLEXES,
		                        .caused_by_pmud = fit.n_without_room > 0 || exclusive };

	if (!item.caused_by_pmud) {
		buffer_puts(text, "; they would fit, but ");
		other_users_describe(text);
	}
	return with_reason(predictor, item);
}

/* The worst fit among the core PMUs that the events are on, with the reason from each such PMU. */
static struct event_fit predict_shared(struct predictor *predictor,
                                       const struct pmud_event *const *events, size_t count)
{
	const struct pmu_set *pmus = predictor->planner->encoder->pmus;
	struct event_fit worst = { .kind = EVENT_FITS };

	for (size_t i = 0; i < pmus->n_cores; i++) {
		struct shared_fit *shared = &predictor->shared[i];
		bool used = pmus->n_cores == 1;

		for (size_t j = 0; j < count; j++)
			used |= event_part_on(events[j], pmus->items[i].name) != NULL;
		if (!used)
			continue;
		if (!shared->known)
			shared->fit = predict_pmu(predictor, &pmus->items[i]);
		shared->known = true;

		if (worst.kind == EVENT_MULTIPLEXES && shared->fit.kind == EVENT_MULTIPLEXES) {
			buffer_printf(&predictor->text, "%s; %s", worst.reason, shared->fit.reason);
			worst.caused_by_pmud |= shared->fit.caused_by_pmud;
			worst = with_reason(predictor, worst);
		} else if (shared->fit.kind == EVENT_MULTIPLEXES ||
		           (worst.kind == EVENT_FITS && shared->fit.reason)) {
			worst = shared->fit;
		}
	}
	return worst;
}

/* Whether the group still fits when the pinned events of all profiles have their counters. */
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
	planner_check_group(predictor->planner, NULL, members->events, members->count,
	                    PLANNER_BY_OPENING, &alone);
	planner_check_group(predictor->planner, NULL, events, count, PLANNER_BY_OPENING, &beside);
	return beside.result != GROUP_STARVED && beside.n_without_room <= alone.n_without_room;
}

/* The fit of the members that could be opened in the group. */
static struct event_fit predict_members(struct predictor *predictor,
                                        const struct group_members *members,
                                        const struct group_fit *fit)
{
	struct buffer *text = &predictor->text;
	const struct event_fit shared = predict_shared(predictor, members->events, members->count);
	const struct event_fit never = { .kind = EVENT_NEVER_FITS,
		                         .fixable = true,
		                         .caused_by_pmud =
		                                 !fits_beside_pinned(predictor, members) };

	if (never.caused_by_pmud) {
		buffer_puts(text, "the counters that it needs are held by the pinned events of ");
		pmu_usage_write_owners(text, predictor->usage, true);
		buffer_puts(text, "; remove :D there");
	} else if (members->pinned) {
		return (struct event_fit){ .kind = EVENT_FITS };
	} else if (fit->result == GROUP_STARVED) {
		buffer_printf(text, "%s opens, but never gets its counters: ",
		              members->count > 1 ? "its group" : "it");
		other_users_describe(text);
	} else if (fit->needs_watchdog_off) {
		buffer_puts(text, NEEDS_WATCHDOG_OFF);
		return with_reason(predictor, (struct event_fit){ .kind = shared.kind });
	} else {
		return shared;
	}
	return with_reason(predictor, never);
}

static struct event_fit predict_left_out(struct predictor *predictor,
                                         const struct fit_member *member)
{
	const struct pmu_set *pmus = predictor->planner->encoder->pmus;
	const struct event_fit never = { .kind = EVENT_NEVER_FITS,
		                         .fixable = member->place == MEMBER_NO_ROOM };
	_cleanup_(buffer_deinit) struct buffer names = {};
	struct buffer *text = &predictor->text;

	for (size_t i = 0; i < pmus->n_cores; i++)
		if (member->pmus >> i % 32 & 1)
			buffer_printf(&names, "%sthe %s PMU", names.length > 0 ? " and " : "",
			              pmus->items[i].name);

	if (never.fixable)
		buffer_printf(text,
		              "its group is too large for %s; split the group, or add :W to have "
		              "that done",
		              buffer_text(&names));
	else if (pmus->items[0].assumed)
		buffer_puts(text, DIAGNOSE_NO_PMU);
	else
		buffer_printf(text, "%s refuse%s it (%s)", buffer_text(&names),
		              __builtin_popcount(member->pmus) > 1 ? "" : "s",
		              strerror(-member->code));
	return with_reason(predictor, never);
}

static void predict_group(struct predictor *predictor, const struct group_members *members)
{
	const struct planner *planner = predictor->planner;
	struct event_fit members_fit = {};
	struct group_fit fit;

	planner_check_group(planner, NULL, members->events, members->count,
	                    method_for(members->pinned), &fit);
	predictor->prediction->tried &= fit.tried;

	/* sysfs shows that the host has no PMU, even if this process may not open events. */
	if (planner->may_try && !fit.tried && planner->encoder->pmus->items[0].assumed)
		for (size_t i = 0; i < members->count; i++)
			fit.members[i].place = MEMBER_REFUSED;

	for (size_t i = 0; i < members->count; i++) {
		struct event_fit *item = &predictor->prediction->items[members->indexes[i]];

		if (fit.members[i].place != MEMBER_FITS) {
			*item = predict_left_out(predictor, &fit.members[i]);
			continue;
		}
		if (members_fit.kind == EVENT_FIT_UNKNOWN)
			members_fit = predict_members(predictor, members, &fit);
		*item = members_fit;
	}
}

int fit_prediction_init(struct fit_prediction *prediction, const struct planner *planner,
                        const struct profile *profile, const struct pmu_usage *usage)
{
	_cleanup_free_ struct shared_fit *shared =
		calloc(planner->encoder->pmus->n_cores, sizeof(*shared));
	struct predictor predictor = { prediction, planner, usage, shared, {}, false };
	const struct pmud_event_list *events = &profile->events;
	const struct pmud_event *sampled[PMU_USAGE_SAMPLED_MAX];
	struct group_members members;
	size_t n_sampled = 0;

	*prediction = (struct fit_prediction){
		.items = calloc(events->count + 1, sizeof(*prediction->items)), .tried = true
	};
	if (!prediction->items || !shared)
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
		if (members.count > 0)
			predict_group(&predictor, &members);
	}

	for (size_t i = 0; i < usage->n_sampled; i++)
		if (profile->sampling.of[usage->sampled[i].request->kind].line > 0)
			sampled[n_sampled++] = &usage->sampled[i].event;
	if (n_sampled > 0)
		prediction->samplers = predict_shared(&predictor, sampled, n_sampled);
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

		/* Members of a group that have the same reason get one warning. */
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
