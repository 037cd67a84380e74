/* A profile's [Access] section: who, beside root and the group pmud, may read it. */
#pragma once

#include "lib/config/ini.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
	ACCESS_READERS_MAX = 256
};

struct access_reader {
	bool is_group;
	/* As it was written. */
	char *name;
	id_t id;
};

struct access_section {
	/* Names are looked up when the file is read. One that is unknown then is left out. */
	struct access_reader *readers;
	size_t n_readers;
	bool self;
};

extern const struct ini_key access_keys[];

void access_section_load(struct access_section *section, const struct ini_file *file,
                         struct diagnostics *diagnostics);
void access_section_deinit(struct access_section *section);
