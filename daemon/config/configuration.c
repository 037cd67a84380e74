#include "daemon/config/configuration.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
	PROFILES_MAX = 1024
};

/* In falling priority. The last two may be the same, which does no harm. */
static const char *const standard_directories[] = {
	"/etc/pmud/profiles.d",
	"/run/pmud/profiles.d",
	PMUD_PROFILE_DIR,
	"/usr/lib/pmud/profiles.d",
};

const char *profile_state_name(enum profile_state state)
{
	static const char *const names[] = {
		[PROFILE_ACTIVE] = "active",      [PROFILE_STALE] = "stale",
		[PROFILE_BROKEN] = "broken",      [PROFILE_MASKED] = "masked",
		[PROFILE_OTHER_CPU] = "otherCpu", [PROFILE_LIVE] = "live",
	};

	return names[state];
}

static void profile_file_deinit(struct profile_file *file)
{
	free(file->name);
	free(file->path);
	profile_unref(file->profile);
	buffer_deinit(&file->text);
	diagnostics_deinit(&file->diagnostics);
}

static void profile_files_deinit(struct profile_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		profile_file_deinit(&files->items[i]);
	free(files->items);
	*files = (struct profile_files){};
}

static const struct profile_file *profile_files_find(const struct profile_files *files,
                                                     const char *name)
{
	for (size_t i = 0; i < files->count; i++)
		if (text_equal(files->items[i].name, name))
			return &files->items[i];
	return NULL;
}

int configuration_init(struct configuration *configuration, const char *settings_path,
                       const char *directory, const char *tables, struct pmud_error *error)
{
	_cleanup_(closedirp) DIR *dir = NULL;

	*configuration = (struct configuration){
		.settings_path = settings_path ? settings_path : PMUD_SETTINGS,
		.settings_optional = !settings_path,
		.directory = directory,
		.tables = tables,
		.settings = settings_default(),
	};
	removed_cgroups_init(&configuration->removed);
	if (settings_path && access(settings_path, F_OK) < 0)
		return error_set(error, error_errno(), "cannot read %s: %m", settings_path);
	if (tables && access(tables, F_OK) < 0)
		return error_set(error, error_errno(), "cannot read the tables in %s: %m", tables);
	if (!directory)
		return 0;
	dir = opendir(directory);
	return dir ? 0
	           : error_set(error, error_errno(), "cannot read the directory %s: %m", directory);
}

void configuration_deinit(struct configuration *configuration)
{
	diagnostics_deinit(&configuration->settings_diagnostics);
	diagnostics_deinit(&configuration->directory_diagnostics);
	profile_files_deinit(&configuration->files);
	removed_cgroups_deinit(&configuration->removed);
}

int configuration_copy_profiles(const struct configuration *configuration,
                                struct configuration *ret)
{
	*ret = (struct configuration){};
	removed_cgroups_init(&ret->removed);
	for (size_t i = 0; i < configuration->files.count; i++) {
		struct profile *profile = configuration->files.items[i].profile;
		struct profile_file *copy = ARRAY_APPEND(ret->files.items, ret->files.count);

		if (!copy)
			return -ENOMEM;
		*copy = (struct profile_file){ .profile = profile ? profile_ref(profile) : NULL };
	}
	return 0;
}

const struct profile_file *configuration_find(const struct configuration *configuration,
                                              const char *name)
{
	return profile_files_find(&configuration->files, name);
}

int configuration_add_live(struct configuration *configuration, struct profile *profile)
{
	struct profile_files *files = &configuration->files;
	_cleanup_free_ char *name = strdup(profile->name);
	struct profile_file *file = name ? ARRAY_APPEND(files->items, files->count) : NULL;

	if (!file)
		return -ENOMEM;
	file->name = TAKE(name);
	file->state = PROFILE_LIVE;
	file->profile = profile_ref(profile);
	return 0;
}

void configuration_remove_live(struct configuration *configuration, const char *name)
{
	struct profile_files *files = &configuration->files;
	size_t kept = 0;

	for (size_t i = 0; i < files->count; i++)
		if (text_equal(files->items[i].name, name))
			profile_file_deinit(&files->items[i]);
		else
			files->items[kept++] = files->items[i];
	files->count = kept;
}

static void log_diagnostics(const char *profile, const char *path,
                            const struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < diagnostics->count; i++) {
		const struct diagnostic *item = &diagnostics->items[i];
		const int level = item->severity == SEVERITY_WARNING ? LOG_WARNING : LOG_ERR;
		const struct log_fields fields = {
			.message_id = LOG_ID_CONFIGURATION_PROBLEM,
			.profile = profile,
			.file = path,
			.line = item->line,
		};

		if (item->line > 0)
			log_with(level, &fields, "%s:%" PRIu32 ": %s", path, item->line,
			         item->message);
		else
			log_with(level, &fields, "%s: %s", path, item->message);
	}
}

void configuration_load_settings(struct configuration *configuration, struct pmud_encoder *encoder)
{
	struct diagnostics *diagnostics = &configuration->settings_diagnostics;
	const char *path = configuration->settings_path;
	const char *tables = configuration->tables;
	struct pmud_error error;

	diagnostics_deinit(diagnostics);
	if (configuration->settings_optional && access(path, F_OK) < 0 && errno == ENOENT)
		configuration->settings = settings_default();
	else
		settings_load(path, &configuration->settings, diagnostics);

	/* If the event tables have become unreadable, those that were read before stay in force. */
	if (!tables && configuration->settings.tables[0] != '\0')
		tables = configuration->settings.tables;
	if (pmud_encoder_set_tables(encoder, tables, &error) < 0)
		diagnostics_add(diagnostics, SEVERITY_ERROR, 0, "%s", error.message);
}

