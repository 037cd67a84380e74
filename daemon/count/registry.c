#include "daemon/count/registry.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/escape.h"
#include "lib/base/list.h"

#include <fnmatch.h>

void registry_init(struct registry *registry)
{
	*registry = (struct registry){ .gone_share.oldest_first = true };
	TAILQ_INIT(&registry->live);
	TAILQ_INIT(&registry->gone);
}

static void free_list(struct series_list *list, struct fair_share *share)
{
	TAILQ_FOREACH_SAFE(series, list, link) {
		fair_share_remove(share, series);
		series_free(series);
	}
}

void registry_deinit(struct registry *registry)
{
	free_list(&registry->live, &registry->live_share);
	free_list(&registry->gone, &registry->gone_share);
	id_map_deinit(&registry->by_cgroup);
	selection_deinit(&registry->all);
}

static void add_gone(struct registry *registry, struct series *series)
{
	struct series *last = TAILQ_LAST(&registry->gone, series_list);
	struct series *sibling = series_same_cgroup(series, last) ? last : NULL;

	TAILQ_INSERT_TAIL(&registry->gone, series, link);
	if (series->profile->device)
		return;
	if (!sibling)
		registry->n_gone_cgroups++;

	/* If this fails for lack of memory, the series only expires with time. */
	fair_share_add(&registry->gone_share, series, sibling);
}

/* The first live series of a cgroup, or of all devices. */
static struct series *chain_head(const struct registry *registry, uint64_t id)
{
	return id == SERIES_DEVICE_ID ? registry->devices : id_map_get(&registry->by_cgroup, id);
}

static int set_chain_head(struct registry *registry, const struct series *series,
                          struct series *first)
{
	if (series->profile->device)
		registry->devices = first;
	else if (first)
		return id_map_put(&registry->by_cgroup, series->cgroup_id, first);
	else
		id_map_remove(&registry->by_cgroup, series->cgroup_id);
	return 0;
}

int registry_add(struct registry *registry, struct series *series)
{
	if (series_is_gone(series)) {
		add_gone(registry, series);
	} else {
		series->next_in_cgroup = chain_head(registry, series->cgroup_id);
		if (!series->profile->device &&
		    fair_share_add(&registry->live_share, series, series->next_in_cgroup) < 0)
			return -ENOMEM;
		if (set_chain_head(registry, series, series) < 0) {
			fair_share_remove(&registry->live_share, series);
			return -ENOMEM;
		}
		TAILQ_INSERT_TAIL(&registry->live, series, link);
	}
	selection_deinit(&registry->all);
	series->serial = ++registry->last_serial;
	series->names = name_table_hold(name_table_get(registry->names, series->path));
	registry->changed = true;
	return 0;
}

void registry_set_awaits_name(struct registry *registry, struct series *series, bool awaits_name)
{
	if (series->awaits_name != awaits_name)
		selection_deinit(&registry->all);
	series->awaits_name = awaits_name;
}

bool registry_has(const struct registry *registry, uint64_t id, const struct profile *profile)
{
	const struct series *series = chain_head(registry, id);

	while (series && !text_equal(series->profile->key, profile->key))
		series = series->next_in_cgroup;
	return series != NULL;
}

struct series *registry_find_gone(const struct registry *registry, const struct profile *profile)
{
	struct series *series = NULL;

	TAILQ_FOREACH(series, &registry->gone, link)
		if (text_equal(series->profile->key, profile->key))
			break;
	return series;
}

static void remove_live(struct registry *registry, struct series *series)
{
	struct series *first = chain_head(registry, series->cgroup_id);
	struct series **link = &first;

	while (*link && *link != series)
		link = &(*link)->next_in_cgroup;
	*link = series->next_in_cgroup;
	set_chain_head(registry, series, first);
	fair_share_remove(&registry->live_share, series);
	TAILQ_REMOVE(&registry->live, series, link);
	registry->changed = true;
}

void registry_end(struct registry *registry, struct series *series)
{
	selection_deinit(&registry->all);
	remove_live(registry, series);
	if (series_end(series) == 0) {
		add_gone(registry, series);
		return;
	}
	log_error("out of memory: the final totals of %s are lost",
	          escape_path_label(series->path).text);
	series_free(series);
}

void registry_drop(struct registry *registry, struct series *series)
{
	if (registry->before_drop)
		registry->before_drop(registry->userdata, series);
	selection_deinit(&registry->all);
	if (series_is_gone(series)) {
		if (!series->profile->device && registry->n_gone_cgroups > 0 &&
		    !series_same_cgroup(series, TAILQ_NEXT(series, link)) &&
		    !series_same_cgroup(series, TAILQ_PREV(series, series_list, link)))
			registry->n_gone_cgroups--;
		fair_share_remove(&registry->gone_share, series);
		TAILQ_REMOVE(&registry->gone, series, link);
	} else {
		remove_live(registry, series);
	}
	series_free(series);
}

