#include "daemon/host/cgroup-watch.h"

#include "daemon/base/log.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/loop.h"
#include "lib/config/pattern.h"

#include <fcntl.h>
#include <search.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

struct cgroup_watch {
	const struct cgroupfs *hierarchy;
	struct cgroup_observer observer;
	struct cgroup *root;
	int inotify_fd;
	struct event *inotify_event;
	void *by_watch;
	uint64_t scan;
	/*
	 * Set during a rescan for new interests, when a cgroup that is new to us is not newly made.
	 */
	bool surveying;
	/* Something failed that a rescan may mend. */
	bool polling;
	bool trouble_logged;
	struct cgroup_watch_health health;
};

DEFINE_CLEANUP(struct cgroup_watch *, cgroup_watch_free)

static void scan(struct cgroup_watch *tree, struct cgroup *cgroup, uint32_t interest, bool born);

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct cgroup *)a)->name, ((const struct cgroup *)b)->name);
}

static int compare_watches(const void *a, const void *b)
{
	return ((const struct cgroup *)a)->watch - ((const struct cgroup *)b)->watch;
}

static struct cgroup *look_up(const struct cgroup *key, void *const *index, comparison_fn_t compare)
{
	struct cgroup **found = tfind(key, index, compare);

	return found ? *found : NULL;
}

static void report(struct cgroup_watch *tree, const char *verb, const char *path, int code)
{
	const char *remedy = "";

	if (code == -ENOSPC)
		remedy = "; raise fs.inotify.max_user_watches";
	else if (code == -EACCES)
		remedy = "; make it readable, or give pmud CAP_DAC_READ_SEARCH";

	/* A tenant can cause these two, and looking again would not help. */
	const bool lasting = code == -EACCES || code == -ENAMETOOLONG;

	error_format(&tree->health.trouble,
	             "cannot %s the cgroup %.200s: %s, so cgroups in it are %s%s", verb,
	             escape_path_label(path).text,
	             code == -ENOSPC ? "out of inotify watches" : strerror(-code),
	             lasting ? "not found" : "found up to a second late", remedy);
	tree->polling |= !lasting;
	if (!tree->trouble_logged)
		log_with(LOG_WARNING, &(struct log_fields){ .cgroup = path, .code = code }, "%s",
		         tree->health.trouble.message);
	tree->trouble_logged = true;
}

static void watch(struct cgroup_watch *tree, struct cgroup *cgroup)
{
	if (cgroup->watch >= 0 || tree->inotify_fd < 0)
		return;

	_cleanup_free_ char *path =
		text_format("%s/%s", tree->hierarchy->mount_point,
	                    cgroupfs_relative_path(tree->hierarchy, cgroup->path));

	cgroup->watch =
		path ? inotify_add_watch(tree->inotify_fd, path, IN_CREATE | IN_DELETE | IN_ONLYDIR)
		     : -1;
	if (cgroup->watch < 0) {
		if (errno != ENOENT)
			report(tree, "watch", cgroup->path, error_errno());
		return;
	}

	struct cgroup **slot = tsearch(cgroup, &tree->by_watch, compare_watches);

	if (!slot) {
		cgroup->watch = -1;
		report(tree, "watch", cgroup->path, -ENOMEM);
	}
}

/* The kernel keeps a watch on a removed cgroup until it is told otherwise. */
static void unwatch(struct cgroup_watch *tree, struct cgroup *cgroup)
{
	if (cgroup->watch < 0)
		return;
	inotify_rm_watch(tree->inotify_fd, cgroup->watch);
	tdelete(cgroup, &tree->by_watch, compare_watches);
	cgroup->watch = -1;
}

static struct cgroup *cgroup_new(struct cgroup *parent, const char *path, uint64_t id)
{
	_cleanup_free_ struct cgroup *cgroup = malloc(sizeof(*cgroup));
	_cleanup_free_ char *copy = strdup(path);

