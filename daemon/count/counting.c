#include "count/counting.h"

#include "base/array.h"
#include "base/error.h"
#include "log.h"
#include "loop.h"
#include "perf/diagnose.h"

#include <inttypes.h>

DEFINE_CLEANUP(struct counting *, counting_free)

static struct counted_profile *find_profile(const struct counting *counting, const char *name)
{
	for (size_t i = 0; i < counting->n_profiles; i++)
		if (text_equal(counting->profiles[i].profile->name, name))
			return &counting->profiles[i];
	return NULL;
}

static void log_faults(struct counting *counting, struct counted_profile *counted,
                       struct series *series)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	const struct pmud_event_list *events = &series->profile->events;

	if (series_totals(series, &counting->cpus, false, &totals) < 0)
		return;

	for (size_t i = 0; i < events->count; i++) {
		const struct tally *tally = &totals_row(&totals, 0)[i];
		_cleanup_(buffer_deinit) struct buffer reason = {};
		struct count count;

		/* A fault without a verb is the file's, and was logged with its line. */
		if (!tally->fault.verb || tally->fault.cause == counted->logged[i])
			continue;
		counted->logged[i] = tally->fault.cause;
		count_total(&count, tally);
		count_explain(&count, events->events[i].name, &reason);

		const struct log_fields fields = {
			.message_id = LOG_ID_COUNTER_FAULT,
			.profile = series->profile->name,
			.cgroup = series->path,
			.event = events->events[i].name,
			.code = tally->fault.code,
		};

		log_with(LOG_WARNING, &fields, "profile %s: %s", fields.profile,
		         buffer_text(&reason));
	}
}

static void remove_live(struct counting *counting, struct series *series)
{
	struct series *first = series->cgroup->userdata;
	struct series **link = &first;

	while (*link != series)
		link = &(*link)->next_in_cgroup;
	*link = series->next_in_cgroup;
	series->cgroup->userdata = first;
	counting->n_live_cgroups -= !first;
	TAILQ_REMOVE(&counting->live, series, link);
}

static bool same_cgroup(const struct series *a, const struct series *b)
{
	return a && b && a->cgroup_id == b->cgroup_id;
}

static void forget(struct counting *counting, struct series *series)
{
	if (!same_cgroup(series, TAILQ_NEXT(series, link)) &&
	    !same_cgroup(series, TAILQ_PREV(series, series_list, link)))
		counting->n_gone_cgroups--;
	TAILQ_REMOVE(&counting->gone, series, link);
	series_free(series);
}

static void expire(struct counting *counting)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (struct series *series = TAILQ_FIRST(&counting->gone), *next = NULL; series;
	     series = next) {
		if (counting->n_gone_cgroups <= COUNTING_GONE_MAX &&
		    now_ns - series->gone_ns < counting->settings.keep_gone_ns)
			break;
		next = TAILQ_NEXT(series, link);
		forget(counting, series);
	}
}

static uint32_t on_interest(void *userdata, const char *path)
{
	const struct counting *counting = userdata;
	uint32_t interest = 0;

	for (size_t i = 0; i < counting->n_profiles; i++)
		interest |= match_cgroup(&counting->profiles[i].profile->match, path);
	return interest;
}

static bool has_series(const struct cgroup *cgroup, const struct profile *profile)
{
	for (const struct series *series = cgroup->userdata; series;
	     series = series->next_in_cgroup)
		if (text_equal(series->profile->name, profile->name))
			return true;
	return false;
}

static void on_present(void *userdata, struct cgroup *cgroup, bool born)
{
	struct counting *counting = userdata;

	if (!cgroup->userdata && counting->n_live_cgroups >= counting->settings.max_cgroups) {
		counting->over_limit = true;
		return;
	}

	for (size_t i = 0; i < counting->n_profiles; i++) {
		struct profile *profile = counting->profiles[i].profile;
		struct series *series = NULL;

		if (has_series(cgroup, profile) ||
		    !(match_cgroup(&profile->match, cgroup->path) & PATTERN_MATCHES))
			continue;
		if (series_new(counting->backend, profile, cgroup, &series) < 0) {
			counting->short_of_memory = true;
			continue;
		}
		series->serial = ++counting->last_serial;
		series->born = born;
		series->next_in_cgroup = cgroup->userdata;
		counting->n_live_cgroups += !cgroup->userdata;
		cgroup->userdata = series;
		TAILQ_INSERT_TAIL(&counting->live, series, link);

		log_with(LOG_DEBUG,
		         &(struct log_fields){ .profile = profile->name, .cgroup = cgroup->path },
		         "profile %s counts %s", profile->name, cgroup->path);
		log_faults(counting, &counting->profiles[i], series);
	}
}

