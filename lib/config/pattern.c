#include "lib/config/pattern.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/suggestion.h"
#include "lib/config/name-pattern.h"

#include <fnmatch.h>

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define WILDCARDS "*?["
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* The kinds of unit that have a cgroup. */
static const char *const unit_suffixes[] = { ".service", ".scope", ".slice",
	                                     ".socket",  ".mount", ".swap" };

static const char *const suffixes_without_cgroup[] = { ".target", ".timer", ".path", ".device",
	                                               ".automount" };

enum pattern_kind pattern_guess_kind(const char *text)
{
	const enum pattern_kind kind = name_pattern_guess_kind(text);

	if (kind != PATTERN_UNIT)
		return kind;
	return strchr(text, '/') || text_equal(text, "**") ? PATTERN_PATH : PATTERN_UNIT;
}

static bool has_unit_suffix(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(unit_suffixes); i++)
		if (text_ends_with(name, unit_suffixes[i]))
			return true;
	return false;
}

/*
 * Decodes the first byte of the text, which may be a %XX escape, into ret. Returns the number of
 * bytes consumed.
 */
static size_t first_byte(const char *text, char *ret)
{
	char bytes[sizeof("%XX")] = "";

	memcpy(bytes, text, strnlen(text, sizeof(bytes) - 1));
	escape_undo(bytes);
	*ret = bytes[0];
	return *text == '%' && text[1] != '\0' && bytes[1] == '\0' ? sizeof(bytes) - 1 : 1;
}

/* %XX counts as one byte, so that any path that pmud prints can be pasted as a pattern. */
static bool is_too_long(const char *text)
{
	char byte = '\0';

	for (size_t count = 0; *text != '\0' && count < PATTERN_LENGTH_MAX; count++)
		text += first_byte(text, &byte);
	return *text != '\0';
}

/* Decodes %XX, and puts a backslash before each byte that fnmatch() must match literally. */
static char *glob_from_text(const char *text)
{
	_cleanup_(buffer_deinit) struct buffer glob = {};

	while (*text != '\0') {
		char byte = '\0';
		const size_t length = first_byte(text, &byte);

		if (byte == '\\' || (length > 1 && strchr(WILDCARDS "]!^-", byte)))
			buffer_putc(&glob, '\\');
		buffer_putc(&glob, byte);
		text += length;
	}
	return buffer_take(&glob);
}

static int init_unit(struct pattern *pattern, const char *name, struct pmud_error *error)
{
	/* As systemctl does, take nginx to mean nginx.service. */
	const bool complete = has_unit_suffix(name) || strpbrk(pattern->text, WILDCARDS);

	if (strchr(name, '/'))
		return error_set(error, -EINVAL,
		                 "'%.80s' is a path, not a unit name; use CGroup=", name);
	return text_list_add(&pattern->globs, "%s%s", name, complete ? "" : ".service") < 0
	               ? error_oom(error)
	               : 0;
}

static int init_path(struct pattern *pattern, char *path, struct pmud_error *error)
{
	while (path) {
		const char *glob = strsep(&path, "/");

		if (*glob == '\0' || text_equal(glob, "."))
			continue;
		if (text_equal(glob, ".."))
			return error_set(error, -EINVAL, "a cgroup path cannot hold '..'");
		if (pattern->globs.count == PATTERN_DEPTH_MAX)
			return error_set(error, -E2BIG, "the path is more than %d levels deep",
			                 PATTERN_DEPTH_MAX);
		if (text_list_add(&pattern->globs, "%s", glob) < 0)
			return error_oom(error);
	}
	return 0;
}

int pattern_init(struct pattern *pattern, enum pattern_kind kind, const char *text,
                 struct pmud_error *error)
{
	if (*text == '\0')
		return error_set(error, -EINVAL, "the name is empty");
	if (is_too_long(text))
		return error_set(error, -E2BIG, "the pattern is longer than %d bytes",
		                 PATTERN_LENGTH_MAX);

	_cleanup_free_ char *bytes = glob_from_text(text);

	*pattern = (struct pattern){ .kind = kind, .text = strdup(text) };
	if (!bytes || !pattern->text)
		return error_oom(error);
	if (pattern_is_of_containers(pattern))
		return name_pattern_init(pattern, bytes, error);
	return kind == PATTERN_UNIT ? init_unit(pattern, bytes, error)
	                            : init_path(pattern, bytes, error);
}

void pattern_deinit(struct pattern *pattern)
{
	free(pattern->text);
	text_list_deinit(&pattern->globs);
	*pattern = (struct pattern){};
}

