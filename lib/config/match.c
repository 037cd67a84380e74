#include "lib/config/match.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

enum {
	KEY_CPU = SELECTOR_EXCLUDE + 1
};

const struct ini_key match_keys[] = {
	[SELECTOR_CGROUP] = { "Match", "CGroup" },
	[SELECTOR_UNIT] = { "Match", "Unit" },
	[SELECTOR_POD] = { "Match", "Pod" },
	[SELECTOR_CONTAINER] = { "Match", "Container" },
	[SELECTOR_EXCLUDE] = { "Match", "Exclude" },
	[KEY_CPU] = { "Match", "CPU" },
	{},
};

void match_deinit(struct match *match)
{
	for (size_t i = 0; i < match->n_selectors; i++)
		pattern_deinit(&match->selectors[i].pattern);
	free(match->selectors);
	text_list_deinit(&match->cpus);
	*match = (struct match){};
}

bool match_may_overlap(const struct match *a, const struct match *b)
{
	for (const struct selector *x = a->selectors; x < a->selectors + a->n_selectors; x++)
		for (const struct selector *y = b->selectors; y < b->selectors + b->n_selectors;
		     y++)
			if (x->key != SELECTOR_EXCLUDE && y->key != SELECTOR_EXCLUDE &&
			    pattern_may_overlap(&x->pattern, &y->pattern))
				return true;
	return false;
}

bool match_may_nest(const struct match *match)
{
	const struct selector *end = match->selectors + match->n_selectors;

	for (const struct selector *x = match->selectors; x < end; x++) {
		if (x->key == SELECTOR_EXCLUDE)
			continue;
		if (pattern_may_nest(&x->pattern))
			return true;
		for (const struct selector *y = x + 1; y < end; y++)
			if (y->key != SELECTOR_EXCLUDE &&
			    pattern_may_overlap(&x->pattern, &y->pattern))
				return true;
	}
	return false;
}

const char *selector_key_name(enum selector_key key)
{
	return match_keys[key].name;
}

/*
 * Returns a warning, or NULL. The paths that get one are legal cgroup names, but far more often
 * mistakes.
 */
static const char *likely_mistake(const char *path)
{
	if (strstr(path, " #") || strstr(path, " ;") || strstr(path, "\t#"))
		return "this is all one path: a comment needs a line of its own";
	if (strstr(path, " /") || strstr(path, ",/") || strstr(path, "\"/") || strstr(path, "'/"))
		return "this is all one path: repeat the key for each path";
	return NULL;
}

static int add_selector(struct match *match, struct selector selector, enum pattern_kind kind,
                        const char *text, struct diagnostics *diagnostics, struct pmud_error *error)
{
	struct pmud_error mistake;

	if (match->n_selectors == MATCH_SELECTORS_MAX)
		return error_set(error, -E2BIG, "more than %d selectors", MATCH_SELECTORS_MAX);
	if (kind == PATTERN_PATH && *text != '/' && !text_after(text, "**"))
		return error_set(error, -EINVAL,
		                 "a cgroup path starts with '/'; did you mean '/%.80s'%s?", text,
		                 strchr(text, '/') ? "" : ", or Unit=");

	int r = pattern_init(&selector.pattern, kind, text, error);
	struct selector *slot = r < 0 ? NULL : ARRAY_APPEND(match->selectors, match->n_selectors);

	if (!slot) {
		pattern_deinit(&selector.pattern);
		return r < 0 ? r : error_oom(error);
	}
	*slot = selector;
	if (pattern_find_mistake(&slot->pattern, &mistake))
		diagnostics_warn(diagnostics, selector.line, "%s", mistake.message);
	return 0;
}

static enum pattern_kind kind_of_name(enum selector_key key, const char *name)
{
	if (key == SELECTOR_POD)
		return PATTERN_POD_CGROUP;
	if (key == SELECTOR_CONTAINER)
		return PATTERN_CONTAINER;

	const enum pattern_kind kind = pattern_guess_kind(name);

	return key == SELECTOR_EXCLUDE && kind != PATTERN_PATH ? kind : PATTERN_UNIT;
}

static int add_names(struct match *match, struct selector selector, char *names,
                     struct diagnostics *diagnostics, struct pmud_error *error)
{
	struct ini_words words = {};

	for (words.rest = names; ini_words_next(&words);)
		if (ini_check_word(words.word, error) < 0 ||
		    add_selector(match, selector, kind_of_name(selector.key, words.word),
		                 words.word, diagnostics, error) < 0)
			return -EINVAL;
	return 0;
}

static int add_path(struct match *match, struct selector selector, char *text,
                    struct diagnostics *diagnostics, struct pmud_error *error)
{
	const char *path = text_unquote(text_trim(text));
	const char *mistake = likely_mistake(path);

	if (mistake)
		diagnostics_warn(diagnostics, selector.line, "%s", mistake);
	if (*path == '\0')
		return 0;
	return add_selector(match, selector, PATTERN_PATH, path, diagnostics, error);
}

void match_add_selectors(struct match *match, enum selector_key key, const struct ini_entry *entry,
                         struct diagnostics *diagnostics)
{
	struct selector selector = { .key = key, .line = entry->line };
	_cleanup_free_ char *copy = strdup(entry->value);
	struct pmud_error error;
	int r = copy ? 0 : error_oom(&error);

