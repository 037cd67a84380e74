#include "lib/config/access-section.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <grp.h>
#include <pwd.h>

enum {
	/* The buffer for getgrnam_r(), which must hold the names of all of a group's members. */
	ENTRY_SIZE_MAX = 1024 * 1024
};

enum access_key {
	KEY_USER,
	KEY_GROUP,
	KEY_SELF
};

const struct ini_key access_keys[] = {
	[KEY_USER] = { "Access", "User" },
	[KEY_GROUP] = { "Access", "Group" },
	[KEY_SELF] = { "Access", "Self" },
	{},
};

void access_section_deinit(struct access_section *section)
{
	for (size_t i = 0; i < section->n_readers; i++)
		free(section->readers[i].name);
	free(section->readers);
	*section = (struct access_section){};
}

static int look_up_id(const char *name, bool is_group, id_t *ret)
{
	uint64_t number = 0;

	if (text_to_u64(name, 10, &number) == 0) {
		*ret = (id_t)number;
		return number < (id_t)-1 ? 0 : -ENOENT;
	}

	_cleanup_free_ char *entry_buffer = malloc(ENTRY_SIZE_MAX);
	struct passwd user, *found_user = NULL;
	struct group group, *found_group = NULL;

	if (!entry_buffer)
		return -ENOMEM;

	const int r = is_group
	                      ? getgrnam_r(name, &group, entry_buffer, ENTRY_SIZE_MAX, &found_group)
	                      : getpwnam_r(name, &user, entry_buffer, ENTRY_SIZE_MAX, &found_user);

	if (!found_group && !found_user)
		return r > 0 ? -r : -ENOENT;
	*ret = found_group ? found_group->gr_gid : found_user->pw_uid;
	return 0;
}

/*
 * An unknown name is only a warning. If it made the file unusable, the daemon would keep the
 * previous version of the profile, and that version's readers would keep their access.
 */
static void add_reader(struct access_section *section, const char *name, bool is_group,
                       uint32_t line, struct diagnostics *diagnostics)
{
	const char *kind = is_group ? "group" : "user";
	id_t id = 0;
	const int r = look_up_id(name, is_group, &id);

	if (r < 0) {
		diagnostics_warn(diagnostics, line, "the %s '%.80s' gets no access: %s", kind, name,
		                 r == -ENOENT ? "this host has none of that name" : strerror(-r));
		return;
	}

	_cleanup_free_ char *copy = strdup(name);
	struct access_reader *slot =
		copy ? ARRAY_APPEND(section->readers, section->n_readers) : NULL;

	if (slot)
		*slot = (struct access_reader){ is_group, TAKE(copy), id };
	else
		diagnostics_fail(diagnostics, line, "out of memory");
}

static int load_names(struct access_section *section, const struct ini_entry *entry,
                      size_t *n_names, struct diagnostics *diagnostics, struct pmud_error *error)
{
	for (struct ini_words words = INI_WORDS_OF(entry); ini_words_next(&words);) {
		if (ini_check_word(words.word, error) < 0)
			return -EINVAL;
		if (++*n_names > ACCESS_READERS_MAX)
			return error_set(error, -E2BIG, "more than %d users and groups",
			                 ACCESS_READERS_MAX);
		add_reader(section, words.word, entry->key == KEY_GROUP, words.line, diagnostics);
	}
	return 0;
}

static int load_self(struct access_section *section, char *value, struct pmud_error *error)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
	const char *word = text_unquote(value);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (text_equal_fold(word, words[i])) {
			section->self = i % 2 == 1;
			return 0;
		}
	}
	return error_set(error, -EINVAL, "Self= takes yes or no, not '%.80s'", word);
}

void access_section_load(struct access_section *section, const struct ini_file *file,
                         struct diagnostics *diagnostics)
{
	size_t n_names = 0;

	for (size_t i = 0; i < file->count && n_names <= ACCESS_READERS_MAX; i++) {
		const struct ini_entry *entry = &file->entries[i];
		struct pmud_error error;
		int r = 0;

		if (entry->table != access_keys)
			continue;
		if (entry->key == KEY_SELF)
			r = load_self(section, entry->value, &error);
		else
			r = load_names(section, entry, &n_names, diagnostics, &error);
		if (r < 0)
			diagnostics_fail(diagnostics, entry->line, "%s%s", error.message,
			                 entry->key == KEY_SELF ? ini_comment_hint(entry->value)
			                                        : "");
	}
}
