/*
 * pmud.conf and the profiles, as they were last read. If a file has become unusable, its last good
 * version stays in force, so that a typing mistake does not reset any total.
 */
#pragma once

#include "daemon/config/cgroup-readers.h"
#include "lib/config/profile.h"
#include "lib/config/settings.h"

enum profile_state {
	PROFILE_ACTIVE,
	/* The file is unusable, and its last good version runs. */
	PROFILE_STALE,
	/* The file is unusable, and has never been good. */
	PROFILE_BROKEN,
	PROFILE_MASKED,
	PROFILE_OTHER_CPU,
	/* It has no file: a client has installed it. */
	PROFILE_LIVE,
};

struct profile_file {
	char *name;
	char *path;
	enum profile_state state;
	/* The version that is in force, or NULL, and the text that it was parsed from. */
	struct profile *profile;
	struct buffer text;
	struct diagnostics diagnostics;
};

struct profile_files {
	/* Sorted by name, except for the live profiles, which come last. */
	struct profile_file *items;
	size_t count;
};

struct configuration {
	const char *settings_path;
	/* The default pmud.conf may be missing, but one that --config names must exist. */
	bool settings_optional;
	/* The one directory of profiles, or NULL for the standard ones. */
	const char *directory;
	/* From the command line, which overrides Tables=. */
	const char *tables;

	struct settings settings;
	struct diagnostics settings_diagnostics;
	struct profile_files files;
	/* The directory that could not be read, so that no profile changed, and why. */
	const char *failed_directory;
	struct diagnostics directory_diagnostics;
	/* What earlier profiles still decide. */
	struct removed_cgroups removed;
};

/* Each string may be NULL for its default. Reads nothing yet. */
int configuration_init(struct configuration *configuration, const char *settings_path,
                       const char *directory, const char *tables, struct pmud_error *error);
void configuration_deinit(struct configuration *configuration);

/* Makes a configuration that has only the profiles in force. It must be freed after a failure too.
 */
int configuration_copy_profiles(const struct configuration *configuration,
                                struct configuration *ret);

/* Reads pmud.conf, and gives the encoder the tables that it names. Logs nothing. */
void configuration_load_settings(struct configuration *configuration, struct pmud_encoder *encoder);

/* Reads every file. Their problems are logged, and kept for the status. */
void configuration_load(struct configuration *configuration, struct pmud_encoder *encoder);

/* Parses each profile's kept text again, to encode and group its events anew. */
void configuration_reparse(struct configuration *configuration, const struct pmud_encoder *encoder);

/* A live profile stays through configuration_load(). This takes a reference to it. */
int configuration_add_live(struct configuration *configuration, struct profile *profile);
void configuration_remove_live(struct configuration *configuration, const char *name);

const struct profile_file *configuration_find(const struct configuration *configuration,
                                              const char *name);

/* The name that io.pmud.status gives the state. */
const char *profile_state_name(enum profile_state state);
