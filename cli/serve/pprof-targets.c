#include "cli/serve/pprof-targets.h"

#include "cli/common/cgroup-path.h"
#include "cli/serve/async-call.h"
#include "cli/serve/cgroup-names.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"
#include "lib/export/pprof-limits.h"

#define TIMEOUT_NS (10 * NS_PER_S)
#define SCRAPER_DEFAULT "default"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:[]%"

enum {
	/* Of the Host header and the scraper's name, since each target repeats them. */
	NAME_LENGTH_MAX = 255
};

/* A cgroup that is sampled. Each name may be NULL. */
struct target_candidate {
	char *path;
	char *namespace;
	char *pod;
	char *container;
	/* It is a container or a unit other than a slice, or lies in one. */
	bool is_service;
};

struct targets_request {
	struct http_client *client;
	const char *profile_path;
	struct async_call *call;
	struct target_candidate *candidates;
	size_t n_candidates;
};

static void targets_request_free(void *job)
{
	struct targets_request *request = job;

	for (size_t i = 0; i < request->n_candidates; i++) {
		free(request->candidates[i].path);
		free(request->candidates[i].namespace);
		free(request->candidates[i].pod);
		free(request->candidates[i].container);
	}
	free(request->candidates);
	async_call_free(request->call);
	free(request);
}

static void read_copy(struct json_reader *reader, char **ret)
{
	struct json_text text;

	if (!json_read_string(reader, &text))
		return;
	free(*ret);
	*ret = strndup(text.data, text.length);
	if (!*ret)
		json_reader_fail(reader, -ENOMEM);
}

static bool is_service(const char *path)
{
	const size_t suffix_length = strlen(".slice");
	struct cgroup_names names;

	cgroup_names_init(&names, path);
	if (names.container_id.length > 0)
		return true;
	return names.unit.length >= suffix_length &&
	       memcmp(names.unit.data + names.unit.length - suffix_length, ".slice",
	              suffix_length) != 0;
}

static void read_candidate(struct targets_request *request, struct json_reader *reader)
{
	struct target_candidate *candidate =
		ARRAY_APPEND(request->candidates, request->n_candidates);

	if (!candidate) {
		json_reader_fail(reader, -ENOMEM);
		return;
	}
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "cgroup"))
			read_copy(reader, &candidate->path);
		else if (json_at_key(reader, "namespace"))
			read_copy(reader, &candidate->namespace);
		else if (json_at_key(reader, "pod"))
			read_copy(reader, &candidate->pod);
		else if (json_at_key(reader, "container"))
			read_copy(reader, &candidate->container);
		else
			json_skip_member(reader);
	if (candidate->path)
		candidate->is_service = is_service(candidate->path);
	else
		json_reader_fail(reader, -EBADMSG);
}

static void decode_reply(void *request, struct json_reader *reader)
{
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "cgroups"))
			for (json_enter_array(reader); json_next_item(reader);)
				read_candidate(request, reader);
		else
			json_skip_member(reader);
}

/* A slash comes before every other byte, so that a cgroup's descendants follow it directly. */
static int rank_of(char byte)
{
	if (byte == '\0')
		return 0;
	return byte == '/' ? 1 : (uint8_t)byte + 1;
}

static int compare_candidates(const void *left, const void *right)
{
	const char *a = ((const struct target_candidate *)left)->path;
	const char *b = ((const struct target_candidate *)right)->path;

	for (; *a != '\0' && *a == *b; a++)
		b++;
	return rank_of(*a) - rank_of(*b);
}

/* value may be NULL or empty. */
static void write_label(struct buffer *out, const char *name, const char *value)
{
	_cleanup_(buffer_deinit) struct buffer fitted = {};

	if (!value || *value == '\0')
		return;
	pprof_limits_fit_label(&fitted, value);
	json_write_string(out, name, buffer_text(&fitted));
	out->failed |= fitted.failed;
}

/* The parameter is a pattern, in which %XX stands for the byte itself. */
static void write_cgroup_parameter(struct buffer *out, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer pattern = {};

	for (; *path != '\0'; path++)
		if (strchr("*?[", *path))
			buffer_printf(&pattern, "%%%02X", *path);
		else
			buffer_putc(&pattern, *path);
	json_write_string(out, "__param_cgroup", buffer_text(&pattern));
	out->failed |= pattern.failed;
}

/* Pyroscope requires this label. A pod's container is named as Alloy would name it. */
static void write_service_name(struct buffer *out, const struct target_candidate *target,
                               const char *unit)
{
	_cleanup_(buffer_deinit) struct buffer name = {};

	if (target->namespace && (target->container || target->pod))
		buffer_printf(&name, "%s/%s", target->namespace, target->container ?: target->pod);
	else if (target->container)
		buffer_puts(&name, target->container);
	else
		buffer_puts(&name, *unit != '\0' ? unit : target->path);
	write_label(out, "service_name", buffer_text(&name));
	out->failed |= name.failed;
}

