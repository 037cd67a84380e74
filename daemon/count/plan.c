#include "daemon/count/plan.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/event/sysfs-pmu.h"
#include "lib/event/wait.h"
#include "lib/perf/diagnose.h"
#include "lib/plan/counter-model.h"
#include "lib/plan/packer.h"

enum {
	FEW_CGROUPS = 8
};

#define REASON_ASKED "Backend= or --backend asks for it"
#define REASON_CHEAPEST "its cost does not grow with the cgroups, and it loses nothing to a restart"
#define REASON_V1 "perf_event is mounted on cgroup v1, where no other can count"
#define REASON_RUN_DELAY "no other counts run-delay"
#define REASON_NARROW                                                                         \
	"it names few cgroups, and its own hardware events would take counters from all the " \
	"others"
#define REASON_DEVICE "a device is not switched with cgroups"
#define REASON_COMMAND "a command inherits its events"
#define REASON_SHORT_LIVED \
	"it names few cgroups, and does not last long enough to be worth a new hook"
#define REASON_NO_ROOM "the shared set has no room for its events"

#define STARVED_BY_MULTIPLEXING                                                               \
	DIAGNOSE_STARVED "pmud's own events and samplers are multiplexed on the PMU, and it " \
			 "was not scheduled; 'pmuctl status' says whose they are"
#define STARVED_BY_PINNED \
	DIAGNOSE_STARVED  \
	"pmud's own pinned events (:D) hold them; 'pmuctl status' says whose they are"
#define STARVED_BY_ANCESTORS                                                                      \
	DIAGNOSE_STARVED "with the kernel back end, a counted cgroup above it takes counters of " \
			 "its own, and so may other tools; use the shared back end, or count no " \
			 "cgroup within another"

static bool names_few_cgroups(const struct profile *profile)
{
	const struct match *match = &profile->match;
	size_t count = 0;

	/* Any number of containers may have one name, and each new one is counted until it has its.
	 */
	if (!profile->live && match_is_of_containers(match))
		return false;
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

static bool is_counted_widely(const struct plan *plan, const struct pmud_event *event)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct profile *profile = plan->items[i].profile;

		for (size_t j = 0; j < profile->events.count; j++)
			if (event_same_encoding(&profile->events.events[j], event) &&
			    !names_few_cgroups(profile))
				return true;
	}
	return false;
}

/* Whether any other entry counts a hardware event. */
static bool others_use_hardware(const struct plan *plan, const struct profile *profile,
                                const char *sysfs)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct profile *other = plan->items[i].profile;

		for (size_t j = 0; other != profile && j < other->events.count; j++)
			if (is_hardware(&other->events.events[j], sysfs))
				return true;
	}
	return false;
}

/* Whether the profile has a hardware event that no profile for many cgroups has. */
static bool has_own_hardware_event(const struct plan *plan, const struct profile *profile,
                                   const char *sysfs)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (is_hardware(&profile->events.events[i], sysfs) &&
		    !is_counted_widely(plan, &profile->events.events[i]))
			return true;
	return false;
}

static void set_backend(struct plan_entry *entry, enum backend_choice backend, const char *reason)
{
	entry->backend = backend;
	entry->reason = reason;
}

/*
 * An event of the shared back end is on the PMU whichever cgroup runs, and so competes with those
 * of every other profile. That is why a profile for a few cgroups may get the kernel back end.
 * docs/backends.md has the rules.
 */
static int choose_backends(struct plan *plan, enum backend_choice choice, const char *sysfs,
                           const struct backend_ops *shared)
{
	_cleanup_free_ struct profile **sharing = calloc(plan->count + 1, sizeof(struct profile *));
	const bool on_v1 = diagnose_controller_on_v1();
	size_t n_sharing = 0;

	if (!sharing)
		return -ENOMEM;

	for (struct plan_entry *entry = plan->items; entry < plan->items + plan->count; entry++) {
		if (entry->profile->parent != 0)
			set_backend(entry, BACKEND_KERNEL, REASON_COMMAND);
		else if (entry->profile->device)
			continue;
		else if (choice != BACKEND_AUTO)
			set_backend(entry, choice, REASON_ASKED);
		else if (on_v1)
			set_backend(entry, BACKEND_SHARED, REASON_V1);
		else if (event_list_has_run_delay(&entry->profile->events))
			set_backend(entry, BACKEND_SHARED, REASON_RUN_DELAY);
		else if (entry->profile->live && names_few_cgroups(entry->profile))
			set_backend(entry, BACKEND_KERNEL, REASON_SHORT_LIVED);
		else if (names_few_cgroups(entry->profile) &&
		         others_use_hardware(plan, entry->profile, sysfs) &&
		         has_own_hardware_event(plan, entry->profile, sysfs))
			set_backend(entry, BACKEND_KERNEL, REASON_NARROW);
		else
			set_backend(entry, BACKEND_SHARED, REASON_CHEAPEST);

		if (entry->backend != BACKEND_SHARED)
			continue;
		sharing[n_sharing] = entry->profile;
		if (shared->fits(sharing, n_sharing + 1))
			n_sharing++;
		else
			set_backend(entry, BACKEND_KERNEL, REASON_NO_ROOM);
	}
	return 0;
}

