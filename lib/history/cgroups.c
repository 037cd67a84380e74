#include "lib/history/cgroups.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/config/pattern.h"
#include "lib/history/batch.h"

#include <fnmatch.h>

/* The key is the boot and the ID. */
struct selected_cgroup {
	struct hash_key key;
	size_t index;
};

uint64_t history_device_id(const char *name)
{
	return hash_add_text(0, name, strlen(name)) >> 2 | HISTORY_DEVICE_BIT;
}

/* As in Read, a pattern that starts with a slash or a wildcard selects no device. */
static bool matches(const struct pattern *pattern, const struct history_cgroup *cgroup)
{
	if (!pattern->text)
		return true;
	if (!history_cgroup_is_device(cgroup))
		return *cgroup->path == '/' &&
		       (pattern_match_named(pattern, cgroup->path, &cgroup->names) &
		        PATTERN_MATCHES);
	return !strchr("/*?[", pattern->text[0]) &&
	       fnmatch(pattern->text, cgroup->path, FNM_NOESCAPE | FNM_LEADING_DIR) == 0;
}

static void free_strings(struct history_cgroup *cgroup)
{
	container_names_deinit(&cgroup->names);
	free((char *)cgroup->path);
	free((char *)cgroup->readers);
	free((char *)cgroup->labels);
}

/* A later description of a cgroup replaces an earlier one, as in history_cgroups_put(). */
static int keep(struct history_selection *selection, const struct history_cgroup *cgroup)
{
	const size_t count = selection->by_id.count;
	struct selected_cgroup *entry = hashmap_ensure(&selection->by_id, cgroup->boot, cgroup->id);

	if (!entry)
		return -ENOMEM;
	if (selection->by_id.count > count) {
		entry->index = selection->count;
		if (!ARRAY_APPEND(selection->cgroups, selection->count))
			return -ENOMEM;
	}

	struct history_cgroup *copy = &selection->cgroups[entry->index];
	_cleanup_(free_strings) struct history_cgroup earlier = *copy;
	const struct history_cgroup *named =
		*cgroup->labels == '\0' && earlier.labels ? &earlier : cgroup;

	*copy = (struct history_cgroup){
		.boot = cgroup->boot,
		.id = cgroup->id,
		.path = strdup(cgroup->path),
		.readers = strdup(cgroup->readers),
		.labels = strdup(named->labels),
		.until_ns = cgroup->until_ns,
	};
	if (!copy->path || !copy->readers || !copy->labels)
		return -ENOMEM;
	return MIN(container_names_update(&copy->names, &named->names), 0);
}

static int consider(struct history_selection *selection, const struct pattern *pattern,
                    struct history_cgroup cgroup)
{
	const struct history_scope *scope = &selection->scope;
	_cleanup_(container_names_deinit) struct container_names names = {};

	if (scope->deadline_ns > 0 && clock_now_ns(CLOCK_THREAD_CPUTIME_ID) > scope->deadline_ns)
		return -ETIME;
	if (*cgroup.labels != '\0' && container_names_decode(&names, cgroup.labels) < 0)
		return -ENOMEM;
	cgroup.names = names;

	/* Access comes first, so that the time taken tells nothing of other names. */
	if (!history_selection_shows(selection, &cgroup, scope->profile) ||
	    !matches(pattern, &cgroup))
		return 0;
	return keep(selection, &cgroup);
}

static int consider_all(struct history_db *db, struct history_selection *selection,
                        const struct pattern *pattern)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	struct history_cgroup cgroup = {};
	int r = HISTORY_PREPARE(db, &rows, "SELECT * FROM cgroups WHERE until_ns > ?",
	                        selection->from_ns);

	while (r >= 0 && (r = history_db_step(db, rows)) > 0) {
		cgroup = (struct history_cgroup){
			.boot = (uint32_t)history_column(rows, 0),
			.id = history_column(rows, 1),
			.path = history_column_text(rows, 2),
			.readers = history_column_text(rows, 3),
			.labels = history_column_text(rows, 4),
			.until_ns = history_column(rows, 5),
		};
		r = consider(selection, pattern, cgroup);
	}
	for (size_t i = 0; i < db->n_unwritten; i++) {
		struct cursor in = cursor_of_buffer(&db->unwritten[i].cgroups);

		while (r >= 0 && history_batch_next_cgroup(&db->unwritten[i], &in, &cgroup))
			r = consider(selection, pattern, cgroup);
	}
	return r;
}

