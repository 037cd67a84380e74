#include "daemon/names/reader/kubelet-logs.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <limits.h>

#define PODS_DIRECTORY "/var/log/pods"
#define CONTAINERS_DIRECTORY "/var/log/containers"
#define LOG_SUFFIX ".log"

enum {
	N_FIELDS = 3
};

/* Splits at the underscores, which no name in Kubernetes has. False unless all three are there. */
static bool split_entry(char *entry, char *fields[static N_FIELDS])
{
	for (size_t i = 0; i < N_FIELDS; i++) {
		fields[i] = strsep(&entry, "_");
		if (!fields[i] || *fields[i] == '\0')
			return false;
	}
	return !entry;
}

/* NAMESPACE_POD_UID */
static void take_pod(struct wanted_names *wanted, char *entry)
{
	char *fields[N_FIELDS];

	if (!split_entry(entry, fields))
		return;
	WANTED_NAMES_FOREACH(item, wanted, fields[2]) {
		if (item->request.type != NAME_REQUEST_POD ||
		    !text_equal(item->request.id, fields[2]))
			continue;
		wanted_name_set(item, NAME_NAMESPACE, fields[0]);
		wanted_name_set(item, NAME_POD, fields[1]);
	}
}

/* POD_NAMESPACE_CONTAINER-ID.log. To fit a long name into NAME_MAX, the kubelet cuts the ID. */
static void take_container(struct wanted_names *wanted, char *entry)
{
	const size_t length = strlen(entry);
	char *fields[N_FIELDS];

	if (!text_ends_with(entry, LOG_SUFFIX))
		return;
	entry[length - strlen(LOG_SUFFIX)] = '\0';

	char *id = split_entry(entry, fields) ? strrchr(fields[2], '-') : NULL;

	if (!id)
		return;
	*id++ = '\0';
	if (!container_path_is_id_prefix(id) ||
	    (strlen(id) < CONTAINER_ID_LENGTH && length < NAME_MAX))
		return;
	WANTED_NAMES_FOREACH(item, wanted, id) {
		if (item->request.type == NAME_REQUEST_POD)
			continue;
		item->is_named_by_kubelet = true;
		wanted_name_set(item, NAME_POD, fields[0]);
		wanted_name_set(item, NAME_NAMESPACE, fields[1]);
		wanted_name_set(item, NAME_CONTAINER, fields[2]);
	}
}

static int list_directory(const char *path, struct file_version *version,
                          struct wanted_names *wanted,
                          void (*take)(struct wanted_names *wanted, char *entry))
{
	struct stat status;

	if (stat(path, &status) < 0)
		return error_errno();
	if (!file_version_update(version, &status) && !wanted->has_new)
		return 0;

	_cleanup_(closedirp) DIR *directory = opendir(path);

	if (!directory) {
		version->hash = 0;
		return error_errno();
	}
	for (struct dirent *entry = NULL; (entry = readdir(directory));)
		take(wanted, entry->d_name);
	return 0;
}

void kubelet_logs_read(struct kubelet_logs *logs, struct wanted_names *wanted)
{
	file_version_report(&logs->pods, PODS_DIRECTORY,
	                    list_directory(PODS_DIRECTORY, &logs->pods, wanted, take_pod));
	file_version_report(
		&logs->containers, CONTAINERS_DIRECTORY,
		list_directory(CONTAINERS_DIRECTORY, &logs->containers, wanted, take_container));
}