	/* A path may hold spaces, but no newline: each continued line is a path. */
	for (char *rest = copy; rest && r >= 0;) {
		char *text = strsep(&rest, "\n");

		if (key == SELECTOR_CGROUP || (key == SELECTOR_EXCLUDE &&
		                               pattern_guess_kind(text_trim(text)) == PATTERN_PATH))
			r = add_path(match, selector, text, diagnostics, &error);
		else
			r = add_names(match, selector, text, diagnostics, &error);
		selector.line += r >= 0;
	}
	if (r < 0)
		diagnostics_fail(diagnostics, selector.line, "%s", error.message);
}

static void add_cpus(struct match *match, const struct ini_entry *entry,
                     struct diagnostics *diagnostics)
{
	struct ini_words words = INI_WORDS_OF(entry);
	struct pmud_error error;
	struct cpu_model model;
	int r = 0;

	while (r >= 0 && ini_words_next(&words)) {
		r = ini_check_word(words.word, &error);
		if (r >= 0 && !strpbrk(words.word, "*?["))
			r = cpu_model_parse(words.word, &model, &error);
		if (r >= 0 && text_list_add(&match->cpus, "%s", words.word) < 0)
			r = error_oom(&error);
	}
	if (r < 0)
		diagnostics_fail(diagnostics, words.line, "%s", error.message);
}

void match_load(struct match *match, const struct ini_file *file, struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < file->count; i++) {
		const struct ini_entry *entry = &file->entries[i];

		if (entry->table == match_keys && entry->key == KEY_CPU)
			add_cpus(match, entry, diagnostics);
		else if (entry->table == match_keys)
			match_add_selectors(match, (enum selector_key)entry->key, entry,
			                    diagnostics);
	}
}

void match_set_lookup(struct match *match, const struct container_lookup *lookup)
{
	for (size_t i = 0; i < match->n_selectors; i++)
		match->selectors[i].pattern.lookup = lookup;
}

bool match_is_of_containers(const struct match *match)
{
	for (size_t i = 0; i < match->n_selectors; i++)
		if (pattern_is_of_containers(&match->selectors[i].pattern))
			return true;
	return false;
}

bool match_selects(const struct match *match)
{
	for (size_t i = 0; i < match->n_selectors; i++)
		if (match->selectors[i].key != SELECTOR_EXCLUDE)
			return true;
	return false;
}

bool match_cpu(const struct match *match, const struct cpu_model *cpu)
{
	for (size_t i = 0; i < match->cpus.count; i++)
		if (cpu_model_matches(cpu, match->cpus.items[i]))
			return true;
	return match->cpus.count == 0;
}

static uint32_t match_named(const struct match *match, const char *path,
                            const struct container_names *names)
{
	const uint32_t selected = PATTERN_MATCHES | PATTERN_AWAITS_NAME;
	uint32_t included = 0;
	uint32_t excluded = 0;

	for (size_t i = 0; i < match->n_selectors; i++) {
		const struct selector *selector = &match->selectors[i];

		if (selector->key == SELECTOR_EXCLUDE)
			excluded |= pattern_match_named(&selector->pattern, path, names);
		else
			included |= pattern_match_named(&selector->pattern, path, names);
	}

	const uint32_t below = included & PATTERN_MAY_MATCH_BELOW;

	if (!(included & selected) || (excluded & PATTERN_MATCHES))
		return below;
	if (!(included & PATTERN_MATCHES) || (excluded & PATTERN_AWAITS_NAME))
		return below | PATTERN_AWAITS_NAME;
	return below | PATTERN_MATCHES;
}

uint32_t match_cgroup(const struct match *match, const char *path)
{
	return match_named(match, path, NULL);
}

static uint32_t excludes_named(const struct match *match, const char *path,
                               const struct container_names *names)
{
	uint32_t excluded = 0;

	for (size_t i = 0; i < match->n_selectors; i++)
		if (match->selectors[i].key == SELECTOR_EXCLUDE)
			excluded |= pattern_match_named(&match->selectors[i].pattern, path, names);
	return excluded & PATTERN_MATCHES ?: excluded & PATTERN_AWAITS_NAME;
}

uint32_t match_excludes(const struct match *match, const char *path)
{
	return excludes_named(match, path, NULL);
}

static bool has_selector(const struct match *match, const struct selector *wanted)
{
	for (size_t i = 0; i < match->n_selectors; i++)
		if (match->selectors[i].key == wanted->key &&
		    text_equal(match->selectors[i].pattern.text, wanted->pattern.text))
			return true;
	return false;
}

bool match_keeps(const struct match *match, const struct match *before)
{
	for (size_t i = 0; i < before->n_selectors; i++)
		if (before->selectors[i].key != SELECTOR_EXCLUDE &&
		    !has_selector(match, &before->selectors[i]))
			return false;
	for (size_t i = 0; i < match->n_selectors; i++)
		if (match->selectors[i].key == SELECTOR_EXCLUDE &&
		    !has_selector(before, &match->selectors[i]))
			return false;
	return true;
}

bool match_covers(const struct match *match, const char *path, const struct container_names *names)
{
	char ancestor[PATH_MAX];

	if (*path != '/' || snprintf(ancestor, sizeof(ancestor), "%s", path) >= PATH_MAX)
		return false;
	while (!(match_named(match, ancestor, names) & PATTERN_MATCHES)) {
		char *slash = strrchr(ancestor, '/');

		if (text_equal(ancestor, "/") || excludes_named(match, ancestor, names))
			return false;
		if (slash == ancestor)
			slash++;
		*slash = '\0';
	}
	return true;
}