static void write_target(struct buffer *out, const struct targets_request *request,
                         const struct target_candidate *target)
{
	_cleanup_(buffer_deinit) struct buffer unit = {};
	_cleanup_(buffer_deinit) struct buffer container_id = {};
	struct cgroup_names names;

	cgroup_names_init(&names, target->path);
	if (names.unit.length > 0)
		buffer_append(&unit, names.unit.data, names.unit.length);
	if (names.container_id.length > 0)
		buffer_append(&container_id, names.container_id.data, names.container_id.length);
	out->failed |= unit.failed || container_id.failed;

	json_begin_object(out, NULL);
	json_begin_array(out, "targets");
	json_write_string(out, NULL, http_header(request->client, "Host"));
	json_end_array(out);
	json_begin_object(out, "labels");
	json_write_string(out, "__metrics_path__", request->profile_path);
	json_write_string(out, "__param_scraper",
	                  http_parameter(request->client, "scraper") ?: SCRAPER_DEFAULT);
	write_cgroup_parameter(out, target->path);
	write_service_name(out, target, buffer_text(&unit));
	write_label(out, "cgroup", target->path);
	write_label(out, "unit", buffer_text(&unit));
	write_label(out, "container_id", buffer_text(&container_id));
	write_label(out, "pod_uid", names.pod_uid);
	write_label(out, "namespace", target->namespace);
	write_label(out, "pod", target->pod);
	write_label(out, "container", target->container);
	json_end_object(out);
	json_end_object(out);
}

/*
 * The targets are the outermost services, and the outermost other cgroups that have none below
 * them. A slice that is sampled only as part of its parent, and has no service, is empty.
 */
static void write_targets(struct buffer *out, const struct targets_request *request)
{
	const struct target_candidate *all = request->candidates;
	size_t end_of_parents = 0;

	json_begin_array(out, NULL);
	for (size_t i = 0; i < request->n_candidates;) {
		bool has_service = false;
		size_t end = i + 1;

		for (; end < request->n_candidates &&
		       cgroup_path_is_within(all[end].path, all[i].path);
		     end++)
			has_service |= all[end].is_service;
		if (has_service && !all[i].is_service) {
			end_of_parents = MAX(end_of_parents, end);
			i++;
			continue;
		}
		if (i >= end_of_parents || !text_ends_with(all[i].path, ".slice"))
			write_target(out, request, &all[i]);
		i = end;
	}
	json_end_array(out);
}

static void on_done(void *userdata, const struct async_call_result *result)
{
	struct targets_request *request = userdata;
	_cleanup_(evbuffer_freep) struct evbuffer *body = evbuffer_new();
	_cleanup_(buffer_deinit) struct buffer out = {};

	/* After an error a scraper keeps its targets. After an empty list it would drop them. */
	if (result->code < 0) {
		http_fail(request->client, HTTP_SERVUNAVAIL, "%s", result->error.message);
		return;
	}
	if (request->n_candidates > 0)
		qsort(request->candidates, request->n_candidates, sizeof(struct target_candidate),
		      compare_candidates);
	write_targets(&out, request);
	if (!body || out.failed || evbuffer_add(body, out.data, out.length) < 0)
		http_fail(request->client, HTTP_SERVUNAVAIL, "out of memory");
	else
		http_reply(request->client, "application/json", body);
}

static int check_request(const struct http_client *client, struct pmud_error *error)
{
	static const char *const known[] = { "scraper", NULL };
	const char *unknown = http_unknown_parameter(client, known);
	const char *scraper = http_parameter(client, "scraper") ?: SCRAPER_DEFAULT;
	const char *host = http_header(client, "Host") ?: "";

	if (unknown)
		return error_set(error, -EINVAL, "'%.80s' is no parameter; there is only scraper",
		                 unknown);
	if (*scraper == '\0' || strlen(scraper) > NAME_LENGTH_MAX)
		return error_set(error, -EINVAL, "scraper: a name has 1 to %d bytes",
		                 NAME_LENGTH_MAX);
	if (*host == '\0' || strlen(host) > NAME_LENGTH_MAX ||
	    host[strspn(host, HOST_CHARACTERS)] != '\0')
		return error_set(error, -EINVAL,
		                 "the Host header is the targets' address, and '%.80s' is none",
		                 host);
	return 0;
}

void pprof_targets_serve(struct http_client *client, const struct exporter *exporter,
                         const char *profile_path)
{
	struct pmud_error error;

	if (check_request(client, &error) < 0) {
		http_fail(client, HTTP_BADREQUEST, "%s", error.message);
		return;
	}

	struct targets_request *request = malloc(sizeof(*request));

	if (!request) {
		http_fail(client, HTTP_SERVUNAVAIL, "out of memory");
		return;
	}
	*request = (struct targets_request){ .client = client, .profile_path = profile_path };
	http_defer(client, request, targets_request_free);

	const struct async_call_options options = {
		.base = exporter->base,
		.socket = exporter->invocation->socket,
		.timeout_ns = TIMEOUT_NS,
		.methods = { { "io.pmud.exports.ListCGroups", "{}", decode_reply, request } },
		.n_methods = 1,
		.on_done = on_done,
		.userdata = request,
	};

	if (async_call_new(&options, &request->call, &error) < 0)
		http_fail(client, HTTP_SERVUNAVAIL, "%s", error.message);
}