/* Copies the path's next component and steps over it. False at the end. */
static bool next_component(const char **path, char name[static NAME_MAX + 1])
{
	*path += strspn(*path, "/");

	const size_t length = strcspn(*path, "/");

	memcpy(name, *path, MIN(length, NAME_MAX));
	name[MIN(length, NAME_MAX)] = '\0';
	*path += length;
	return length > 0;
}

static bool glob_is_literally(const char *glob, const char *name)
{
	for (; *glob != '\0'; glob++, name++) {
		glob += *glob == '\\';
		if (*glob != *name)
			return false;
	}
	return *name == '\0';
}

/* A name always matches itself, so that a path with brackets in it can be pasted. */
bool pattern_glob_matches(const char *glob, const char *name)
{
	return glob_is_literally(glob, name) ||
	       (strpbrk(glob, WILDCARDS) && fnmatch(glob, name, 0) == 0);
}

static uint32_t match_unit(const struct pattern *pattern, const char *path)
{
	char name[NAME_MAX + 1];
	uint32_t result = PATTERN_MAY_MATCH_BELOW;

	while (next_component(&path, name)) {
		/*
		 * Only slices are searched for units. Below any other cgroup, a tenant can choose
		 * the names.
		 */
		if (!(result & PATTERN_MAY_MATCH_BELOW))
			return 0;

		/*
		 * systemd puts an underscore before a name that could be taken for a control file.
		 */
		const char *unit = name + (name[0] == '_');

		result = text_ends_with(unit, ".slice") ? PATTERN_MAY_MATCH_BELOW : 0;
		if (*path == '\0' && has_unit_suffix(unit) &&
		    pattern_glob_matches(pattern->globs.items[0], unit))
			result |= PATTERN_MATCHES;
	}
	return result;
}

/*
 * at[i] is true if the first i globs can match the path components seen so far. This advances past
 * each **, which may match no component.
 */
static void skip_empty_wildcards(const struct text_list *globs, bool *at)
{
	for (size_t i = 0; i < globs->count; i++)
		if (at[i] && text_equal(globs->items[i], "**"))
			at[i + 1] = true;
}

static uint32_t match_path(const struct pattern *pattern, const char *path)
{
	const struct text_list *globs = &pattern->globs;
	bool at[PATTERN_DEPTH_MAX + 1] = { true };
	char name[NAME_MAX + 1];

	skip_empty_wildcards(globs, at);
	while (next_component(&path, name)) {
		at[globs->count] = false;
		for (size_t i = globs->count; i-- > 0;) {
			if (!at[i] || text_equal(globs->items[i], "**"))
				continue;
			at[i] = false;
			if (pattern_glob_matches(globs->items[i], name))
				at[i + 1] = true;
		}
		skip_empty_wildcards(globs, at);
	}
	return (at[globs->count] ? PATTERN_MATCHES : 0U) |
	       (memchr(at, true, globs->count) ? PATTERN_MAY_MATCH_BELOW : 0U);
}

uint32_t pattern_match_named(const struct pattern *pattern, const char *path,
                             const struct container_names *names)
{
	if (pattern_is_of_containers(pattern))
		return name_pattern_match(pattern, path, names);
	return pattern->kind == PATTERN_UNIT ? match_unit(pattern, path)
	                                     : match_path(pattern, path);
}

uint32_t pattern_match(const struct pattern *pattern, const char *path)
{
	return pattern_match_named(pattern, path, NULL);
}

static bool has_open_bracket(const char *name)
{
	for (const char *p = strchr(name, '['); p; p = strchr(p, '[')) {
		p += 1 + (p[1] == '!' || p[1] == '^');
		/* A bracket that comes first is a member of the set. */
		p = *p == '\0' ? NULL : strchr(p + 1, ']');
		if (!p)
			return true;
	}
	return false;
}

/*
 * Detects shell brace expansion, as in {a,b}. A list of names has already been split at its commas,
 * so in a name the opening brace alone counts.
 */
static bool has_alternatives(const struct pattern *pattern)
{
	const char *brace = strchr(pattern->text, '{');

	return brace &&
	       (pattern->kind != PATTERN_PATH || strchr(brace, ',') || strstr(brace, ".."));
}

