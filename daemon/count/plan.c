#include "daemon/count/plan.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/event/sysfs-pmu.h"
#include "lib/perf/diagnose.h"
#include "lib/plan/counter-model.h"
#include "lib/plan/packer.h"

enum {
	FEW_CGROUPS = 8
};

#define REASON_ASKED "Backend= or --backend asks for it"
#define REASON_CHEAPEST "its cost does not grow with the cgroups, and it loses nothing to a restart"
#define REASON_V1 "perf_event is mounted on cgroup v1, where no other can count"
#define REASON_NARROW                                                                         \
	"it names few cgroups, and its own hardware events would take counters from all the " \
	"others"
#define REASON_DEVICE "a device is not switched with cgroups"
#define REASON_CHILDREN "a command inherits its events"
#define REASON_BRIEF "it names few cgroups, and does not last long enough to be worth a new hook"
#define REASON_CROWDED "the shared set has no room for its events"

#define STARVED_BY_TURNS                                                                           \
	DIAGNOSE_STARVED "pmud's own events and samplers take turns on the PMU, and its turn did " \
			 "not come; 'pmuctl status' says whose they are"
#define STARVED_BY_PINNED \
	DIAGNOSE_STARVED  \
	"pmud's own pinned events (:D) hold them; 'pmuctl status' says whose they are"
#define STARVED_BY_ANCESTORS                                                                      \
	DIAGNOSE_STARVED "with the kernel back end, a counted cgroup above it takes counters of " \
			 "its own, and so may other tools; use the shared back end, or count no " \
			 "cgroup within another"

static bool names_few_cgroups(const struct match *match)
{
	size_t count = 0;

	for (size_t i = 0; i < match->n_selectors; i++) {
		if (match->selectors[i].key == SELECTOR_EXCLUDE)
			continue;
		if (strpbrk(match->selectors[i].pattern.text, "*?["))
			return false;
		count++;
	}
	return count <= FEW_CGROUPS;
}

static bool is_hardware(const struct pmud_event *event, const char *sysfs)
{
	return event->failure == 0 && sysfs_pmu_is_core(sysfs, event->pmu);
}

static bool has_encoding(const struct profile *profile, const struct pmud_event *event)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (event_same_encoding(&profile->events.events[i], event))
			return true;
	return false;
}

/* A shared event is on the PMU whoever runs, so it competes with those of every other profile. */
static bool would_crowd_others(const struct plan *plan, const struct profile *profile,
                               const char *sysfs)
{
	bool others_use_hardware = false;
	bool brings_own = false;

	for (size_t i = 0; i < plan->count; i++) {
		const struct pmud_event_list *events = &plan->items[i].profile->events;

		for (size_t j = 0;
		     plan->items[i].profile != profile && !others_use_hardware && j < events->count;
		     j++)
			others_use_hardware = is_hardware(&events->events[j], sysfs);
	}
	for (size_t i = 0; others_use_hardware && !brings_own && i < profile->events.count; i++) {
		brings_own = is_hardware(&profile->events.events[i], sysfs);
		for (size_t j = 0; brings_own && j < plan->count; j++)
			brings_own =
				names_few_cgroups(&plan->items[j].profile->match) ||
				!has_encoding(plan->items[j].profile, &profile->events.events[i]);
	}
	return brings_own;
}

static void assign(struct plan_entry *planned, enum backend_choice backend, const char *reason)
{
	planned->backend = backend;
	planned->reason = reason;
}

static int choose(struct plan *plan, enum backend_choice choice, const char *sysfs,
                  const struct backend_ops *shared)
{
	_cleanup_free_ struct profile **sharing = calloc(plan->count + 1, sizeof(struct profile *));
	const bool on_v1 = diagnose_controller_on_v1();
	size_t n_sharing = 0;

	if (!sharing)
		return -ENOMEM;

	for (struct plan_entry *planned = plan->items; planned < plan->items + plan->count;
	     planned++) {
		if (planned->profile->parent != 0)
			assign(planned, BACKEND_KERNEL, REASON_CHILDREN);
		else if (planned->profile->device)
			continue;
		else if (choice != BACKEND_AUTO)
			assign(planned, choice, REASON_ASKED);
		else if (on_v1)
			assign(planned, BACKEND_SHARED, REASON_V1);
		else if (planned->profile->live && names_few_cgroups(&planned->profile->match))
			assign(planned, BACKEND_KERNEL, REASON_BRIEF);
		else if (names_few_cgroups(&planned->profile->match) &&
		         would_crowd_others(plan, planned->profile, sysfs))
			assign(planned, BACKEND_KERNEL, REASON_NARROW);
		else
			assign(planned, BACKEND_SHARED, REASON_CHEAPEST);

		if (planned->backend != BACKEND_SHARED)
			continue;
		sharing[n_sharing] = planned->profile;
		if (shared->fits(sharing, n_sharing + 1))
			n_sharing++;
		else
			assign(planned, BACKEND_KERNEL, REASON_CROWDED);
	}
	return 0;
}

