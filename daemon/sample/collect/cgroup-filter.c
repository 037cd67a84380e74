#include "daemon/sample/collect/cgroup-filter.h"

#include "daemon/host/cgroup-walk.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/hash.h"
#include "lib/base/list.h"

#include <sys/param.h>

enum {
	CHECKS_PER_SECOND = 16
};

void cgroup_filter_init(struct cgroup_filter *filter, const struct cgroupfs *hierarchy,
                        struct name_table *names, const struct coverage *coverage,
                        struct sample_totals *totals)
{
	*filter = (struct cgroup_filter){ .hierarchy = hierarchy,
		                          .names = names,
		                          .coverage = coverage,
		                          .totals = totals,
		                          .widened_ns = clock_now_ns(CLOCK_MONOTONIC) };
	filter->pruned_ns = filter->widened_ns;
	TAILQ_INIT(&filter->cgroups);
}

static void remove_cgroup(struct cgroup_filter *filter, struct sampled_cgroup *cgroup)
{
	id_map_remove(&filter->by_id, cgroup->key.id);
	TAILQ_REMOVE(&filter->cgroups, cgroup, link);
	sample_totals_release(filter->totals, &cgroup->totals);
	free(cgroup);
}

void cgroup_filter_deinit(struct cgroup_filter *filter)
{
	TAILQ_FOREACH_SAFE(cgroup, &filter->cgroups, link)
		remove_cgroup(filter, cgroup);
	id_map_deinit(&filter->by_id);
}

static void set_coverage(struct sampled_cgroup *cgroup, struct cgroup_coverage covered,
                         uint64_t since_ns)
{
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (!(cgroup->covered.kinds & sample_kind_mask(kind)))
			cgroup->covered_ns[kind] = since_ns;
	cgroup->covered = covered;
	cgroup->key.subtree = hash_add_text(0, cgroup->path, covered.subtree_length);
}

/* Returns whether the cgroup is covered. */
static bool add_cgroup(struct cgroup_filter *filter, uint64_t id, const char *path,
                       uint64_t since_ns)
{
	const struct cgroup_coverage covered = coverage_of(filter->coverage, path);

	if (covered.kinds == 0 || cgroup_filter_find(filter, id))
		return covered.kinds != 0;

	const size_t size = strlen(path) + 1;
	struct sampled_cgroup *cgroup = calloc(1, sizeof(*cgroup) + size);

	if (!cgroup || id_map_put(&filter->by_id, id, cgroup) < 0) {
		free(cgroup);
		filter->stale = true;
		return true;
	}
	cgroup->key.id = id;
	memcpy(cgroup->path, path, size);
	set_coverage(cgroup, covered, since_ns);
	sample_totals_acquire(filter->totals, filter->coverage, path, &cgroup->totals);
	TAILQ_INSERT_TAIL(&filter->cgroups, cgroup, link);

	/* Its container's files may be gone by the time that a report wants the name. */
	name_table_get(filter->names, path);
	return true;
}

void cgroup_filter_update(struct cgroup_filter *filter, const struct coverage *before)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const bool is_wider = !coverage_is_within(filter->coverage, before);

	TAILQ_FOREACH_SAFE(cgroup, &filter->cgroups, link) {
		set_coverage(cgroup, coverage_of(filter->coverage, cgroup->path), now_ns);
		if (cgroup->covered.kinds == 0)
			remove_cgroup(filter, cgroup);
		else
			sample_totals_acquire(filter->totals, filter->coverage, cgroup->path,
			                      &cgroup->totals);
	}
	if (is_wider)
		filter->widened_ns = now_ns;
	if (is_wider || filter->walk_problem.message[0] != '\0')
		filter->stale = true;
}

static uint32_t match_path(void *userdata, const char *path)
{
	const struct cgroup_filter *filter = userdata;

	return coverage_of(filter->coverage, path).may_cover_below ? PATTERN_MAY_MATCH_BELOW : 0;
}

static int on_enter(void *filter, struct cgroup_walk_entry *entry)
{
	add_cgroup(filter, entry->id, entry->path, clock_now_ns(CLOCK_MONOTONIC));
	return 0;
}

static int on_failure(void *userdata, const struct cgroup_walk_entry *entry, const char *child_name,
                      int code)
{
	struct cgroup_filter *filter = userdata;
	_cleanup_free_ char *child =
		child_name ? cgroupfs_child_path(entry->path, child_name) : NULL;
	const char *advice = "; make it readable, or give pmud CAP_DAC_READ_SEARCH, and reload";

	if (error_is_shortage(code))
		filter->stale = true;
	if (code != -ENODEV && filter->walk_problem.message[0] == '\0')
		error_format(&filter->walk_problem,
		             "cannot list the cgroup %.200s: %s, so older cgroups in it are not "
		             "sampled%s",
		             escape_path_label(child ? child : entry->path).text, strerror(-code),
		             code == -EACCES ? advice : "");
	return 0;
}

void cgroup_filter_walk(struct cgroup_filter *filter)
{
	const struct cgroup_visitor visitor = {
		.match = match_path, .enter = on_enter, .failed = on_failure, .userdata = filter
	};

	filter->stale = false;
	filter->walk_problem = (struct pmud_error){};
	if (cgroup_walk(filter->hierarchy, &visitor) < 0)
		filter->stale = true;
}

static bool is_at_path(const struct cgroup_filter *filter, const char *path, uint64_t id)
{
	uint64_t found = 0;

	return text_after(path, filter->hierarchy->root) &&
	       cgroupfs_get_id(filter->hierarchy, path, &found) == 0 && found == id;
}

void cgroup_filter_add_new(struct cgroup_filter *filter, uint64_t id, const char *host_path)
{
	const char *path = host_path;

	/* In a cgroup namespace, pmud's path for the cgroup is a suffix of the host's. */
	while (filter->hierarchy->in_namespace && path && !is_at_path(filter, path, id))
		path = *path != '\0' ? strchr(path + 1, '/') : NULL;
	if (!path || *path != '/')
		return;

	/* It cannot have missed samples before it existed, so that time counts as covered. */
	if (add_cgroup(filter, id, path, filter->widened_ns))
		filter->n_added++;
}

void cgroup_filter_prune(struct cgroup_filter *filter, uint64_t now_ns)
{
	const size_t seconds = (size_t)MAX((now_ns - filter->pruned_ns) / NS_PER_S, 1);
	/* It takes two checks to forget a cgroup, and that must keep ahead of new ones. */
	size_t checks = MIN(CHECKS_PER_SECOND * seconds + 4 * filter->n_added,
	                    id_map_count(&filter->by_id));

	filter->pruned_ns = now_ns;
	filter->n_added = 0;
	for (; checks > 0; checks--) {
		struct sampled_cgroup *cgroup = TAILQ_FIRST(&filter->cgroups);
		const bool missing = !is_at_path(filter, cgroup->path, cgroup->key.id);

		if (missing && cgroup->missing) {
			remove_cgroup(filter, cgroup);
			continue;
		}
		cgroup->missing = missing;
		TAILQ_REMOVE(&filter->cgroups, cgroup, link);
		TAILQ_INSERT_TAIL(&filter->cgroups, cgroup, link);
	}
}
