#include "lib/config/match.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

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
		if (x->pattern.kind == PATTERN_PATH && text_list_contains(&x->pattern.globs, "**"))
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
	static const char *const names[] = {
		[SELECTOR_CGROUP] = "CGroup",
		[SELECTOR_UNIT] = "Unit",
		[SELECTOR_EXCLUDE] = "Exclude",
	};

	return names[key];
}

/* Each of these is a legal name for a cgroup, and far more often a mistake. */
static const char *doubt_about_path(const char *path)
{
	if (strstr(path, " #") || strstr(path, " ;") || strstr(path, "\t#"))
		return "this is all one path: a comment needs a line of its own";
	if (strstr(path, " /") || strstr(path, ",/") || strstr(path, "\"/") || strstr(path, "'/"))
		return "this is all one path: repeat the key for each path";
	return NULL;
}

static int check_word(const char *word, struct pmud_error *error)
{
	if (*word == '#' || *word == ';')
		return error_set(error, -EINVAL, "a comment needs a line of its own");
	return 0;
}

static int add_selector(struct match *match, struct selector selector, enum pattern_kind kind,
                        const char *text, struct diagnostics *diagnostics, struct pmud_error *error)
{
	struct pmud_error doubt;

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
	if (pattern_find_mistake(&slot->pattern, &doubt))
		diagnostics_add(diagnostics, SEVERITY_WARNING, selector.line, "%s", doubt.message);
	return 0;
}

static int add_units(struct match *match, struct selector selector, char *names,
                     struct diagnostics *diagnostics, struct pmud_error *error)
{
	char *state = NULL;
	int r = 0;

	for (char *name = strtok_r(names, INI_LIST_SEPARATORS, &state); name && r >= 0;
	     name = strtok_r(NULL, INI_LIST_SEPARATORS, &state)) {
		r = check_word(name, error);
		if (r >= 0)
			r = add_selector(match, selector, PATTERN_UNIT, name, diagnostics, error);
	}
	return r;
}

static int add_path(struct match *match, struct selector selector, char *text,
                    struct diagnostics *diagnostics, struct pmud_error *error)
{
	const char *path = text_unquote(text_trim(text));
	const char *doubt = doubt_about_path(path);

	if (doubt)
		diagnostics_add(diagnostics, SEVERITY_WARNING, selector.line, "%s", doubt);
	return *path == '\0'
	               ? 0
	               : add_selector(match, selector, PATTERN_PATH, path, diagnostics, error);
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

		if (key == SELECTOR_UNIT || (key == SELECTOR_EXCLUDE &&
		                             pattern_guess_kind(text_trim(text)) == PATTERN_UNIT))
			r = add_units(match, selector, text, diagnostics, &error);
		else
			r = add_path(match, selector, text, diagnostics, &error);
		selector.line += r >= 0;
	}
	if (r < 0)
		diagnostics_add(diagnostics, SEVERITY_FATAL, selector.line, "%s", error.message);
}

static int add_cpu(struct match *match, const char *name, struct pmud_error *error)
{
	struct cpu_model model;
	int r = check_word(name, error);

	if (r >= 0 && !strpbrk(name, "*?["))
		r = cpu_model_parse(name, &model, error);
	if (r >= 0 && text_list_add(&match->cpus, "%s", name) < 0)
		r = error_oom(error);
	return r;
}

void match_add_cpus(struct match *match, const struct ini_entry *entry,
                    struct diagnostics *diagnostics)
{
	_cleanup_free_ char *copy = strdup(entry->value);
	struct pmud_error error;
	char *state = NULL;
	size_t offset = 0;
	int r = copy ? 0 : error_oom(&error);

	for (char *word = copy ? strtok_r(copy, INI_LIST_SEPARATORS, &state) : NULL; word && r >= 0;
	     word = strtok_r(NULL, INI_LIST_SEPARATORS, &state)) {
		offset = (size_t)(word - copy);
		r = add_cpu(match, word, &error);
	}
	if (r < 0)
		diagnostics_add(diagnostics, SEVERITY_FATAL, ini_entry_line(entry, offset), "%s",
		                error.message);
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

uint32_t match_cgroup(const struct match *match, const char *path)
{
	uint32_t included = 0;
	uint32_t excluded = 0;

	for (size_t i = 0; i < match->n_selectors; i++) {
		const struct selector *selector = &match->selectors[i];

		if (selector->key == SELECTOR_EXCLUDE)
			excluded |= pattern_match(&selector->pattern, path) & PATTERN_MATCHES;
		else
			included |= pattern_match(&selector->pattern, path);
	}
	return included & ~excluded;
}

bool match_excludes(const struct match *match, const char *path)
{
	for (size_t i = 0; i < match->n_selectors; i++)
		if (match->selectors[i].key == SELECTOR_EXCLUDE &&
		    (pattern_match(&match->selectors[i].pattern, path) & PATTERN_MATCHES))
			return true;
	return false;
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