	if (!cgroup || !copy)
		return NULL;
	*cgroup =
		(struct cgroup){ .id = id, .name = basename(copy), .parent = parent, .watch = -1 };
	if (parent && !tsearch(cgroup, &parent->children_by_name, compare_names))
		return NULL;
	if (parent)
		LIST_INSERT_HEAD(&parent->children, cgroup, sibling);
	cgroup->path = TAKE(copy);
	return TAKE(cgroup);
}

static void cgroup_free(struct cgroup_watch *tree, struct cgroup *cgroup)
{
	for (struct cgroup *child = LIST_FIRST(&cgroup->children), *next = NULL; child;
	     child = next) {
		next = LIST_NEXT(child, sibling);
		cgroup_free(tree, child);
	}
	if (tree->observer.absent)
		tree->observer.absent(tree->observer.userdata, cgroup);
	unwatch(tree, cgroup);
	if (cgroup->parent) {
		tdelete(cgroup, &cgroup->parent->children_by_name, compare_names);
		LIST_REMOVE(cgroup, sibling);
	}
	free(cgroup->path);
	free(cgroup);
}

/* Why a name is being looked at. */
enum hint {
	HINT_CREATED,
	HINT_DELETED,
	HINT_LISTED
};

static void look_at(struct cgroup_watch *tree, struct cgroup *parent, const char *name,
                    enum hint hint)
{
	_cleanup_free_ char *path = cgroupfs_child_path(parent->path, name);
	struct cgroup *child =
		look_up(&(struct cgroup){ .name = name }, &parent->children_by_name, compare_names);
	const uint32_t interest = path ? tree->observer.interest(tree->observer.userdata, path) : 0;
	uint64_t id = 0;
	int r = path ? 0 : -ENOMEM;

	if (child)
		child->seen_in_scan = tree->scan;
	if (interest != 0)
		r = cgroupfs_get_id(tree->hierarchy, path, &id);
	if (r < 0 && r != -ENOENT) {
		report(tree, "look into", parent->path, r);
		return;
	}

	const bool wanted = interest != 0 && r == 0;

	if (hint == HINT_CREATED && !wanted && !child && (interest & PATTERN_MATCHES))
		tree->health.missed++;
	if (child && (!wanted || child->id != id))
		cgroup_free(tree, TAKE(child));
	if (!wanted || (child && hint != HINT_LISTED))
		return;

	const bool born = !child && !tree->surveying;

	if (!child)
		child = cgroup_new(parent, path, id);
	if (!child) {
		report(tree, "look into", parent->path, -ENOMEM);
		return;
	}
	child->seen_in_scan = tree->scan;
	scan(tree, child, interest, born);
}

static void scan(struct cgroup_watch *tree, struct cgroup *cgroup, uint32_t interest, bool born)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	int r = 0;

	if (interest & PATTERN_MATCHES)
		tree->observer.present(tree->observer.userdata, cgroup, born);

	/* The watch comes before the listing, so that no child slips in between. */
	if (interest & PATTERN_MAY_MATCH_BELOW) {
		watch(tree, cgroup);
		r = cgroupfs_list(tree->hierarchy, cgroup->path, cgroup->id, &names);
	} else {
		unwatch(tree, cgroup);
	}
	if (r < 0 && r != -ENOENT) {
		report(tree, "list", cgroup->path, r);
		return;
	}

	for (size_t i = 0; i < names.count; i++)
		look_at(tree, cgroup, names.items[i], HINT_LISTED);
	for (struct cgroup *child = LIST_FIRST(&cgroup->children), *next = NULL; child;
	     child = next) {
		next = LIST_NEXT(child, sibling);
		if (child->seen_in_scan != tree->scan)
			cgroup_free(tree, child);
	}
}

static void scan_all(struct cgroup_watch *tree)
{
	tree->scan++;
	tree->polling = tree->inotify_fd < 0;
	if (!tree->polling)
		tree->health.trouble = (struct pmud_error){};
	scan(tree, tree->root, tree->observer.interest(tree->observer.userdata, tree->root->path),
	     false);
	tree->trouble_logged = tree->health.trouble.message[0] != '\0';
}