int plan_add(struct plan *plan, struct profile *profile)
{
	struct plan_entry *planned = ARRAY_APPEND(plan->items, plan->count);

	if (!planned)
		return -ENOMEM;
	planned->profile = profile_ref(profile);
	assign(planned, BACKEND_KERNEL, REASON_DEVICE);
	planned->logged = calloc(profile->events.count, sizeof(*planned->logged));
	return planned->logged ? 0 : -ENOMEM;
}

/* A cgroup's own events are on the PMU when its descendants run, too. */
static bool may_run_together(const struct plan_entry *a, const struct plan_entry *b)
{
	return a == b || (!a->profile->device && !b->profile->device &&
	                  match_may_overlap(&a->profile->match, &b->profile->match));
}

static void note_contention(struct plan *plan, const struct event_fit *item)
{
	struct pmu_contention *contention = &plan->contention;
	const bool is_first = contention->reason.message[0] == '\0';

	if (item->kind != EVENT_MULTIPLEXES || contention->caused_by_pmud ||
	    !(is_first || item->caused_by_pmud))
		return;
	error_format(&contention->reason, "%s", item->reason);
	contention->caused_by_pmud = item->caused_by_pmud;
}

static bool takes_counters(const struct profile *profile, const struct planner *planner)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (counter_model_takes_counter(&profile->events.events[i], planner->encoder->pmus))
			return true;
	return false;
}

/* NULL where pmud's own events leave it room, so that only others can keep it waiting. */
static const char *starvation_of(const struct plan_entry *planned, const struct event_fit *item)
{
	if (item->caused_by_pmud)
		return item->kind == EVENT_NEVER_FITS ? STARVED_BY_PINNED : STARVED_BY_TURNS;
	if (item->kind == EVENT_FITS && planned->backend == BACKEND_KERNEL &&
	    match_may_nest(&planned->profile->match))
		return STARVED_BY_ANCESTORS;
	return NULL;
}

/* The events of the kernel back end join the permanent ones only in their own cgroups. */
static int forecast_planned(struct plan *plan, struct plan_entry *planned,
                            const struct planner *planner, const struct pmu_usage *permanent)
{
	const bool joins =
		planned->backend != BACKEND_SHARED && takes_counters(planned->profile, planner);
	struct pmu_usage demand = *permanent;

	for (const struct plan_entry *other = plan->items;
	     joins && other < plan->items + plan->count; other++)
		if (other->backend != BACKEND_SHARED && may_run_together(planned, other))
			pmu_usage_add_groups(&demand, planner, other->profile, false);

	const int r = fit_prediction_init(&planned->forecast, planner, planned->profile, &demand);

	for (size_t i = 0; r >= 0 && i < planned->profile->events.count; i++) {
		const struct event_fit *item = &planned->forecast.items[i];

		planned->profile->events.events[i].starvation = starvation_of(planned, item);
		note_contention(plan, item);
	}
	return r;
}

static int make_forecasts(struct plan *plan, const struct planner *planner)
{
	/* Samplers and the shared back end's events are on the PMU whoever runs. */
	struct pmu_usage permanent = {};
	const struct profile *sampled = NULL;
	int r = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i].backend == BACKEND_SHARED)
			pmu_usage_add_groups(&permanent, planner, plan->items[i].profile, true);
	for (size_t i = 0; i < plan->n_profiles; i++) {
		pmu_usage_add_samplers(&permanent, planner, plan->profiles[i]);
		if (!sampled && permanent.n_sampled > 0)
			sampled = plan->profiles[i];
	}

	if (sampled) {
		_cleanup_(fit_prediction_deinit) struct fit_prediction forecast = {};

		r = fit_prediction_init(&forecast, planner, sampled, &permanent);
		note_contention(plan, &forecast.samplers);
	}
	for (size_t i = 0; r >= 0 && i < plan->count; i++)
		if (plan->items[i].profile->device_kind == DEVICE_PERF)
			r = forecast_planned(plan, &plan->items[i], planner, &permanent);
	return r;
}

