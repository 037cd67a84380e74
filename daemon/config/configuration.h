/*
 * The files as they were last read: pmud.conf and the profiles. A file that has become unusable
 * leaves its last good version in force, so that a slip in an editor costs no total.
 */
#pragma once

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
	/* What is in force, or NULL. */
	struct profile *profile;
	struct buffer text;
	struct diagnostics diagnostics;
};

struct profile_files {
	/* By name, and then the live ones. */
	struct profile_file *items;
	size_t count;
};

struct configuration {
	const char *settings_path;
	/* The standard places may be missing; one that was asked for may not. */
	bool settings_optional;
	bool folders_optional;
	/* In falling priority. */
	struct text_list folders;
	/* From the command line, which overrides Tables=. */
	const char *tables;

	struct settings settings;
	struct diagnostics settings_diagnostics;
	struct profile_files files;
	/* The folder that could not be read, so that no profile changed, and why. */
	const char *failed_folder;
	struct diagnostics folder_diagnostics;
};

/* Each string may be NULL for the standard places. Reads nothing yet. */
int configuration_init(struct configuration *configuration, const char *settings_path,
                       const char *folder, const char *tables, struct pmud_error *error);
void configuration_deinit(struct configuration *configuration);

/* Reads pmud.conf, and gives the encoder the tables that it names. Logs nothing. */
void configuration_load_settings(struct configuration *configuration, struct pmud_encoder *encoder);

/* Reads every file, and logs and keeps what is wrong with them. */
void configuration_load(struct configuration *configuration, struct pmud_encoder *encoder);

/* Parses the text in force of each file anew, so that its events can be arranged again. */
void configuration_reparse(struct configuration *configuration, const struct pmud_encoder *encoder);

/* A live profile outlasts configuration_load(). This takes a reference. */
int configuration_add_live(struct configuration *configuration, struct profile *profile);
void configuration_remove_live(struct configuration *configuration, const char *name);

const struct profile_file *configuration_find(const struct configuration *configuration,
                                              const char *name);

/* As the socket spells it. */
const char *profile_state_name(enum profile_state state);
