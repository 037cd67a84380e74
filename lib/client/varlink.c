#include "lib/client/varlink.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/json-writer.h"
#include "lib/base/socket-options.h"
#include "lib/base/text.h"
#include "lib/client/address.h"

#include <inttypes.h>
#include <poll.h>

/* systemd's socket listens even where pmud cannot start. */
#define SEE_JOURNAL "; see 'journalctl -u pmud'"

enum {
	REPLY_SIZE_MAX = 16 * 1024 * 1024
};

#define WITHDRAWN "your access has changed; run this again for what you may read now"
#define NOT_SAMPLED                                                                             \
	"but for root and the group pmud, samples take a profile with [Memory], [Branches] or " \
	"[Stacks] whose [Access] admits you"

/* A table's last row has no key, and is for all the others. */
struct advice {
	const char *key;
	const char *text;
};

static const struct advice denials[] = {
	/* Anyone may begin one. */
	{ "io.pmud.counters.Watch", WITHDRAWN },
	{ "io.pmud.exports.Export", NOT_SAMPLED },
	{ "io.pmud.reports.Branches", NOT_SAMPLED },
	{ "io.pmud.reports.Memory", NOT_SAMPLED },
	{ "io.pmud.reports.Stacks", NOT_SAMPLED },
	{ "io.pmud.profiles.Install",
	  "stat and --for are for root; the group pmud, and those whom an [Access] admits, may "
	  "read what the profiles already have" },
	{ NULL, "only root may change anything, and only root and the group pmud may see "
	        "everything; others may read, watch, report and export what a profile's "
	        "[Access] opens to them" },
};

static const struct advice remedies[] = {
	{ "connections", "close some of yours; if you have few, other users hold the rest" },
	{ "counters", "name a cgroup or a profile, or do without the figures of each CPU" },
	{ "cpuPercent", "wait a few seconds, and then ask for less or less often" },
	{ "intervalsPerSecond", "use an interval of 100ms or more" },
	{ "liveProfiles", "wait for another 'pmuctl stat' or --for to end" },
	{ "matchMs", "use a path, or a glob with fewer wildcards" },
	{ "queuedBytes", "take the replies that are waiting, or ask for less" },
	{ "readsPerSecond", "read less often, or watch instead" },
	{ "replyBytes", "name fewer cgroups, or ask for fewer rows" },
	{ "reportsPerSecond", "wait a second, and try again" },
	{ "requestBytes", "give shorter arguments" },
	{ "requestDepth", "nest the parameters less deeply" },
	{ "waitingReports", "try again when other reports and exports have ended" },
	{ "watchedCounters", "end another watch, or name a cgroup or a profile" },
	{},
};

static int connect_failed(const char *path, int code, struct pmud_error *error)
{
	/* The unit listens on the default socket alone. */
	const char *advice = text_equal(path, VARLINK_DEFAULT_SOCKET)
	                             ? "start it with 'systemctl start pmud'"
	                             : "check the path, or start pmud with that --socket";

	if (code == -ENOENT || code == -ECONNREFUSED)
		return error_set(error, code, "pmud is not running: nothing listens on %s; %s",
		                 path, advice);
	if (code == -EACCES)
		return error_set(error, code,
		                 "permission denied on %s: run as root, or join the group pmud",
		                 path);
	if (code == -EAGAIN)
		return error_set(error, code, "pmud is not accepting connections on %s", path);
	return error_set(error, code, "cannot connect to %s: %s", path, strerror(-code));
}

const char *varlink_socket_path(const char *path)
{
	if (!path)
		path = secure_getenv("PMUD_SOCKET");
	if (!path || *path == '\0')
		path = VARLINK_DEFAULT_SOCKET;
	/* As other varlink tools write it. */
	if (text_after(path, "unix:"))
		path = text_after(path, "unix:");
	return path;
}

