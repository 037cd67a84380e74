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

void roster_init(struct roster *roster, const struct hierarchy *hierarchy,
                 const struct coverage *coverage, struct sample_totals *totals)
{
	*roster = (struct roster){ .hierarchy = hierarchy,
		                   .coverage = coverage,
		                   .totals = totals,
		                   .widened_ns = clock_now_ns(CLOCK_MONOTONIC) };
	TAILQ_INIT(&roster->members);
}

static void forget(struct roster *roster, struct member *member)
{
	id_map_remove(&roster->by_id, member->id);
	TAILQ_REMOVE(&roster->members, member, link);
	sample_totals_release(roster->totals, &member->totals);
	free(member);
}

void roster_deinit(struct roster *roster)
{
	for (struct member *member = TAILQ_FIRST(&roster->members), *next = NULL; member;
	     member = next) {
		next = TAILQ_NEXT(member, link);
		forget(roster, member);
	}
	id_map_deinit(&roster->by_id);
	free(TAKE(roster->unmet));
	free(TAKE(roster->pids));
}

static void set_cover(struct member *member, struct cover cover, uint64_t since_ns)
{
	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (!(member->cover.kinds >> kind & 1))
			member->covered_ns[kind] = since_ns;
	member->cover = cover;
}

static void add(struct roster *roster, uint64_t id, const char *path, const struct cover *cover,
                uint64_t since_ns)
{
	if (cover->kinds == 0 || roster_find(roster, id))
		return;

	const size_t size = strlen(path) + 1;
	struct member *member = malloc(sizeof(*member) + size);

	if (!member || id_map_put(&roster->by_id, id, member) < 0) {
		free(member);
		roster->stale = true;
		return;
	}
	*member = (struct member){ .id = id };
	set_cover(member, *cover, since_ns);
	memcpy(member->path, path, size);
	sample_totals_hold(roster->totals, roster->coverage, path, &member->totals);
	TAILQ_INSERT_TAIL(&roster->members, member, link);
}

static void note_failure(struct roster *roster, const char *path, int code)
{
	_cleanup_(buffer_deinit) struct buffer name = {};

	roster->stale |= error_is_shortage(code);
	if (code >= 0 || code == -ENOENT || code == -ENODEV || roster->trouble.message[0] != '\0')
		return;
	escape_path(&name, path);
	error_format(&roster->trouble,
	             "cannot list the cgroup %.200s: %s, so older cgroups in it are not sampled%s",
	             buffer_text(&name), strerror(-code),
	             code == -EACCES ? "; make it readable, or give pmud CAP_DAC_READ_SEARCH, and "
	                               "reload"
	                             : "");
}

static void walk(struct roster *roster, const char *path)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const struct cover cover = coverage_of(roster->coverage, path);
	uint64_t id = 0;

	if (!cover.reaches_below)
		return;

	int r = hierarchy_id(roster->hierarchy, path, &id);

	if (r >= 0) {
		add(roster, id, path, &cover, clock_now_ns(CLOCK_MONOTONIC));
		r = hierarchy_list(roster->hierarchy, path, id, &names);
	}
	note_failure(roster, path, r);

	for (size_t i = 0; i < names.count; i++) {
		_cleanup_free_ char *child = hierarchy_join(path, names.items[i]);

		if (child)
			walk(roster, child);
		else
			roster->stale = true;
	}
}

void roster_follow_coverage(struct roster *roster, const struct coverage *before)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const bool is_wider = !coverage_is_within(roster->coverage, before);

	for (struct member *member = TAILQ_FIRST(&roster->members), *next = NULL; member;
	     member = next) {
		next = TAILQ_NEXT(member, link);
		set_cover(member, coverage_of(roster->coverage, member->path), now_ns);
		if (member->cover.kinds == 0)
			forget(roster, member);
		else
			sample_totals_hold(roster->totals, roster->coverage, member->path,
			                   &member->totals);
	}
	if (is_wider)
		roster->widened_ns = now_ns;
	roster->stale |= roster->trouble.message[0] != '\0' || is_wider;
}

void roster_survey(struct roster *roster)
{
	roster->stale = false;
	roster->trouble = (struct pmud_error){};
	walk(roster, roster->hierarchy->root);

	const struct member *member = NULL;

	free(TAKE(roster->unmet));
	roster->n_unmet = 0;
	TAILQ_FOREACH(member, &roster->members, link) {
		uint64_t *slot = ARRAY_APPEND(roster->unmet, roster->n_unmet);

		if (slot)
			*slot = member->id;
	}
}

static void read_next_pids(struct roster *roster)
{
	roster->meeting_id = roster->unmet[--roster->n_unmet];

	const struct member *member = roster_find(roster, roster->meeting_id);
	_cleanup_close_ int fd =
		member ? hierarchy_open(roster->hierarchy, member->path, member->id) : -1;

	free(TAKE(roster->pids));
	if (fd >= 0 && file_read(fd, "cgroup.procs", PIDS_SIZE_MAX, &roster->pids, NULL) >= 0)
		roster->next_pid = roster->pids;
}

void roster_canvass(struct roster *roster, struct inspector *inspector, uint64_t deadline_ns)
{
	while ((roster->next_pid || roster->n_unmet > 0) && inspector_can_meet(inspector) &&
	       clock_now_ns(CLOCK_MONOTONIC) < deadline_ns) {
		uint64_t pid = 0;

		if (!roster->next_pid)
			read_next_pids(roster);
		else if (text_to_u64(strsep(&roster->next_pid, "\n"), 10, &pid) >= 0)
			inspector_meet(inspector, (uint32_t)pid, roster->meeting_id);
	}
}

static bool is_at(const struct roster *roster, const char *path, uint64_t id)
{
	uint64_t found = 0;

	return text_after(path, roster->hierarchy->root) &&
	       hierarchy_id(roster->hierarchy, path, &found) == 0 && found == id;
}

void roster_announce(struct roster *roster, uint64_t id, const char *host_path)
{
	const char *path = host_path;

	/* In a namespace, our name for it is one of the path's tails. */
	while (roster->hierarchy->in_namespace && path && !is_at(roster, path, id))
		path = *path != '\0' ? strchr(path + 1, '/') : NULL;
	if (!path || *path != '/')
		return;

	const struct cover cover = coverage_of(roster->coverage, path);

	/* Before it was made it had no samples to miss, so that time is part of a report's window.
	 */
	add(roster, id, path, &cover, roster->widened_ns);
	roster->n_added += cover.kinds != 0;
}

void roster_prune(struct roster *roster)
{
	/* It takes two looks to forget one, and this must outrun those that are added. */
	size_t looks = MIN(LOOKS_PER_PRUNE + 4 * roster->n_added, id_map_count(&roster->by_id));

	roster->n_added = 0;
	for (struct member *member = TAILQ_FIRST(&roster->members), *next = NULL;
	     member && looks > 0; member = next, looks--) {
		const bool missing = !is_at(roster, member->path, member->id);

		next = TAILQ_NEXT(member, link);
		if (missing && member->missing) {
			forget(roster, member);
			continue;
		}
		member->missing = missing;
		TAILQ_REMOVE(&roster->members, member, link);
		TAILQ_INSERT_TAIL(&roster->members, member, link);
	}
}
