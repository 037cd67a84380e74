/* The requests that the reader of names has, and what it has found for each. */
#pragma once

#include "daemon/names/name-protocol.h"

#include <sys/stat.h>

/* Tells whether a file or a directory has to be read again. One that is all zero matches nothing.
 */
struct file_version {
	uint64_t hash;
	/* The errno that has last been reported for it, or 0. */
	int problem;
};

struct wanted_name {
	struct name_request request;
	/* They are never taken back, so a name outlives its file. */
	struct container_names names;
	bool is_named_by_kubelet;
	bool needs_answer;
	struct file_version docker_config;
};

struct wanted_names {
	/* Sorted by ID, from wanted_names_sort() until the next request. */
	struct wanted_name *items;
	size_t count;
	/* Some item has not been looked for yet, so files which have not changed must be read
	 * again. */
	bool has_new;
};

/* Adds or removes. Fails only with -ENOMEM. */
int wanted_names_apply(struct wanted_names *wanted, const struct name_request *request);
void wanted_names_sort(struct wanted_names *wanted);

/* The first item whose ID starts with the prefix, or the one after previous. NULL at the end. */
struct wanted_name *wanted_names_next(const struct wanted_names *wanted, const char *prefix,
                                      struct wanted_name *previous);

/* NOLINTBEGIN(bugprone-macro-parentheses): the macro declares item. */
#define WANTED_NAMES_FOREACH(item, wanted, prefix)                                     \
	for (struct wanted_name *item = wanted_names_next(wanted, prefix, NULL); item; \
	     item = wanted_names_next(wanted, prefix, item))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Without memory the reader exits, and the daemon starts another. */
void wanted_name_set(struct wanted_name *item, enum container_name which, const char *text);

/* Takes the file's version from its status, and returns whether it may have changed. */
bool file_version_update(struct file_version *version, const struct stat *status);

/*
 * Tells the daemon that the file cannot be used, unless it is merely absent or that has been told.
 * code is a negative errno.
 */
void file_version_report(struct file_version *version, const char *path, int code);
