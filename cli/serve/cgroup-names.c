#include "cli/serve/cgroup-names.h"

#include "lib/base/array.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
	CONTAINER_ID_LENGTH = 64,
	/* A static pod has a hash in place of a UUID. */
	POD_HASH_LENGTH = 32
};

/* The kinds of unit, other than slices, that have a cgroup. */
static const char *const unit_suffixes[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

static bool ends_with(struct json_text name, const char *suffix)
{
	const size_t length = strlen(suffix);

	return name.length >= length &&
	       memcmp(name.data + name.length - length, suffix, length) == 0;
}

static struct json_text strip_suffix(struct json_text name, const char *suffix)
{
	if (ends_with(name, suffix))
		name.length -= strlen(suffix);
	return name;
}

static bool is_unit(struct json_text name)
{
	for (size_t i = 0; i < ARRAY_SIZE(unit_suffixes); i++)
		if (ends_with(name, unit_suffixes[i]))
			return true;
	return false;
}

/*
 * Accepts ID, RUNTIME-ID.scope and SLICE:RUNTIME:ID. conmon's scope has the ID too, but conmon only
 * monitors the container and is not part of it.
 */
static struct json_text parse_container_id(struct json_text name)
{
	name = strip_suffix(name, ".scope");
	if (name.length < CONTAINER_ID_LENGTH)
		return (struct json_text){};

	const struct json_text before = { name.data, name.length - CONTAINER_ID_LENGTH };
	const char *id = name.data + before.length;

	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || ends_with(before, "conmon-") ||
	    (before.length > 0 && id[-1] != '-' && id[-1] != ':'))
		return (struct json_text){};
	return (struct json_text){ id, CONTAINER_ID_LENGTH };
}

/*
 * Accepts podUID and PARENT-podUID.slice. In the latter the UID has underscores, since a dash in a
 * slice's name means nesting.
 */
static void parse_pod_uid(struct json_text name, char *uid)
{
	const char *end = name.data + name.length;

	for (const char *at = name.data; (at = memmem(at, (size_t)(end - at), "pod", 3)); at += 3) {
		const size_t length = strspn(at + 3, HEX_DIGITS "-_");
		const char *after = at + 3 + length;

		if ((at > name.data && at[-1] != '-') || (after < end && *after != '.') ||
		    (length != POD_UID_LENGTH_MAX && length != POD_HASH_LENGTH))
			continue;
		for (size_t i = 0; i < length; i++)
			uid[i] = (char)(at[3 + i] == '_' ? '-' : at[3 + i]);
		return;
	}
}

void cgroup_names_init(struct cgroup_names *names, const char *path)
{
	const char *kubepods = strstr(path, "kubepods");
	bool in_slices = true;

	*names = (struct cgroup_names){};
	for (const char *at = path; *at == '/';) {
		const struct json_text name = { at + 1, (size_t)(strchrnul(at + 1, '/') - at - 1) };

		at = name.data + name.length;
		if (in_slices) {
			/*
			 * systemd prefixes an underscore to a name that could clash with a kernel
			 * file.
			 */
			const size_t escape = name.data[0] == '_';

			in_slices = ends_with(name, ".slice");
			names->unit =
				(struct json_text){ name.data + escape, name.length - escape };
			if (!in_slices && !is_unit(name))
				names->unit.length = 0;
		}
		/* A container chooses the names below it, so they are not trusted. */
		if (names->container_id.length > 0)
			continue;
		if (kubepods && kubepods < at && names->pod_uid[0] == '\0')
			parse_pod_uid(name, names->pod_uid);
		names->container_id = parse_container_id(name);
	}
}