int plan_add(struct plan *plan, struct profile *profile)
{
	struct plan_entry *entry = ARRAY_APPEND(plan->items, plan->count);

	if (!entry)
		return -ENOMEM;
	entry->profile = profile_ref(profile);
	set_backend(entry, BACKEND_KERNEL, REASON_DEVICE);
	entry->logged = calloc(profile->events.count, sizeof(*entry->logged));
	return entry->logged ? 0 : -ENOMEM;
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

/* How pmud's own events can starve this one, or NULL if only other programs can. */
static const char *starvation_of(const struct plan_entry *entry, const struct event_fit *item)
{
	if (item->caused_by_pmud)
		return item->kind == EVENT_NEVER_FITS ? STARVED_BY_PINNED : STARVED_BY_MULTIPLEXING;
	if (item->kind == EVENT_FITS && entry->backend == BACKEND_KERNEL &&
	    match_may_nest(&entry->profile->match))
		return STARVED_BY_ANCESTORS;
	return NULL;
}

/*
 * permanent is the PMU usage that is there whichever cgroup runs. The kernel back end's events add
 * to it only in their own cgroups.
 */
static int predict_entry(struct plan *plan, struct plan_entry *entry, const struct planner *planner,
                         const struct pmu_usage *permanent)
{
	const bool joins =
		entry->backend != BACKEND_SHARED && takes_counters(entry->profile, planner);
	struct pmu_usage usage = *permanent;

	for (const struct plan_entry *other = plan->items;
	     joins && other < plan->items + plan->count; other++)
		if (other->backend != BACKEND_SHARED && may_run_together(entry, other))
			pmu_usage_add_groups(&usage, planner, other->profile, false);

	const int r = fit_prediction_init(&entry->prediction, planner, entry->profile, &usage);

	for (size_t i = 0; r >= 0 && i < entry->profile->events.count; i++) {
		const struct event_fit *item = &entry->prediction.items[i];

		entry->profile->events.events[i].starvation = starvation_of(entry, item);
		note_contention(plan, item);
	}
	return r;
}

static int predict_all(struct plan *plan, const struct planner *planner)
{
	/* Samplers and the shared back end's events are on the PMU whatever runs. */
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
		_cleanup_(fit_prediction_deinit) struct fit_prediction prediction = {};

		r = fit_prediction_init(&prediction, planner, sampled, &permanent);
		note_contention(plan, &prediction.samplers);
	}
	for (size_t i = 0; r >= 0 && i < plan->count; i++)
		if (plan->items[i].profile->device_kind == DEVICE_PERF)
			r = predict_entry(plan, &plan->items[i], planner, &permanent);
	return r;
}

int plan_init(struct plan *plan, struct profile *const *profiles, size_t count,
              enum backend_choice choice, const struct planner *planner,
              const struct backend_ops *shared)
{
	int r = 0;

	*plan = (struct plan){ .provisional = planner->held };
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
		r = choose_backends(plan, choice, planner->encoder->sysfs, shared);
	return r < 0 ? r : predict_all(plan, planner);
}

static void plan_entry_deinit(struct plan_entry *entry)
{
	profile_unref(entry->profile);
	free(entry->logged);
	fit_prediction_deinit(&entry->prediction);
}

void plan_deinit(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		plan_entry_deinit(&plan->items[i]);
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
			plan_entry_deinit(&plan->items[i]);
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
			set_backend(&plan->items[i], BACKEND_KERNEL, plan->refusal.message);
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
