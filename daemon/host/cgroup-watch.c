#include "daemon/host/cgroup-watch.h"

#include "daemon/base/log.h"
#include "daemon/host/cgroup-walk.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/id-map.h"
#include "lib/base/list.h"
#include "lib/base/loop.h"

#include <search.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

struct cgroup_watch {
	const struct cgroupfs *hierarchy;
	struct cgroup_observer observer;
	struct watched_cgroup *root;
	int inotify_fd;
	struct event *inotify_event;
	struct id_map by_wd;
	/* The number of the latest scan of the whole hierarchy. */
	uint64_t scan;
	/* Set during cgroup_watch_rescan(), which finds cgroups that have existed for some time. */
	bool interest_changed;
	/* Something has failed that may work in another scan. */
	bool polling;
	bool problem_logged;
	struct cgroup_watch_health health;
};

DEFINE_CLEANUP(struct cgroup_watch *, cgroup_watch_free)

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct watched_cgroup *)a)->name,
	              ((const struct watched_cgroup *)b)->name);
}

static struct watched_cgroup *find_child(const struct watched_cgroup *parent, const char *name)
{
	const struct watched_cgroup key = { .name = name };
	struct watched_cgroup **found = tfind(&key, &parent->children_by_name, compare_names);

	return found ? *found : NULL;
}

static void record_problem(struct cgroup_watch *watch, const char *verb, const char *path, int code)
{
	const bool permanent = cgroup_walk_error_is_permanent(code);
	const char *remedy = "";

	if (code == -ENOSPC)
		remedy = "; raise fs.inotify.max_user_watches";
	else if (code == -EACCES)
		remedy = "; make it readable, or give pmud CAP_DAC_READ_SEARCH";

	error_format(&watch->health.problem,
	             "cannot %s the cgroup %.200s: %s, so cgroups in it are %s%s", verb,
	             escape_path_label(path).text,
	             code == -ENOSPC ? "out of inotify watches" : strerror(-code),
	             permanent ? "not found" : "found up to a second late", remedy);
	if (!permanent)
		watch->polling = true;
	if (!watch->problem_logged)
		log_with(LOG_WARNING, &(struct log_fields){ .cgroup = path, .code = code }, "%s",
		         watch->health.problem.message);
	watch->problem_logged = true;
}

static void add_inotify_watch(struct cgroup_watch *watch, struct watched_cgroup *cgroup)
{
	if (cgroup->wd >= 0 || watch->inotify_fd < 0)
		return;

	_cleanup_free_ char *path =
		text_format("%s/%s", watch->hierarchy->mount_point,
	                    cgroupfs_relative_path(watch->hierarchy, cgroup->path));
	const uint32_t mask = IN_CREATE | IN_DELETE | IN_ONLYDIR;
	const int wd = path ? inotify_add_watch(watch->inotify_fd, path, mask) : -1;

	if (wd >= 0 && id_map_put(&watch->by_wd, (uint64_t)wd, cgroup) == 0)
		cgroup->wd = wd;
	else if (errno != ENOENT)
		record_problem(watch, "watch", cgroup->path, error_errno());
}

/* The kernel keeps a watch on a removed cgroup until inotify_rm_watch() is called. */
static void remove_inotify_watch(struct cgroup_watch *watch, struct watched_cgroup *cgroup)
{
	if (cgroup->wd < 0)
		return;
	inotify_rm_watch(watch->inotify_fd, cgroup->wd);
	id_map_remove(&watch->by_wd, (uint64_t)cgroup->wd);
	cgroup->wd = -1;
}

static struct watched_cgroup *add_cgroup(struct watched_cgroup *parent, const char *path,
                                         uint64_t id)
{
	const size_t size = strlen(path) + 1;
	_cleanup_free_ struct watched_cgroup *cgroup = malloc(sizeof(*cgroup) + size);

	if (!cgroup)
		return NULL;
	*cgroup = (struct watched_cgroup){ .id = id, .parent = parent, .wd = -1 };
	memcpy(cgroup->path, path, size);
	cgroup->name = basename(cgroup->path);
	if (parent && !tsearch(cgroup, &parent->children_by_name, compare_names))
		return NULL;
	if (parent)
		LIST_INSERT_HEAD(&parent->children, cgroup, sibling);
	return TAKE(cgroup);
}