static int scan_directory(struct profile_files *files, const char *directory, bool optional,
                          struct pmud_error *error)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const int r = file_list(AT_FDCWD, directory, &names);

	if (r < 0 && (r != -ENOENT || !optional))
		return error_set(error, r, "cannot read the directory: %s", strerror(-r));

	for (size_t i = 0; i < names.count; i++) {
		_cleanup_free_ char *name =
			strndup(names.items[i], profile_name_length(names.items[i]));

		if (!name)
			return error_oom(error);
		if (*name == '\0' || profile_files_find(files, name))
			continue;
		if (files->count == PROFILES_MAX)
			return error_set(error, -E2BIG, "there are more than %d profiles",
			                 PROFILES_MAX);

		struct profile_file *file = ARRAY_APPEND(files->items, files->count);

		if (!file)
			return error_oom(error);
		file->name = TAKE(name);
		file->path = text_format("%s%s%s", directory,
		                         text_ends_with(directory, "/") ? "" : "/", names.items[i]);
		if (!file->path)
			return error_oom(error);
	}
	return 0;
}

static void load_profile(struct profile_file *file, const struct profile_file *previous,
                         const struct pmud_encoder *encoder)
{
	if (profile_is_masked(file->path)) {
		file->state = PROFILE_MASKED;
		return;
	}

	_cleanup_free_ char *text = NULL;
	_cleanup_(profile_unrefp) struct profile *profile =
		profile_load(file->path, encoder, &text, &file->diagnostics);

	log_diagnostics(file->name, file->path, &file->diagnostics);
	if (profile && profile->for_this_cpu) {
		file->state = PROFILE_ACTIVE;
		file->profile = TAKE(profile);
		buffer_puts(&file->text, text);
	} else if (profile) {
		file->state = PROFILE_OTHER_CPU;
	} else if (previous && previous->profile) {
		file->state = PROFILE_STALE;
		file->profile = profile_ref(previous->profile);
		buffer_append(&file->text, buffer_text(&previous->text), previous->text.length);
		log_with(LOG_WARNING,
		         &(struct log_fields){ .profile = file->name, .file = file->path },
		         "profile %s goes on in its last good version", file->name);
	} else {
		file->state = PROFILE_BROKEN;
	}
}

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct profile_file *)a)->name,
	              ((const struct profile_file *)b)->name);
}

void configuration_load(struct configuration *configuration, struct pmud_encoder *encoder)
{
	_cleanup_(profile_files_deinit) struct profile_files files = {};
	const char *given = configuration->directory;
	struct pmud_error error;

	configuration_load_settings(configuration, encoder);
	log_diagnostics(NULL, configuration->settings_path, &configuration->settings_diagnostics);

	/*
	 * A directory that cannot be read must not be mistaken for one whose profiles were deleted.
	 */
	diagnostics_deinit(&configuration->directory_diagnostics);
	for (size_t i = 0; i < (given ? 1 : ARRAY_SIZE(standard_directories)); i++) {
		const char *directory = given ? given : standard_directories[i];

		if (scan_directory(&files, directory, !given, &error) < 0) {
			configuration->failed_directory = directory;
			diagnostics_add(&configuration->directory_diagnostics, SEVERITY_FATAL, 0,
			                "%s; no profile has changed", error.message);
			log_diagnostics(NULL, directory, &configuration->directory_diagnostics);
			return;
		}
	}

	if (files.count > 0)
		qsort(files.items, files.count, sizeof(*files.items), compare_files);
	for (size_t i = 0; i < files.count; i++)
		load_profile(&files.items[i],
		             configuration_find(configuration, files.items[i].name), encoder);

	_cleanup_(profile_files_deinit) struct profile_files previous = configuration->files;

	configuration->files = files;
	files = (struct profile_files){};
	for (size_t i = 0; i < previous.count; i++)
		if (previous.items[i].state == PROFILE_LIVE &&
		    configuration_add_live(configuration, previous.items[i].profile) < 0)
			log_error("out of memory: profile %s has ended", previous.items[i].name);
}

void configuration_reparse(struct configuration *configuration, const struct pmud_encoder *encoder)
{
	const struct profile_files *files = &configuration->files;

	for (struct profile_file *file = files->items; file < files->items + files->count; file++) {
		_cleanup_(diagnostics_deinit) struct diagnostics fresh = {};

		if (!file->profile || file->state == PROFILE_LIVE || file->text.failed)
			continue;

		struct profile *profile = profile_parse(file->profile->path,
		                                        buffer_text(&file->text), encoder, &fresh);

		if (!profile)
			continue;
		profile_unref(file->profile);
		file->profile = profile;

		/* A stale profile's diagnostics are about the file that has replaced its text. */
		if (file->state != PROFILE_ACTIVE)
			continue;
		diagnostics_deinit(&file->diagnostics);
		file->diagnostics = fresh;
		fresh = (struct diagnostics){};
	}
}
