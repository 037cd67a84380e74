#include "lib/config/name-pattern.h"

#include "lib/base/error.h"
#include "lib/config/container-path.h"

#define POD_PREFIX "pod:"
#define CONTAINER_PREFIX "container:"

enum pattern_kind name_pattern_guess_kind(const char *text)
{
	/* A sandbox is shown as pod:NAMESPACE/NAME/ID, and is one container. */
	if (text_after(text, POD_PREFIX))
		return strchr(text, '/') == strrchr(text, '/') ? PATTERN_POD : PATTERN_CONTAINER;
	if (text_after(text, CONTAINER_PREFIX))
		return PATTERN_CONTAINER;
	if (container_path_is_pod_uid(text) || container_path_is_id_prefix(text))
		return PATTERN_ID;
	return PATTERN_UNIT;
}

static int check_form(const struct pattern *pattern, struct pmud_error *error)
{
	const size_t count = pattern->globs.count;
	const bool has_gap = text_list_contains(&pattern->globs, "");

	if (pattern->kind == PATTERN_CONTAINER) {
		if (has_gap || (count != 1 && count != 3))
			return error_set(error, -EINVAL,
			                 "'%.80s': a container is NAME or NAMESPACE/POD/NAME",
			                 pattern->text);
		return 0;
	}

	/* A profile may grant access, so it must not take in other namespaces by oversight. */
	const bool lacks_namespace = pattern->kind == PATTERN_POD_CGROUP && count == 1 &&
	                             !container_path_is_pod_uid(pattern->globs.items[0]);

	if (has_gap || count > 2 || lacks_namespace)
		return error_set(error, -EINVAL,
		                 "'%.80s': a pod is NAMESPACE/NAME, and either may be '*'",
		                 pattern->text);
	return 0;
}

int name_pattern_init(struct pattern *pattern, char *glob, struct pmud_error *error)
{
	if (name_pattern_guess_kind(glob) == pattern->kind && pattern->kind != PATTERN_ID)
		glob = strchr(glob, ':') + 1;
	else if (pattern->kind == PATTERN_POD_CGROUP && text_after(glob, POD_PREFIX))
		glob += strlen(POD_PREFIX);
	while (glob)
		if (text_list_add(&pattern->globs, "%s", strsep(&glob, "/")) < 0)
			return error_oom(error);
	return check_form(pattern, error);
}

/* The pod's own cgroup, its children, and its containers wherever they are. */
static bool is_part_of_pod(const struct container_path *parsed, const char *path, size_t length)
{
	if (length == parsed->pod_length || length == parsed->container_length)
		return true;
	return parsed->pod_length > 0 && !strchr(path + parsed->pod_length + 1, '/');
}

static bool is_id_of(const struct container_path *parsed, const char *text)
{
	return container_path_is_id_prefix(text) && text_after(parsed->container_id, text);
}

/* The last glob is for the name last, and any others are for the names before it. */
static uint32_t match_names(const struct text_list *globs, const struct container_names *names,
                            enum container_name last)
{
	uint32_t result = PATTERN_MATCHES;

	for (size_t i = 0; i < globs->count; i++) {
		const char *name = names->of[last + 1 - globs->count + i];

		if (!name && names->is_pending)
			result = PATTERN_AWAITS_NAME;
		else if (!name || !pattern_glob_matches(globs->items[i], name))
			return 0;
	}
	return result;
}

uint32_t name_pattern_match(const struct pattern *pattern, const char *path,
                            const struct container_names *names)
{
	const enum pattern_kind kind = pattern->kind;
	const size_t length = strlen(path);
	const char *id = pattern->globs.count == 1 ? pattern->globs.items[0] : "";
	struct container_path parsed;

	if (!container_path_parse(&parsed, path))
		return PATTERN_MAY_MATCH_BELOW;

	const bool is_deepest = parsed.container_length > 0 || kind == PATTERN_POD_CGROUP;
	const uint32_t below = is_deepest ? 0 : PATTERN_MAY_MATCH_BELOW;
	const bool as_container = length == parsed.container_length &&
	                          (kind == PATTERN_CONTAINER || kind == PATTERN_ID);
	const bool as_pod =
		kind == PATTERN_POD_CGROUP
			? length == parsed.pod_length
			: kind != PATTERN_CONTAINER && is_part_of_pod(&parsed, path, length);

	if ((as_pod && parsed.pod_length > 0 && text_equal(id, parsed.pod_uid)) ||
	    (as_container && is_id_of(&parsed, id)))
		return below | PATTERN_MATCHES;
	if (kind == PATTERN_ID || !(as_pod || as_container))
		return below;

	if (!names && pattern->lookup)
		names = pattern->lookup->find(pattern->lookup->userdata, path);
	if (!names)
		return below;
	if (as_pod)
		return below | match_names(&pattern->globs, names, NAME_POD);

	const char *last = pattern->globs.items[pattern->globs.count - 1];
	struct container_names own = *names;

	/* In a pod too, a container also goes by its ID. */
	if (is_id_of(&parsed, last))
		own.of[NAME_CONTAINER] = last;
	return below | match_names(&pattern->globs, &own, NAME_CONTAINER);
}
