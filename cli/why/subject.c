#include "cli/why/subject.h"

#include "cli/common/cgroup-label.h"
#include "cli/common/member.h"
#include "cli/common/output.h"
#include "lib/base/cleanup.h"
#include "lib/config/container-path.h"
#include "lib/config/pattern.h"

#include <ctype.h>

void subject_init(struct subject *subject, const char *cgroup)
{
	const enum pattern_kind kind = pattern_guess_kind(cgroup);

	subject->is_pod =
		kind == PATTERN_POD || (kind == PATTERN_ID && container_path_is_pod_uid(cgroup));
	subject->is_container = kind == PATTERN_CONTAINER;
	subject->names = json_object();
}

void subject_deinit(struct subject *subject)
{
	free(subject->path);
	free(subject->argument);
	json_decref(subject->names);
}

int subject_add_names(struct subject *subject, const char *path,
                      const struct container_names *names)
{
	if (!container_names_any(names))
		return 0;

	json_t *object =
		json_pack("{s:s*, s:s*, s:s*}", "namespace", names->of[NAME_NAMESPACE], "pod",
	                  names->of[NAME_POD], "container", names->of[NAME_CONTAINER]);

	return json_object_set_new(subject->names, path, object) < 0 ? -ENOMEM : 0;
}

struct container_names subject_names_of(const struct subject *subject, const char *path)
{
	return cgroup_label_names_of(path ? json_object_get(subject->names, path) : NULL);
}

void subject_write_label(const struct subject *subject, const char *path, struct buffer *out)
{
	const struct container_names names = subject_names_of(subject, path);

	container_path_write_label(out, path, &names);
}

static void write_for_shell(struct buffer *out, const char *text)
{
	for (const uint8_t *at = (const uint8_t *)text; *at != '\0'; at++) {
		if ((*at < 0x80 && isalnum(*at)) || strchr("/._-@:+=%", *at))
			buffer_putc(out, (char)*at);
		else
			buffer_printf(out, "%%%02X", *at);
	}
}

void subject_write_argument(const struct subject *subject, const char *path, struct buffer *out)
{
	const struct container_names names = subject_names_of(subject, path);
	_cleanup_(buffer_deinit) struct buffer label = {};
	struct container_path parsed;

	container_path_parse(&parsed, path);

	const size_t named_length =
		names.of[NAME_CONTAINER] ? parsed.container_length : parsed.pod_length;

	container_path_write_label(&label, path, strlen(path) == named_length ? &names : NULL);
	write_for_shell(out, buffer_text(&label));
	out->failed |= label.failed;
}

/* Remembers the names in a reading, and those of the neighbours in its waits. */
static int add_names_in(struct subject *subject, const json_t *reading)
{
	struct container_names names = cgroup_label_names_of(reading);
	int r = subject_add_names(subject, member_string(reading, "cgroup"), &names);

	MEMBER_FOREACH(wait, reading, "waits") {
		names = cgroup_label_names_of(wait);
		if (r >= 0)
			r = subject_add_names(subject, member_string(wait, "cgroup"), &names);
	}
	return r;
}

static bool has_waits(const json_t *reading)
{
	MEMBER_FOREACH(counter, reading, "counters")
		if (member_is(counter, "event", "run-delay"))
			return true;
	return false;
}

static bool is_of_whole_pod(const json_t *reading)
{
	const char *path = member_string(reading, "cgroup");
	struct container_path parsed;

	container_path_parse(&parsed, path);
	return parsed.container_length == 0 && parsed.pod_length == strlen(path);
}

/* A pod's own totals include its containers', so only one of the two may be kept. */
static void drop_overlap(json_t *readings)
{
	bool has_parts = false;
	bool takes_whole = false;

	for (size_t i = 0; i < json_array_size(readings); i++) {
		const json_t *reading = json_array_get(readings, i);

		has_parts |= !is_of_whole_pod(reading);
		takes_whole |= is_of_whole_pod(reading) && has_waits(reading);
	}
	for (size_t i = json_array_size(readings); has_parts && i-- > 0;)
		if (is_of_whole_pod(json_array_get(readings, i)) != takes_whole)
			json_array_remove(readings, i);
}

/* The path of the reading's pod if the subject is one, and else its own. NULL without memory. */
static char *subject_path_of(struct subject *subject, const json_t *reading)
{
	const char *path = member_string(reading, "cgroup");
	struct container_names names = cgroup_label_names_of(reading);
	struct container_path parsed;

	if (!subject->is_pod || !container_path_parse(&parsed, path) || parsed.pod_length == 0)
		return strdup(path);

	_cleanup_free_ char *pod = strndup(path, parsed.pod_length);

	if (parsed.pod_length != parsed.container_length)
		names.of[NAME_CONTAINER] = NULL;
	return pod && subject_add_names(subject, pod, &names) == 0 ? TAKE(pod) : NULL;
}

/* Whether the cgroup with that path is the subject too, or was. */
static bool is_same(const struct subject *subject, const char *path)
{
	const struct container_names own = subject_names_of(subject, subject->path);
	const struct container_names other = subject_names_of(subject, path);
	const size_t n_compared = subject->is_pod ? NAME_POD + 1 : NAME_CONTAINER + 1;

	if (text_equal(subject->path, path))
		return true;
	if (!(subject->is_pod || subject->is_container) || !own.of[n_compared - 1])
		return false;
	for (size_t i = 0; i < n_compared; i++)
		if (!text_equal(own.of[i] ?: "", other.of[i] ?: ""))
			return false;
	return true;
}

static int refuse_several(const struct subject *subject, const char *path, const char *cgroup)
{
	_cleanup_(buffer_deinit) struct buffer both = {};

	subject_write_label(subject, subject->path, &both);
	buffer_puts(&both, " and ");
	subject_write_label(subject, path, &both);
	return output_failure("'%s' matches several cgroups, such as %s; name one", cgroup,
	                      buffer_text(&both));
}

static int set_path(struct subject *subject, const char *path, const char *cgroup)
{
	const struct container_names names = subject_names_of(subject, path);
	_cleanup_(buffer_deinit) struct buffer argument = {};

	/* By its name, the past takes in the containers that came before it. */
	if (subject->is_pod && !names.of[NAME_POD])
		write_for_shell(&argument, cgroup);
	else if (subject->is_pod || subject->is_container)
		subject_write_argument(subject, path, &argument);
	else
		write_for_shell(&argument, path);
	subject->argument = buffer_take(&argument);
	subject->path = strdup(path);
	return subject->argument && subject->path ? 0 : -ENOMEM;
}

int subject_take_readings(struct subject *subject, json_t *reply, const char *cgroup)
{
	if (subject->is_pod)
		drop_overlap(json_object_get(reply, "readings"));

	MEMBER_FOREACH(reading, reply, "readings") {
		if (!json_object_get(reading, "cgroup"))
			continue;

		_cleanup_free_ char *path = add_names_in(subject, reading) < 0
		                                    ? NULL
		                                    : subject_path_of(subject, reading);

		if (!path || (!subject->path && set_path(subject, path, cgroup) < 0))
			return output_failure("out of memory");
		if (!is_same(subject, path))
			return refuse_several(subject, path, cgroup);
		if (json_object_set_new(reading, "cgroup", json_string(subject->path)) < 0)
			return output_failure("out of memory");
	}
	return EXIT_SUCCESS;
}