void cgroup_watch_rescan(struct cgroup_watch *tree)
{
	tree->surveying = true;
	scan_all(tree);
	tree->surveying = false;
}

void cgroup_watch_maintain(struct cgroup_watch *tree)
{
	if (tree->polling)
		scan_all(tree);
}

static void handle(struct cgroup_watch *tree, const struct inotify_event *event)
{
	struct cgroup *parent =
		look_up(&(struct cgroup){ .watch = event->wd }, &tree->by_watch, compare_watches);

	if (event->mask & IN_Q_OVERFLOW) {
		tree->health.overflows++;
		log_info("cgroups changed faster than they could be followed; rescanning");
		scan_all(tree);
	} else if (parent && (event->mask & IN_ISDIR) && event->len > 0) {
		look_at(tree, parent, event->name,
		        event->mask & IN_CREATE ? HINT_CREATED : HINT_DELETED);
	}
}

/* Returns the number of bytes that it handled. */
static size_t read_notifications(struct cgroup_watch *tree)
{
	_Alignas(struct inotify_event) char bytes[4096];
	const ssize_t n = read(tree->inotify_fd, bytes, sizeof(bytes));
	size_t offset = 0;

	while (n > 0 && offset < (size_t)n) {
		const struct inotify_event *event = (const struct inotify_event *)(bytes + offset);

		handle(tree, event);
		offset += sizeof(*event) + event->len;
	}
	return offset;
}

static void on_notification(evutil_socket_t fd, short what, void *userdata)
{
	read_notifications(userdata);
}

void cgroup_watch_sync(struct cgroup_watch *tree)
{
	int queued = 0;

	/* Only what is queued now, or steady churn would keep the caller here. */
	if (tree->inotify_fd >= 0 && ioctl(tree->inotify_fd, FIONREAD, &queued) < 0)
		queued = 0;
	for (size_t done = 0, n = 1; done < (size_t)queued && n > 0; done += n)
		n = read_notifications(tree);
	cgroup_watch_maintain(tree);
}

int cgroup_watch_new(struct event_base *base, const struct cgroupfs *hierarchy,
                     const struct cgroup_observer *observer, struct cgroup_watch **ret,
                     struct pmud_error *error)
{
	_cleanup_(cgroup_watch_freep) struct cgroup_watch *tree = malloc(sizeof(*tree));
	struct stat status;

	if (!tree)
		return error_oom(error);
	*tree = (struct cgroup_watch){ .hierarchy = hierarchy,
		                       .observer = *observer,
		                       .inotify_fd = -1 };

	if (fstat(hierarchy->fd, &status) < 0)
		return error_set(error, error_errno(), "cannot read %s: %m",
		                 hierarchy->mount_point);
	tree->root = cgroup_new(NULL, hierarchy->root, status.st_ino);
	if (!tree->root)
		return error_oom(error);

	tree->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (tree->inotify_fd < 0) {
		error_format(&tree->health.trouble,
		             "cannot use inotify: %m, so new cgroups are found up to a second "
		             "late; raise fs.inotify.max_user_instances and restart pmud");
		log_warning("%s", tree->health.trouble.message);
	} else {
		tree->inotify_event = loop_add(base, tree->inotify_fd, EV_READ | EV_PERSIST, 0,
		                               on_notification, tree);
		if (!tree->inotify_event)
			return error_oom(error);
	}
	*ret = TAKE(tree);
	return 0;
}

void cgroup_watch_free(struct cgroup_watch *tree)
{
	if (!tree)
		return;
	tree->observer.absent = NULL;
	if (tree->root)
		cgroup_free(tree, tree->root);
	loop_remove(tree->inotify_event);
	closep(&tree->inotify_fd);
	free(tree);
}

const struct cgroup_watch_health *cgroup_watch_health(const struct cgroup_watch *tree)
{
	return &tree->health;
}