static void on_absent(void *userdata, struct cgroup *cgroup)
{
	struct counting *counting = userdata;
	bool kept = false;

	while (cgroup->userdata) {
		struct series *series = cgroup->userdata;

		remove_live(counting, series);
		if (series_end(series, &counting->cpus) < 0) {
			log_error("out of memory: the final totals of %s are lost", series->path);
			series_free(series);
			continue;
		}
		TAILQ_INSERT_TAIL(&counting->gone, series, link);
		kept = true;
	}
	counting->n_gone_cgroups += kept;
	expire(counting);
}

static void maintain_backend(void *userdata)
{
	struct counting *counting = userdata;

	counting->budget.fixed = counting->cpus.count * CPU_SENTINEL_SIZE;
	budget_update(&counting->budget);
	counting->backend->ops->maintain(counting->backend);
}

static void rescan(struct counting *counting)
{
	counting->over_limit = false;
	counting->short_of_memory = false;
	cgroup_tree_rescan(counting->tree);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct counting *counting = userdata;

	cpus_check(&counting->cpus);
	cgroup_tree_maintain(counting->tree);
	maintain_backend(counting);
	expire(counting);
	if (counting->short_of_memory ||
	    (counting->over_limit && counting->n_live_cgroups < counting->settings.max_cgroups))
		rescan(counting);
}

int counting_new(struct event_base *base, const char *sysfs, struct counting **ret,
                 struct pmud_error *error)
{
	_cleanup_(counting_freep) struct counting *counting = malloc(sizeof(*counting));
	const struct cgroup_observer observer = { on_interest, on_present, on_absent, counting };

	if (!counting)
		return error_oom(error);
	*counting = (struct counting){
		.hierarchy.fd = -1,
		.cpus = CPUS_EMPTY,
		.host = { base, sysfs, &counting->hierarchy, &counting->cpus, &counting->budget },
		.settings = settings_default(),
	};
	TAILQ_INIT(&counting->live);
	TAILQ_INIT(&counting->gone);

	int r = hierarchy_init(&counting->hierarchy, error);

	if (r >= 0)
		r = cgroup_tree_new(base, &counting->hierarchy, &observer, &counting->tree, error);
	if (r >= 0)
		r = cpus_init(&counting->cpus, base, sysfs, maintain_backend, counting, error);
	if (r >= 0)
		r = kernel_backend_new(&counting->host, &counting->backend, error);
	if (r < 0)
		return r;

	counting->timer = loop_add(base, -1, EV_PERSIST, NS_PER_S, on_timer, counting);
	if (!counting->timer)
		return error_oom(error);
	maintain_backend(counting);
	*ret = TAKE(counting);
	return 0;
}

static void free_profiles(struct counted_profile *profiles, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		profile_unref(profiles[i].profile);
		free(profiles[i].logged);
	}
	free(profiles);
}

static void free_series_list(struct series_list *list)
{
	for (struct series *series = TAILQ_FIRST(list), *next = NULL; series; series = next) {
		next = TAILQ_NEXT(series, link);
		series_free(series);
	}
}

void counting_free(struct counting *counting)
{
	if (!counting)
		return;
	free_series_list(&counting->live);
	free_series_list(&counting->gone);
	free_profiles(counting->profiles, counting->n_profiles);
	if (counting->backend)
		counting->backend->ops->free(counting->backend);
	cgroup_tree_free(counting->tree);
	loop_remove(counting->timer);
	cpus_deinit(&counting->cpus);
	hierarchy_deinit(&counting->hierarchy);
	free(counting);
}

static int set_profiles(struct counting *counting, struct profile *const *profiles, size_t count)
{
	struct counted_profile *counted = calloc(count + 1, sizeof(*counted));

	if (!counted)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		counted[i].profile = profile_ref(profiles[i]);
		counted[i].logged = calloc(profiles[i]->events.count, sizeof(*counted[i].logged));
		if (!counted[i].logged) {
			free_profiles(counted, count);
			return -ENOMEM;
		}
	}
	free_profiles(counting->profiles, counting->n_profiles);
	counting->profiles = counted;
	counting->n_profiles = count;
	return 0;
}

static void drop_unmatched(struct counting *counting, struct series_list *list)
{
	for (struct series *series = TAILQ_FIRST(list), *next = NULL; series; series = next) {
		const struct counted_profile *counted =
			find_profile(counting, series->profile->name);

		next = TAILQ_NEXT(series, link);
		if (counted &&
		    (match_cgroup(&counted->profile->match, series->path) & PATTERN_MATCHES))
			continue;
		if (series_gone(series)) {
			forget(counting, series);
		} else {
			remove_live(counting, series);
			series_free(series);
		}
	}
}