void registry_drop_cgroup(struct registry *registry, uint64_t cgroup_id)
{
	while (chain_head(registry, cgroup_id))
		registry_drop(registry, chain_head(registry, cgroup_id));
}

void registry_expire(struct registry *registry, uint64_t keep_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	TAILQ_FOREACH_SAFE(series, &registry->gone, link) {
		if (now_ns - series->gone_ns < keep_ns)
			break;
		registry_drop(registry, series);
	}
	while (registry->n_gone_cgroups > REGISTRY_GONE_MAX && registry->gone_share.root)
		registry_drop(registry, fair_share_pick_victim(&registry->gone_share));
}

static int compare_series(const void *left, const void *right)
{
	const struct series *a = *(struct series *const *)left;
	const struct series *b = *(struct series *const *)right;
	const int by_path =
		(a->profile->device && b->profile->device ? strverscmp : strcmp)(a->path, b->path);

	if (by_path != 0)
		return by_path;
	if (a->cgroup_id != b->cgroup_id)
		return a->cgroup_id < b->cgroup_id ? -1 : 1;
	return strcmp(a->profile->name, b->profile->name);
}

bool registry_may_select_devices(const struct pattern *cgroup)
{
	return !cgroup || (!pattern_is_of_containers(cgroup) && !strchr("/*?[", cgroup->text[0]));
}

bool registry_selects_device(const struct profile *device_profile, const struct pattern *cgroup,
                             const char *profile)
{
	if (!registry_may_select_devices(cgroup) ||
	    (profile && !text_equal(device_profile->name, profile)))
		return false;
	return !cgroup ||
	       fnmatch(cgroup->text, device_profile->device, FNM_NOESCAPE | FNM_LEADING_DIR) == 0;
}

/* end is the suffix that the pattern requires, which rejects most paths quickly. */
static bool selects(const struct series *series, const struct pattern *cgroup, const char *profile,
                    const char *end, size_t end_length)
{
	if (series->cgroup_id == SERIES_DEVICE_ID)
		return registry_selects_device(series->profile, cgroup, profile);
	if (series->awaits_name || series->path_length < end_length ||
	    memcmp(series->path + series->path_length - end_length, end, end_length) != 0)
		return false;
	if (profile && !text_equal(series->profile->name, profile))
		return false;
	return !cgroup ||
	       (pattern_match_named(cgroup, series->path, series->names) & PATTERN_MATCHES);
}

static int select_from(const struct series_list *list, const struct pattern *cgroup,
                       const char *profile, struct selection *selection)
{
	const char *end = cgroup ? pattern_required_end(cgroup) : "";
	const size_t end_length = strlen(end);
	struct series *series = NULL;

	TAILQ_FOREACH(series, list, link)
		if (selects(series, cgroup, profile, end, end_length) &&
		    selection_add(selection, series) < 0)
			return -ENOMEM;
	return 0;
}

static int select_sorted(const struct registry *registry, const struct pattern *cgroup,
                         const char *profile, struct selection *ret)
{
	if (select_from(&registry->live, cgroup, profile, ret) < 0 ||
	    select_from(&registry->gone, cgroup, profile, ret) < 0)
		return -ENOMEM;
	if (ret->count > 0)
		qsort(ret->series, ret->count, sizeof(struct series *), compare_series);
	return 0;
}

int registry_select(struct registry *registry, const struct pattern *cgroup, const char *profile,
                    struct selection *ret)
{
	struct selection *all = &registry->all;

	if (all->count == 0 && (cgroup || profile))
		return select_sorted(registry, cgroup, profile, ret);
	if (all->count == 0 && select_sorted(registry, NULL, NULL, all) < 0) {
		selection_deinit(all);
		return -ENOMEM;
	}

	const char *end = cgroup ? pattern_required_end(cgroup) : "";
	const size_t end_length = strlen(end);

	for (size_t i = 0; i < all->count; i++) {
		if ((cgroup || profile) &&
		    !selects(all->series[i], cgroup, profile, end, end_length))
			continue;
		if (selection_add(ret, all->series[i]) < 0)
			return -ENOMEM;
	}
	return 0;
}

int selection_add(struct selection *selection, struct series *series)
{
	struct series **slot = ARRAY_APPEND(selection->series, selection->count);

	if (!slot)
		return -ENOMEM;
	*slot = series;
	return 0;
}

void selection_deinit(struct selection *selection)
{
	free(selection->series);
	*selection = (struct selection){};
}
