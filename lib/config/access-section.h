/*
 * A profile's [Access] section: who, besides root and the group pmud, may read the profile's totals
 * and reports.
 */
#pragma once

#include "lib/config/ini.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
	ACCESS_READERS_MAX = 256
};

struct access_reader {
	bool is_group;
	/* As written in the profile: a name or a numeric ID. */
	char *name;
	id_t id;
};

struct access_section {
	/*
	 * From User= and Group=. Names are looked up when the file is read, and one that is unknown
	 * at that time is left out.
	 */
	struct access_reader *readers;
	size_t n_readers;
	/* Self=: a process may read the matched cgroup that it runs in. */
	bool self;
};

extern const struct ini_key access_keys[];

void access_section_load(struct access_section *section, const struct ini_file *file,
                         struct diagnostics *diagnostics);
void access_section_deinit(struct access_section *section);