static int compare_cgroups(const void *left, const void *right)
{
	const struct history_cgroup *a = left;
	const struct history_cgroup *b = right;
	const bool are_devices = *a->path != '/' && *b->path != '/';
	const int by_path = (are_devices ? strverscmp : strcmp)(a->path, b->path);

	if (by_path != 0)
		return by_path;
	if (a->boot != b->boot)
		return a->boot < b->boot ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

int history_select(struct history_db *db, const struct history_scope *scope,
                   struct history_selection *ret)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	int r = 0;

	*ret = (struct history_selection){
		.scope = *scope,
		.from_ns =
			scope->from_ns > 0 ? timeline_from_date(&db->timeline, scope->from_ns) : 0,
		.to_ns = scope->to_ns > 0 ? MAX(timeline_from_date(&db->timeline, scope->to_ns), 1)
		                          : HISTORY_TIME_MAX,
		.by_id = HASHMAP_OF(struct selected_cgroup),
	};
	if (scope->cgroup)
		r = pattern_init(&pattern, pattern_guess_kind(scope->cgroup), scope->cgroup,
		                 &db->error);
	if (r < 0)
		return r == -ENOMEM ? error_oom(&db->error) : -EINVAL;

	r = consider_all(db, ret, &pattern);
	if (r == -ETIME)
		return error_set(&db->error, r, "the pattern takes too long to match");
	if (r < 0)
		return r == -ENOMEM ? error_oom(&db->error) : r;

	if (ret->count > 0)
		qsort(ret->cgroups, ret->count, sizeof(*ret->cgroups), compare_cgroups);
	for (size_t i = 0; i < ret->count; i++) {
		struct selected_cgroup *entry =
			hashmap_get(&ret->by_id, ret->cgroups[i].boot, ret->cgroups[i].id);

		entry->index = i;
	}
	return 0;
}

void history_selection_deinit(struct history_selection *selection)
{
	for (size_t i = 0; i < selection->count; i++)
		free_strings(&selection->cgroups[i]);
	free(selection->cgroups);
	hashmap_deinit(&selection->by_id);
	*selection = (struct history_selection){};
}

const struct history_cgroup *history_selection_find(const struct history_selection *selection,
                                                    uint32_t boot, uint64_t id)
{
	const struct selected_cgroup *entry = hashmap_get(&selection->by_id, boot, id);

	return entry ? &selection->cgroups[entry->index] : NULL;
}

bool history_selection_shows(const struct history_selection *selection,
                             const struct history_cgroup *cgroup, const char *profile)
{
	const struct history_scope *scope = &selection->scope;

	if (profile && scope->profile && !text_equal(profile, scope->profile))
		return false;
	return !scope->tenant || scope->tenant->may_see(scope->tenant->userdata, cgroup, profile);
}

int history_cgroups_put(struct history_db *db, const struct history_cgroup *cgroup)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *insert = NULL;
	const int r = HISTORY_PREPARE(
		db, &insert,
		"INSERT INTO cgroups VALUES (?1, ?2, ?4, ?5, ?6, ?3) ON CONFLICT (boot, id) "
		"DO UPDATE SET path = ?4, readers = ?5, until_ns = ?3, "
		"labels = CASE ?6 WHEN '' THEN labels ELSE ?6 END",
		cgroup->boot, cgroup->id, cgroup->until_ns);

	if (r < 0)
		return r;
	sqlite3_bind_text(insert, 4, cgroup->path, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, 5, cgroup->readers, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, 6, cgroup->labels, -1, SQLITE_STATIC);
	return history_db_step(db, insert);
}
