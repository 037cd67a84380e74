#include "daemon/sample/collect/cgroup-filter.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"

#include <limits.h>
#include <sys/param.h>

enum {
	LOOKS_PER_PRUNE = 16,
	PIDS_SIZE_MAX = 1024 * 1024
};

void cgroup_filter_init(struct cgroup_filter *filter, const struct cgroupfs *hierarchy,
                        const struct coverage *coverage, struct sample_totals *totals)
{
	*filter = (struct cgroup_filter){ .hierarchy = hierarchy,
		                          .coverage = coverage,
		                          .totals = totals,
		                          .widened_ns = clock_now_ns(CLOCK_MONOTONIC) };
	TAILQ_INIT(&filter->cgroups);
}

static void forget(struct cgroup_filter *filter, struct sampled_cgroup *member)
{
	id_map_remove(&filter->by_id, member->id);
	TAILQ_REMOVE(&filter->cgroups, member, link);
	sample_totals_release(filter->totals, &member->totals);
	free(member);
}

void cgroup_filter_deinit(struct cgroup_filter *filter)
{
	for (struct sampled_cgroup *member = TAILQ_FIRST(&filter->cgroups), *next = NULL; member;
	     member = next) {
		next = TAILQ_NEXT(member, link);
		forget(filter, member);
	}
	id_map_deinit(&filter->by_id);
	free(TAKE(filter->unmet));
	free(TAKE(filter->pids));
}

static void set_cover(struct sampled_cgroup *member, struct cover cover, uint64_t since_ns)
{
	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (!(member->cover.kinds >> kind & 1))
			member->covered_ns[kind] = since_ns;
	member->cover = cover;
}

static void add(struct cgroup_filter *filter, uint64_t id, const char *path,
                const struct cover *cover, uint64_t since_ns)
{
	if (cover->kinds == 0 || cgroup_filter_find(filter, id))
		return;

	const size_t size = strlen(path) + 1;
	struct sampled_cgroup *member = malloc(sizeof(*member) + size);

	if (!member || id_map_put(&filter->by_id, id, member) < 0) {
		free(member);
		filter->stale = true;
		return;
	}
	*member = (struct sampled_cgroup){ .id = id };
	set_cover(member, *cover, since_ns);
	memcpy(member->path, path, size);
	sample_totals_hold(filter->totals, filter->coverage, path, &member->totals);
	TAILQ_INSERT_TAIL(&filter->cgroups, member, link);
}

static void note_failure(struct cgroup_filter *filter, const char *path, int code)
{
	_cleanup_(buffer_deinit) struct buffer name = {};

	filter->stale |= error_is_shortage(code);
	if (code >= 0 || code == -ENOENT || code == -ENODEV || filter->trouble.message[0] != '\0')
		return;
	escape_path(&name, path);
	error_format(&filter->trouble,
	             "cannot list the cgroup %.200s: %s, so older cgroups in it are not sampled%s",
	             buffer_text(&name), strerror(-code),
	             code == -EACCES ? "; make it readable, or give pmud CAP_DAC_READ_SEARCH, and "
	                               "reload"
	                             : "");
}

static void walk(struct cgroup_filter *filter, const char *path)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const struct cover cover = coverage_of(filter->coverage, path);
	uint64_t id = 0;

	if (!cover.reaches_below)
		return;

	int r = cgroupfs_get_id(filter->hierarchy, path, &id);

	if (r >= 0) {
		add(filter, id, path, &cover, clock_now_ns(CLOCK_MONOTONIC));
		r = cgroupfs_list(filter->hierarchy, path, id, &names);
	}
	note_failure(filter, path, r);

	for (size_t i = 0; i < names.count; i++) {
		_cleanup_free_ char *child = cgroupfs_child_path(path, names.items[i]);

		if (child)
			walk(filter, child);
		else
			filter->stale = true;
	}
}

