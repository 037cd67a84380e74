#include "lib/config/container-path.h"

#include "lib/base/text.h"

#include <limits.h>

#define HEX_DIGITS "0123456789abcdef"

enum {
	/* A static pod has a hash in place of a UUID. */
	POD_HASH_LENGTH = 32
};

bool container_path_is_pod_uid(const char *text)
{
	const size_t length = strlen(text);

	if (length == POD_HASH_LENGTH)
		return strspn(text, HEX_DIGITS) == length;
	return length == POD_UID_LENGTH && strspn(text, HEX_DIGITS "-") == length && text[8] == '-';
}

bool container_path_is_id_prefix(const char *text)
{
	const size_t length = strspn(text, HEX_DIGITS);

	return text[length] == '\0' && length >= CONTAINER_SHORT_ID_LENGTH &&
	       length <= CONTAINER_ID_LENGTH;
}

/*
 * Accepts ID, RUNTIME-ID, RUNTIME-ID.scope and SLICE:RUNTIME:ID. conmon's cgroup has the ID too,
 * but conmon only monitors the container and is not part of it.
 */
static bool parse_container_id(const char *name, char *ret)
{
	const size_t length =
		strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);

	if (length < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
		return false;

	const char *id = name + length - CONTAINER_ID_LENGTH;

	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH ||
	    (id > name && id[-1] != '-' && id[-1] != ':'))
		return false;
	memcpy(ret, id, CONTAINER_ID_LENGTH);
	return true;
}

/*
 * Accepts podUID and PARENT-podUID.slice. In the latter the UID has underscores, since a dash in a
 * slice's name means nesting.
 */
static bool parse_pod_uid(const char *name, char *ret)
{
	for (const char *at = name; (at = strstr(at, "pod")); at += strlen("pod")) {
		const char *uid = at + strlen("pod");
		const size_t length = strspn(uid, HEX_DIGITS "-_");

		if ((at > name && at[-1] != '-') || (uid[length] != '\0' && uid[length] != '.') ||
		    (length != POD_UID_LENGTH && length != POD_HASH_LENGTH))
			continue;
		for (size_t i = 0; i < length; i++)
			ret[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
		return true;
	}
	return false;
}

/* With the cgroupfs driver, the cgroup of one of Podman's pods is named by its bare ID. */
static bool is_podman_pod(const char *path, const char *component, size_t length)
{
	static const char parent[] = "/libpod_parent/";
	const size_t parent_length = strlen(parent);

	return length == CONTAINER_ID_LENGTH && (size_t)(component - path) >= parent_length &&
	       memcmp(component - parent_length, parent, parent_length) == 0;
}

bool container_path_parse(struct container_path *ret, const char *path)
{
	const char *kubepods = strstr(path, "kubepods");
	char name[NAME_MAX + 1];

	*ret = (struct container_path){};
	for (const char *end = path; *end == '/' && ret->container_length == 0;) {
		const char *component = end + 1;

		end = strchrnul(component, '/');

		const size_t length = (size_t)(end - component);

		if (length < POD_HASH_LENGTH || length > NAME_MAX)
			continue;
		*(char *)mempcpy(name, component, length) = '\0';
		if (kubepods && kubepods < end && ret->pod_length == 0 &&
		    parse_pod_uid(name, ret->pod_uid))
			ret->pod_length = (size_t)(end - path);
		if (!is_podman_pod(path, component, length) &&
		    parse_container_id(name, ret->container_id))
			ret->container_length = (size_t)(end - path);
	}
	return ret->pod_length > 0 || ret->container_length > 0;
}

void container_path_write_label(struct buffer *out, const char *path,
                                const struct container_names *names)
{
	struct container_path parsed;

	if (!container_names_any(names) || !container_path_parse(&parsed, path)) {
		buffer_puts(out, path);
		return;
	}

	const char *container = names->of[NAME_CONTAINER];

	buffer_puts(out, container ? "container:" : "pod:");
	if (names->of[NAME_POD])
		buffer_printf(out, "%s/%s%s", names->of[NAME_NAMESPACE] ?: "", names->of[NAME_POD],
		              parsed.container_length > 0 ? "/" : "");

	/* A pod's sandbox is a container that has no name. */
	if (container)
		buffer_puts(out, container);
	else
		buffer_printf(out, "%.*s", CONTAINER_SHORT_ID_LENGTH, parsed.container_id);
	buffer_puts(out, path + (parsed.container_length ?: parsed.pod_length));
}