/* Frees children before their parents, without recursion. top may be NULL. */
static void remove_subtree(struct cgroup_watch *watch, struct watched_cgroup *top)
{
	for (struct watched_cgroup *cgroup = top, *next = NULL; cgroup; cgroup = next) {
		next = LIST_FIRST(&cgroup->children);
		if (next)
			continue;
		if (watch->observer.absent)
			watch->observer.absent(watch->observer.userdata, cgroup);
		remove_inotify_watch(watch, cgroup);
		if (cgroup->parent) {
			tdelete(cgroup, &cgroup->parent->children_by_name, compare_names);
			LIST_REMOVE(cgroup, sibling);
		}
		next = cgroup == top ? NULL : cgroup->parent;
		free(cgroup);
	}
}

static uint32_t match_path(void *userdata, const char *path)
{
	const struct cgroup_watch *watch = userdata;

	return watch->observer.interest(watch->observer.userdata, path);
}

static int on_enter(void *userdata, struct cgroup_walk_entry *entry)
{
	struct cgroup_watch *watch = userdata;
	struct watched_cgroup *parent = entry->parent_data;
	struct watched_cgroup *cgroup = parent ? find_child(parent, entry->name) : watch->root;
	const bool is_known = cgroup && cgroup->id == entry->id;

	if (!is_known) {
		remove_subtree(watch, cgroup);
		cgroup = add_cgroup(parent, entry->path, entry->id);
		if (!cgroup)
			return -ENOMEM;
	}
	entry->data = cgroup;
	cgroup->seen_in_scan = watch->scan;
	if (entry->match & PATTERN_MATCHES)
		watch->observer.present(watch->observer.userdata, cgroup,
		                        !is_known && !watch->interest_changed);

	/*
	 * The walk lists the directory after this, so a new child is found by the watch or by the
	 * listing.
	 */
	if (entry->match & PATTERN_MAY_MATCH_BELOW)
		add_inotify_watch(watch, cgroup);
	else
		remove_inotify_watch(watch, cgroup);
	return 0;
}

static void on_leave(void *userdata, const struct cgroup_walk_entry *entry)
{
	struct cgroup_watch *watch = userdata;
	const struct watched_cgroup *cgroup = entry->data;

	LIST_FOREACH_SAFE(child, &cgroup->children, sibling)
		if (child->seen_in_scan != watch->scan)
			remove_subtree(watch, child);
}

/* A child that cannot be examined is kept, since it may still exist. */
static int on_failed(void *userdata, const struct cgroup_walk_entry *entry, const char *child_name,
                     int code)
{
	struct cgroup_watch *watch = userdata;
	struct watched_cgroup *child = child_name ? find_child(entry->data, child_name) : NULL;

	if (child)
		child->seen_in_scan = watch->scan;
	record_problem(watch, child_name ? "look into" : "list", entry->path, code);
	return 0;
}

static void scan_subtree(struct cgroup_watch *watch, const char *path, uint64_t id,
                         struct watched_cgroup *parent)
{
	const struct cgroup_visitor visitor = { match_path, on_enter, on_leave, on_failed, watch };
	const int r = cgroup_walk_subtree(watch->hierarchy, &visitor, path, id, parent);

	if (r < 0)
		record_problem(watch, "look into", path, r);
}

static void scan_all(struct cgroup_watch *watch)
{
	watch->scan++;
	watch->polling = watch->inotify_fd < 0;
	if (!watch->polling)
		watch->health.problem = (struct pmud_error){};
	scan_subtree(watch, watch->root->path, watch->root->id, NULL);
	watch->problem_logged = watch->health.problem.message[0] != '\0';
}

void cgroup_watch_rescan(struct cgroup_watch *watch)
{
	watch->interest_changed = true;
	scan_all(watch);
	watch->interest_changed = false;
}

void cgroup_watch_maintain(struct cgroup_watch *watch)
{
	if (watch->polling)
		scan_all(watch);
}

