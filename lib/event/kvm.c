#include "lib/event/kvm.h"

#include "lib/base/array.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>

#define PARAMETER "enable_mediated_pmu"

enum {
	OPTIONS_SIZE_MAX = 1024 * 1024
};

static const char *const modules[] = { "kvm_intel", "kvm_amd" };

static const char *const modprobe_dirs[] = {
	"etc/modprobe.d",     "run/modprobe.d", "usr/local/lib/modprobe.d",
	"usr/lib/modprobe.d", "lib/modprobe.d",
};

/* As the kernel's kstrtobool(). */
static bool is_off(const char *value)
{
	return (*value != '\0' && strchr("0nNfF", *value)) || text_after_fold(value, "of");
}

/*
 * Whether a line that is not a comment turns the parameter on. In a parameter's name, a dash equals
 * an underscore.
 */
static bool file_turns_on(const char *sysfs, const char *directory, const char *name)
{
	_cleanup_free_ char *path = text_format("%s/../%s/%s", sysfs, directory, name);
	_cleanup_free_ char *text = NULL;

	if (!path || file_read(AT_FDCWD, path, OPTIONS_SIZE_MAX, &text, NULL) < 0)
		return false;
	for (char *dash = text; (dash = strchr(dash, '-'));)
		*dash = '_';

	for (char *rest = text; rest;) {
		const char *line = text_trim(strsep(&rest, "\n"));

		for (const char *p = line; *line != '#' && (p = strstr(p, PARAMETER));) {
			p += strlen(PARAMETER);
			if (*p != '=' || !is_off(p + 1 + (p[1] == '"')))
				return true;
		}
	}
	return false;
}

/* No guest runs before the module is loaded, so a false positive loses no counts. */
static bool is_configured(const char *sysfs)
{
	bool found = file_turns_on(sysfs, "proc", "cmdline");

	for (size_t i = 0; !found && i < ARRAY_SIZE(modprobe_dirs); i++) {
		_cleanup_(text_list_deinit) struct text_list names = {};

		file_listf(&names, "%s/../%s", sysfs, modprobe_dirs[i]);
		for (size_t j = 0; !found && j < names.count; j++)
			found = text_ends_with(names.items[j], ".conf") &&
			        file_turns_on(sysfs, modprobe_dirs[i], names.items[j]);
	}
	return found;
}

bool kvm_pmu_is_mediated(const char *sysfs)
{
	bool loaded = false;

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		_cleanup_free_ char *value = NULL;
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/module/%s", sysfs, modules[i]);
		if (access(path, F_OK) < 0)
			continue;
		loaded = true;

		const int r = file_read_attributef(&value, "%s/parameters/" PARAMETER, path);

		/*
		 * Older kernels lack the file. After any other failure, assume that the PMU is
		 * mediated, since excluding guests cannot keep one from starting.
		 */
		if (r < 0 ? r != -ENOENT : !is_off(value))
			return true;
	}
	return !loaded && is_configured(sysfs);
}

int kvm_leave_out_guests(struct pmud_event *part, const struct modifiers *modifiers)
{
	if (part->attr.exclude_guest)
		return 0;
	if (modifiers->guest || part->attr.exclude_host)
		return event_warn(part, "KVM's mediated PMU is enabled, so no virtual machine can "
		                        "start while this counts guests, and it cannot be opened "
		                        "while one runs; leave out G");
	part->attr.exclude_guest = true;
	part->guests_left_out = true;
	return 0;
}