static int connect_with(struct varlink *link, const char *path, int flags, struct pmud_error *error)
{
	const struct timeval patience = clock_timeval(VARLINK_TIMEOUT_MS * NS_PER_MS);
	struct sockaddr_un address;

	path = varlink_socket_path(path);

	const int r = varlink_address(path, &address, error);

	if (r < 0)
		return r;

	*link = (struct varlink){ .fd = -1,
		                  .path = strdup(path),
		                  .timeout_ms = VARLINK_TIMEOUT_MS };
	if (!link->path)
		return error_oom(error);

	link->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	if (link->fd < 0 ||
	    setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(link->fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return connect_failed(path, error_errno(), error);
	return 0;
}

/*
 * Before Linux 6.5, pmud trusts the PID of a process only if that is older, by a tick of the clock,
 * than its last look for new clients. An answered Ping shows that it has looked.
 */
static void come_of_age(const char *path)
{
	_cleanup_close_ int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_json_ json_t *reply = NULL;

	if (probe < 0 || kernel_has_peer_pidfd(probe))
		return;
	usleep((useconds_t)(1000000 / sysconf(_SC_CLK_TCK)));
	if (connect_with(&link, path, 0, NULL) == 0)
		varlink_call(&link, "io.systemd.service.Ping", &reply, NULL);
}

int varlink_connect(struct varlink *link, const char *path, struct pmud_error *error)
{
	if (geteuid() != 0)
		come_of_age(path);
	return connect_with(link, path, 0, error);
}

int varlink_connect_nonblocking(struct varlink *link, const char *path, struct pmud_error *error)
{
	return connect_with(link, path, SOCK_NONBLOCK, error);
}

void varlink_deinit(struct varlink *link)
{
	closep(&link->fd);
	free(TAKE(link->path));
	buffer_deinit(&link->input);
}

int varlink_send(struct varlink *link, const char *method, const char *parameters, bool more,
                 struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer message = {};

	if (link->continues)
		return error_set(error, -EBUSY, "the replies to an earlier call are still coming");

	json_begin_object(&message, NULL);
	json_write_string(&message, "method", method);
	json_write_raw(&message, "parameters", parameters);
	if (more)
		json_write_bool(&message, "more", true);
	json_end_object(&message);
	buffer_putc(&message, '\0');
	if (buffer_status(&message) < 0)
		return error_oom(error);

	for (size_t sent = 0; sent < message.length;) {
		const ssize_t n =
			send(link->fd, message.data + sent, message.length - sent, MSG_NOSIGNAL);

		/* A daemon that turns a client away says why before it hangs up. */
		if (n < 0 && (errno == EPIPE || errno == ECONNRESET))
			break;
		if (n < 0 && errno != EINTR)
			return error_set(error, error_errno(), "cannot write to %s: %m",
			                 link->path);
		sent += (size_t)MAX(n, 0);
	}
	link->continues = true;
	link->method = method;
	link->has_replied = false;
	return 0;
}

static int receive_bytes(struct varlink *link, struct pmud_error *error)
{
	struct pollfd readable = { .fd = link->fd, .events = POLLIN };
	const long ready =
		TEMP_FAILURE_RETRY(poll(&readable, 1, (int)MIN(link->timeout_ms, INT32_MAX)));
	char chunk[16384];

	if (ready == 0)
		return error_set(error, -ETIMEDOUT,
		                 "pmud has not answered on %s for %" PRIu64 " seconds" SEE_JOURNAL,
		                 link->path, link->timeout_ms / 1000);

	const ssize_t n =
		ready < 0 ? -1 : TEMP_FAILURE_RETRY(recv(link->fd, chunk, sizeof(chunk), 0));

	if (n == 0 || (n < 0 && errno == ECONNRESET))
		return error_set(error, -ECONNRESET, "pmud closed the connection on %s" SEE_JOURNAL,
		                 link->path);
	if (n < 0)
		return error_set(error, error_errno(), "cannot read from %s: %m", link->path);
	buffer_append(&link->input, chunk, (size_t)n);
	return buffer_status(&link->input) < 0 ? error_oom(error) : 0;
}

static int receive_message(struct varlink *link, json_t **ret, struct pmud_error *error)
{
	struct buffer *input = &link->input;
	size_t length = strlen(buffer_text(input));
	json_error_t problem;

	while (!input->data || length == input->length) {
		if (length > REPLY_SIZE_MAX)
			return error_set(error, -EMSGSIZE, "a reply on %s is larger than 16 MiB",
			                 link->path);

		const int r = receive_bytes(link, error);

		if (r < 0)
			return r;
		length += strlen(input->data + length);
	}

	*ret = json_loadb(input->data, length, JSON_REJECT_DUPLICATES, &problem);
	input->length -= length + 1;
	memmove(input->data, input->data + length + 1, input->length + 1);
	return *ret ? 0
	            : error_set(error, -EBADMSG, "the reply on %s is not JSON: %s", link->path,
	                        problem.text);
}

static const char *member(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "?";
}

static const char *look_up(const struct advice *table, const char *key)
{
	while (table->key && !(key && text_equal(table->key, key)))
		table++;
	return table->text;
}

static int limit_exceeded(const struct varlink *link, const json_t *parameters,
                          struct pmud_error *error)
{
	const char *limit = member(parameters, "limit");
	/* Whoever sends its own calls has its own remedies. */
	const char *remedy = link->method ? look_up(remedies, limit) : NULL;

	return error_set(error, -E2BIG, "pmud's limit on %s, %lld, is exceeded%s%s", limit,
	                 json_integer_value(json_object_get(parameters, "maximum")),
	                 remedy ? "; " : "", remedy ? remedy : "");
}

static int error_from_reply(const struct varlink *link, const char *name, const json_t *parameters,
                            struct pmud_error *error)
{
	if (text_equal(name, "org.varlink.service.PermissionDenied"))
		return error_set(error, -EACCES, "permission denied: %s",
		                 link->has_replied ? WITHDRAWN : look_up(denials, link->method));
	if (text_equal(name, "org.varlink.service.InvalidParameter"))
		return error_set(error, -EINVAL, "pmud does not accept the given %s",
		                 member(parameters, "parameter"));
	if (text_equal(name, "io.pmud.counters.NoSuchProfile"))
		return error_set(error, -ENOENT, "there is no profile '%s' that you may read%s",
		                 member(parameters, "profile"),
		                 geteuid() == 0 ? "; 'pmuctl status' lists them" : "");
	if (text_equal(name, "io.pmud.counters.LimitExceeded"))
		return limit_exceeded(link, parameters, error);
	if (json_string_length(json_object_get(parameters, "reason")) > 0)
		return error_set(error, -EREMOTEIO, "%s", member(parameters, "reason"));
	return error_set(error, -EREMOTEIO, "pmud answers %s", name);
}

int varlink_receive(struct varlink *link, json_t **ret, struct pmud_error *error)
{
	_cleanup_json_ json_t *reply = NULL;

	if (!link->continues)
		return error_set(error, -EINVAL, "no call is waiting for a reply");

	const int r = receive_message(link, &reply, error);

	if (r < 0)
		return r;

	json_t *parameters = json_object_get(reply, "parameters");

	link->continues = json_is_true(json_object_get(reply, "continues"));
	if (json_is_string(json_object_get(reply, "error")))
		return error_from_reply(link, member(reply, "error"), parameters, error);
	if (!json_is_object(parameters))
		return error_set(error, -EBADMSG, "the reply on %s has no parameters", link->path);
	link->has_replied = true;
	*ret = json_incref(parameters);
	return 0;
}

int varlink_call(struct varlink *link, const char *method, json_t **ret, struct pmud_error *error)
{
	const int r = varlink_send(link, method, "{}", false, error);

	return r < 0 ? r : varlink_receive(link, ret, error);
}