void cgroup_filter_follow_coverage(struct cgroup_filter *filter, const struct coverage *before)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const bool is_wider = !coverage_is_within(filter->coverage, before);

	for (struct sampled_cgroup *member = TAILQ_FIRST(&filter->cgroups), *next = NULL; member;
	     member = next) {
		next = TAILQ_NEXT(member, link);
		set_cover(member, coverage_of(filter->coverage, member->path), now_ns);
		if (member->cover.kinds == 0)
			forget(filter, member);
		else
			sample_totals_hold(filter->totals, filter->coverage, member->path,
			                   &member->totals);
	}
	if (is_wider)
		filter->widened_ns = now_ns;
	filter->stale |= filter->trouble.message[0] != '\0' || is_wider;
}

void cgroup_filter_survey(struct cgroup_filter *filter)
{
	filter->stale = false;
	filter->trouble = (struct pmud_error){};
	walk(filter, filter->hierarchy->root);

	const struct sampled_cgroup *member = NULL;

	free(TAKE(filter->unmet));
	filter->n_unmet = 0;
	TAILQ_FOREACH(member, &filter->cgroups, link) {
		uint64_t *slot = ARRAY_APPEND(filter->unmet, filter->n_unmet);

		if (slot)
			*slot = member->id;
	}
}

static void read_next_pids(struct cgroup_filter *filter)
{
	filter->meeting_id = filter->unmet[--filter->n_unmet];

	const struct sampled_cgroup *member = cgroup_filter_find(filter, filter->meeting_id);
	_cleanup_close_ int fd =
		member ? cgroupfs_open(filter->hierarchy, member->path, member->id) : -1;

	free(TAKE(filter->pids));
	if (fd >= 0 && file_read(fd, "cgroup.procs", PIDS_SIZE_MAX, &filter->pids, NULL) >= 0)
		filter->next_pid = filter->pids;
}

void cgroup_filter_canvass(struct cgroup_filter *filter, struct inspector *inspector,
                           uint64_t deadline_ns)
{
	while ((filter->next_pid || filter->n_unmet > 0) && inspector_can_meet(inspector) &&
	       clock_now_ns(CLOCK_MONOTONIC) < deadline_ns) {
		uint64_t pid = 0;

		if (!filter->next_pid)
			read_next_pids(filter);
		else if (text_to_u64(strsep(&filter->next_pid, "\n"), 10, &pid) >= 0)
			inspector_meet(inspector, (uint32_t)pid, filter->meeting_id);
	}
}

static bool is_at(const struct cgroup_filter *filter, const char *path, uint64_t id)
{
	uint64_t found = 0;

	return text_after(path, filter->hierarchy->root) &&
	       cgroupfs_get_id(filter->hierarchy, path, &found) == 0 && found == id;
}

void cgroup_filter_announce(struct cgroup_filter *filter, uint64_t id, const char *host_path)
{
	const char *path = host_path;

	/* In a namespace, our name for it is one of the path's tails. */
	while (filter->hierarchy->in_namespace && path && !is_at(filter, path, id))
		path = *path != '\0' ? strchr(path + 1, '/') : NULL;
	if (!path || *path != '/')
		return;

	const struct cover cover = coverage_of(filter->coverage, path);

	/* Before it was made it had no samples to miss, so that time is part of a report's window.
	 */
	add(filter, id, path, &cover, filter->widened_ns);
	filter->n_added += cover.kinds != 0;
}

void cgroup_filter_prune(struct cgroup_filter *filter)
{
	/* It takes two looks to forget one, and this must outrun those that are added. */
	size_t looks = MIN(LOOKS_PER_PRUNE + 4 * filter->n_added, id_map_count(&filter->by_id));

	filter->n_added = 0;
	for (struct sampled_cgroup *member = TAILQ_FIRST(&filter->cgroups), *next = NULL;
	     member && looks > 0; member = next, looks--) {
		const bool missing = !is_at(filter, member->path, member->id);

		next = TAILQ_NEXT(member, link);
		if (missing && member->missing) {
			forget(filter, member);
			continue;
		}
		member->missing = missing;
		TAILQ_REMOVE(&filter->cgroups, member, link);
		TAILQ_INSERT_TAIL(&filter->cgroups, member, link);
	}
}