int counting_apply(struct counting *counting, const struct settings *settings,
                   struct profile *const *profiles, size_t count, struct pmud_error *error)
{
	struct series *series = NULL;
	bool failed = false;

	/* Cgroups that have just ended get their final totals under the profiles that counted them.
	 */
	cgroup_tree_sync(counting->tree);
	cpus_check(&counting->cpus);
	budget_update(&counting->budget);
	if (set_profiles(counting, profiles, count) < 0)
		return error_oom(error);
	counting->settings = *settings;

	/* What ends goes first, to free its descriptors for what begins. */
	drop_unmatched(counting, &counting->live);
	drop_unmatched(counting, &counting->gone);
	TAILQ_FOREACH(series, &counting->live, link) {
		struct counted_profile *counted = find_profile(counting, series->profile->name);

		if (series_replan(series, counted->profile, &counting->cpus) < 0)
			failed = true;
		else
			log_faults(counting, counted, series);
	}
	rescan(counting);
	return failed ? error_set(error, -ENOMEM,
	                          "out of memory: some cgroups keep their old events until the "
	                          "next reload")
	              : 0;
}

void counting_report(struct counting *counting, struct diagnostics *diagnostics)
{
	const char *trouble = cgroup_tree_health(counting->tree)->trouble.message;

	budget_update(&counting->budget);
	if (counting->budget.denied > 0)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0, "%s", counting->budget.shortage);
	if (counting->over_limit)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0,
		                "more cgroups match than MaxCGroups=%" PRIu32
		                " allows, and the rest are not counted",
		                counting->settings.max_cgroups);
	if (counting->short_of_memory)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0,
		                "out of memory: some cgroups are not counted");
	if (diagnose_controller_on_v1())
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0, DIAGNOSE_CONTROLLER_ON_V1);
	if (counting->hierarchy.in_namespace)
		diagnostics_add(diagnostics, SEVERITY_WARNING, 0,
		                "pmud runs in a private cgroup namespace, so its paths may not be "
		                "the host's; in a container, use --cgroupns=host");
	if (*trouble != '\0')
		diagnostics_add(diagnostics, SEVERITY_WARNING, 0, "%s", trouble);
}

static int compare_series(const void *left, const void *right)
{
	const struct series *a = *(struct series *const *)left;
	const struct series *b = *(struct series *const *)right;
	const int by_path = strcmp(a->path, b->path);

	if (by_path != 0)
		return by_path;
	if (a->cgroup_id != b->cgroup_id)
		return a->cgroup_id < b->cgroup_id ? -1 : 1;
	return strcmp(a->profile->name, b->profile->name);
}

static int select_from(const struct series_list *list, const struct pattern *cgroup,
                       const char *profile, struct selection *selection)
{
	struct series *series = NULL;

	TAILQ_FOREACH(series, list, link) {
		if (profile && !text_equal(series->profile->name, profile))
			continue;
		if (cgroup && !(pattern_match(cgroup, series->path) & PATTERN_MATCHES))
			continue;

		struct series **slot = ARRAY_APPEND(selection->series, selection->count);

		if (!slot)
			return -ENOMEM;
		*slot = series;
	}
	return 0;
}

int counting_select(struct counting *counting, const struct pattern *cgroup, const char *profile,
                    struct selection *ret)
{
	cpus_check(&counting->cpus);
	cgroup_tree_sync(counting->tree);
	expire(counting);

	if (select_from(&counting->live, cgroup, profile, ret) < 0 ||
	    select_from(&counting->gone, cgroup, profile, ret) < 0)
		return -ENOMEM;
	if (ret->count > 0)
		qsort(ret->series, ret->count, sizeof(struct series *), compare_series);
	return 0;
}

int counting_refresh(struct counting *counting, const struct selection *selection)
{
	_cleanup_free_ struct meter **meters = calloc(selection->count + 1, sizeof(struct meter *));
	size_t count = 0;

	if (!meters)
		return -ENOMEM;
	for (size_t i = 0; i < selection->count; i++)
		if (!series_gone(selection->series[i]))
			meters[count++] = selection->series[i]->meter;
	counting->backend->ops->refresh(counting->backend, meters, count);
	return 0;
}

void selection_deinit(struct selection *selection)
{
	free(selection->series);
	*selection = (struct selection){};
}