int plan_init(struct plan *plan, struct profile *const *profiles, size_t count,
              enum backend_choice choice, const struct planner *planner,
              const struct backend_ops *shared)
{
	int r = 0;

	*plan = (struct plan){ .provisional = planner->lent };
	plan->profiles = calloc(count + 1, sizeof(struct profile *));
	if (!plan->profiles)
		return -ENOMEM;
	for (size_t i = 0; r >= 0 && i < count; i++) {
		plan->profiles[plan->n_profiles++] = profile_ref(profiles[i]);
		if (packer_arrange(planner, profiles[i]) == -ENOMEM)
			return -ENOMEM;
		if (profiles[i]->events.count > 0)
			r = plan_add(plan, profiles[i]);
		for (size_t j = 0; r >= 0 && j < profiles[i]->n_devices; j++)
			r = plan_add(plan, profiles[i]->devices[j]);
	}
	if (r >= 0)
		r = choose(plan, choice, planner->encoder->sysfs, shared);
	return r < 0 ? r : make_forecasts(plan, planner);
}

static void planned_deinit(struct plan_entry *planned)
{
	profile_unref(planned->profile);
	free(planned->logged);
	fit_prediction_deinit(&planned->forecast);
}

void plan_deinit(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		planned_deinit(&plan->items[i]);
	free(plan->items);
	for (size_t i = 0; i < plan->n_profiles; i++)
		profile_unref(plan->profiles[i]);
	free(plan->profiles);
	*plan = (struct plan){};
}

enum backend_id plan_backend_id(const struct profile *profile, enum backend_choice choice)
{
	if (profile->device_kind == DEVICE_RDMA)
		return BACKEND_ID_RDMA;
	if (profile->device_kind == DEVICE_HERMON)
		return BACKEND_ID_HERMON;
	if (profile->parent != 0)
		return BACKEND_ID_COMMAND;
	return choice == BACKEND_SHARED ? BACKEND_ID_SHARED : BACKEND_ID_KERNEL;
}

bool plan_selects_device(const struct plan *plan, const struct backend_ops *ops,
                         const char *profile, const char *device)
{
	for (size_t i = 0; i < plan->n_profiles; i++)
		if (ops->selects_device(plan->profiles[i], device) &&
		    (!profile || text_equal(plan->profiles[i]->name, profile)))
			return true;
	return false;
}

void plan_remove_devices(struct plan *plan, enum device_kind kind, size_t first, size_t end)
{
	size_t kept = first;

	for (size_t i = first; i < plan->count; i++) {
		if (i < end && plan->items[i].profile->device_kind == kind)
			planned_deinit(&plan->items[i]);
		else
			plan->items[kept++] = plan->items[i];
	}
	plan->count = kept;
}

void plan_keep_logged(const struct plan *plan, const struct plan *old)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct profile *profile = plan->items[i].profile;
		const struct plan_entry *before = plan_find(old, profile->key);

		if (before && before->profile == profile)
			memcpy(plan->items[i].logged, before->logged,
			       profile->events.count * sizeof(*before->logged));
	}
}

void plan_fall_back(struct plan *plan, const char *cause)
{
	error_format(&plan->refusal, "the shared back end cannot be used: %s", cause);
	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i].backend == BACKEND_SHARED)
			assign(&plan->items[i], BACKEND_KERNEL, plan->refusal.message);
}

struct plan_entry *plan_find(const struct plan *plan, const char *key)
{
	for (size_t i = 0; i < plan->count; i++)
		if (text_equal(plan->items[i].profile->key, key))
			return &plan->items[i];
	return NULL;
}

size_t plan_profiles_of(const struct plan *plan, enum backend_choice backend, struct profile **ret)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i].backend == backend && !plan->items[i].profile->device)
			ret[count++] = plan->items[i].profile;
	return count;
}