/* Looks at a name that has been created or deleted in the parent's directory. */
static void check_child(struct cgroup_watch *watch, struct watched_cgroup *parent, const char *name,
                        bool was_created)
{
	_cleanup_free_ char *path = cgroupfs_child_path(parent->path, name);
	struct watched_cgroup *child = find_child(parent, name);
	const uint32_t match = path ? match_path(watch, path) : 0;
	uint64_t id = 0;
	int r = path ? -ENOENT : -ENOMEM;

	if (match != 0)
		r = cgroupfs_get_id(watch->hierarchy, path, &id);
	if (r == -ENOENT) {
		if (was_created && !child && (match & PATTERN_MATCHES))
			watch->health.missed++;
		remove_subtree(watch, child);
	} else if (r < 0) {
		record_problem(watch, "look into", parent->path, r);
	} else if (!child || child->id != id) {
		scan_subtree(watch, path, id, parent);
	}
}

static void handle_notification(struct cgroup_watch *watch, const struct inotify_event *event)
{
	struct watched_cgroup *parent = id_map_get(&watch->by_wd, (uint64_t)event->wd);

	if (event->mask & IN_Q_OVERFLOW) {
		watch->health.overflows++;
		log_info("cgroups changed faster than they could be followed; rescanning");
		scan_all(watch);
	} else if (parent && (event->mask & IN_ISDIR) && event->len > 0) {
		check_child(watch, parent, event->name, event->mask & IN_CREATE);
	}
}

/* Returns the number of bytes that it handled. */
static size_t read_notifications(struct cgroup_watch *watch)
{
	_Alignas(struct inotify_event) char bytes[4096];
	const ssize_t n = read(watch->inotify_fd, bytes, sizeof(bytes));
	size_t offset = 0;

	while (n > 0 && offset < (size_t)n) {
		const struct inotify_event *event = (const struct inotify_event *)(bytes + offset);

		handle_notification(watch, event);
		offset += sizeof(*event) + event->len;
	}
	return offset;
}

static void on_notification(evutil_socket_t fd, short what, void *userdata)
{
	read_notifications(userdata);
}

void cgroup_watch_sync(struct cgroup_watch *watch)
{
	int queued = 0;

	/* Only what is queued now, or steady churn would keep the caller here. */
	if (watch->inotify_fd >= 0 && ioctl(watch->inotify_fd, FIONREAD, &queued) < 0)
		queued = 0;
	for (size_t done = 0, n = 1; done < (size_t)queued && n > 0; done += n)
		n = read_notifications(watch);
	cgroup_watch_maintain(watch);
}

int cgroup_watch_new(struct event_base *base, const struct cgroupfs *hierarchy,
                     const struct cgroup_observer *observer, struct cgroup_watch **ret,
                     struct pmud_error *error)
{
	_cleanup_(cgroup_watch_freep) struct cgroup_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return error_oom(error);
	*watch = (struct cgroup_watch){ .hierarchy = hierarchy,
		                        .observer = *observer,
		                        .inotify_fd = -1 };

	watch->root = add_cgroup(NULL, hierarchy->root, hierarchy->root_id);
	if (!watch->root)
		return error_oom(error);

	watch->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (watch->inotify_fd < 0) {
		error_format(&watch->health.problem,
		             "cannot use inotify: %m, so new cgroups are found up to a second "
		             "late; raise fs.inotify.max_user_instances and restart pmud");
		log_warning("%s", watch->health.problem.message);
	} else {
		watch->inotify_event = loop_add(base, watch->inotify_fd, EV_READ | EV_PERSIST, 0,
		                                on_notification, watch);
		if (!watch->inotify_event)
			return error_oom(error);
	}
	*ret = TAKE(watch);
	return 0;
}

void cgroup_watch_free(struct cgroup_watch *watch)
{
	if (!watch)
		return;
	watch->observer.absent = NULL;
	remove_subtree(watch, watch->root);
	id_map_deinit(&watch->by_wd);
	loop_remove(watch->inotify_event);
	closep(&watch->inotify_fd);
	free(watch);
}

const struct cgroup_watch_health *cgroup_watch_health(const struct cgroup_watch *watch)
{
	return &watch->health;
}
