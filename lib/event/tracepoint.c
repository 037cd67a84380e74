#include "lib/event/tracepoint.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <fnmatch.h>

static const char *const places[] = { "kernel/tracing/events", "kernel/debug/tracing/events" };

static int open_events(const char *sysfs)
{
	int r = -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		_cleanup_free_ char *path = text_format("%s/%s", sysfs, places[i]);
		const int fd = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

		if (fd >= 0)
			return fd;
		if (r == -ENOENT)
			r = error_errno();
	}
	return r;
}

static int read_id(int events_fd, const char *system, const char *name, uint64_t *ret)
{
	_cleanup_free_ char *path = text_format("%s/%s/id", system, name);
	_cleanup_free_ char *text = NULL;
	const int r = path ? file_read_attribute(events_fd, path, &text) : -ENOMEM;

	return r < 0 ? r : text_to_u64(text, 10, ret);
}

int tracepoint_encode(const char *sysfs, const char *text, struct pmud_event *event,
                      struct modifiers *modifiers, struct pmud_error *error)
{
	_cleanup_close_ int fd = open_events(sysfs);
	_cleanup_free_ char *copy = strdup(text);
	char *rest = copy;
	const char *system = strsep(&rest, ":");
	const char *name = strsep(&rest, ":");
	uint64_t id = 0;

	if (!copy)
		return error_oom(error);
	if (!name || *system == '\0' || *system == '.' || *name == '.')
		return 0;

	const int r = fd < 0 ? fd : read_id(fd, system, name, &id);

	if (r < 0)
		return error_is_shortage(r)
		               ? error_set(error, r, "cannot read tracefs: %s", strerror(-r))
		               : 0;
	event_set_pmu(event, "tracepoint", PERF_TYPE_TRACEPOINT);
	event->attr.config = id;
	event->source = EVENT_SOURCE_TRACEFS;
	return rest && modifiers_add(modifiers, rest, error) < 0 ? -EINVAL : 1;
}

static int list_system(int events_fd, const char *system, const char *pattern,
                       struct text_list *ret)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	int r = file_list(events_fd, system, &names);

	/* Ignore errors: the directories also hold plain files, such as "enable". */
	if (!error_is_shortage(r))
		r = 0;
	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		char path[2 * NAME_MAX + 8];

		snprintf(path, sizeof(path), "%s/%s/id", system, names.items[i]);
		if (fnmatch(pattern, names.items[i], 0) == 0 &&
		    faccessat(events_fd, path, F_OK, AT_EACCESS) == 0)
			r = text_list_add(ret, "%s:%s", system, names.items[i]);
	}
	return r;
}

int tracepoint_list(const char *sysfs, const char *pattern, struct text_list *ret)
{
	_cleanup_(text_list_deinit) struct text_list systems = {};
	_cleanup_close_ int fd = open_events(sysfs);
	_cleanup_free_ char *copy = strdup(pattern);
	char *rest = copy;
	const char *system = strsep(&rest, ":");
	const char *name = strsep(&rest, ":");
	int r = fd < 0 ? fd : file_list(fd, ".", &systems);

	if (!copy)
		return -ENOMEM;
	for (size_t i = 0; r >= 0 && name && i < systems.count; i++)
		if (fnmatch(system, systems.items[i], 0) == 0)
			r = list_system(fd, systems.items[i], name, ret);
	return error_is_shortage(r) ? r : 0;
}

const char *tracepoint_why_unavailable(const char *sysfs)
{
	_cleanup_close_ int fd = open_events(sysfs);

	if (fd >= 0)
		return NULL;
	return fd == -ENOENT ? "tracefs is not mounted on /sys/kernel/tracing"
	                     : "only root can read /sys/kernel/tracing";
}