static bool has_wrong_suffix(const char *name, struct pmud_error *ret)
{
	const char *suffix = strrchr(name, '.');

	if (!suffix || has_unit_suffix(name) ||
	    suffix[1 + strspn(suffix + 1, ALPHANUMERIC)] != '\0')
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes_without_cgroup); i++)
		if (text_equal(suffix, suffixes_without_cgroup[i]))
			return error_set(ret, true, "'%.80s': a %s unit has no cgroup", name,
			                 suffix);

	struct suggestion suggestion = { .typed = suffix + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(unit_suffixes); i++)
		suggestion_offer(&suggestion, unit_suffixes[i] + 1);
	if (suggestion.hint[0] == '\0')
		return false;
	return error_set(ret, true, "'%.80s': '%s' is not a kind of unit%s", name, suggestion.typed,
	                 suggestion.hint);
}

bool pattern_find_mistake(const struct pattern *pattern, struct pmud_error *ret)
{
	const char *rest = pattern->text;
	const char *below_mount = text_after(rest, CGROUP_MOUNT);
	char name[NAME_MAX + 1];
	bool may_be_unit = !pattern_is_of_containers(pattern);

	if (below_mount && (*below_mount == '/' || *below_mount == '\0'))
		return error_set(
			ret, true,
			"paths start at the root of the hierarchy: leave out where it is mounted");
	if (has_alternatives(pattern))
		return error_set(ret, true,
		                 "'%.80s': braces are not expanded: write each name in full",
		                 pattern->text);

	while (next_component(&rest, name)) {
		if (has_open_bracket(name))
			return error_set(ret, true,
			                 "'%.80s': a '[' without its ']' is no wildcard; write "
			                 "%%5B if the name holds one",
			                 name);
		if (may_be_unit && has_wrong_suffix(name, ret))
			return true;
		may_be_unit = !pattern_is_of_containers(pattern) &&
		              (text_ends_with(name, ".slice") || text_ends_with(name, "*"));
	}
	return false;
}

bool pattern_has_wildcards(const struct pattern *pattern)
{
	return strpbrk(pattern->text, WILDCARDS);
}

const char *pattern_required_end(const struct pattern *pattern)
{
	const struct text_list *globs = &pattern->globs;
	const char *last = globs->count > 0 ? globs->items[globs->count - 1] : "";

	return pattern_is_of_containers(pattern) || strpbrk(last, WILDCARDS "\\") ? "" : last;
}

/* Whether some name could match both. Two globs that both have wildcards are assumed to. */
static bool globs_may_overlap(const char *a, const char *b)
{
	return text_equal(a, b) || fnmatch(a, b, 0) == 0 || fnmatch(b, a, 0) == 0 ||
	       (strpbrk(a, "*?[") && strpbrk(b, "*?["));
}

static bool may_hold_units(const char *glob)
{
	return text_ends_with(glob, ".slice") || text_ends_with(glob, "*") ||
	       text_after(glob, "user@");
}

static bool unit_may_overlap(const char *unit, const struct text_list *globs)
{
	for (size_t i = 0; i < globs->count; i++)
		if (globs_may_overlap(unit, globs->items[i]) || text_equal(globs->items[i], "**"))
			return true;
	return globs->count == 0 || may_hold_units(globs->items[globs->count - 1]);
}

bool pattern_may_nest(const struct pattern *pattern)
{
	if (pattern_is_of_containers(pattern))
		return pattern->kind == PATTERN_POD || pattern->kind == PATTERN_ID;
	if (pattern->kind == PATTERN_PATH)
		return text_list_contains(&pattern->globs, "**");
	return pattern_has_wildcards(pattern) && may_hold_units(pattern->globs.items[0]);
}

bool pattern_may_overlap(const struct pattern *a, const struct pattern *b)
{
	/* Two names of one form are compared as paths are. */
	if ((pattern_is_of_containers(a) || pattern_is_of_containers(b)) &&
	    (a->kind != b->kind || a->globs.count != b->globs.count))
		return true;
	if (a->kind == PATTERN_UNIT && b->kind == PATTERN_UNIT && may_hold_units(a->globs.items[0]))
		return true;
	if (a->kind == PATTERN_UNIT)
		return unit_may_overlap(a->globs.items[0], &b->globs);
	if (b->kind == PATTERN_UNIT)
		return unit_may_overlap(b->globs.items[0], &a->globs);

	for (size_t i = 0; i < a->globs.count && i < b->globs.count; i++) {
		if (text_equal(a->globs.items[i], "**") || text_equal(b->globs.items[i], "**"))
			return true;
		if (!globs_may_overlap(a->globs.items[i], b->globs.items[i]))
			return false;
	}
	return true;
}
