/* What a client sends, through the daemon's framing and dispatch, to methods that echo it. */
#include "checks.h"
#include "daemon/varlink/call.h"
#include "lib/base/json-writer.h"
#include "lib/config/pattern.h"
#include "scratch.h"

#include <sys/socket.h>

static struct event_base *base;

/* These stand in for the rest of the daemon: the caller is a tenant without limits. */

static bool renew_access(struct access *access)
{
	return true;
}

struct quota_limit quota_spend(struct quota_account *account, enum quota_rate rate)
{
	return (struct quota_limit){};
}

void peer_deinit(struct peer *peer)
{
}

static int echo(const struct call *call, void *userdata)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *cgroup = call_string(call, "cgroup");

	CHECK(cgroup);
	if (pattern_init(&pattern, pattern_guess_kind(cgroup), cgroup, NULL) < 0)
		return call_invalid_parameter(call, "cgroup");
	json_begin_object(&out, NULL);
	json_write_string(&out, "cgroup", cgroup);
	json_write_bool(&out, "matches", pattern_match(&pattern, "/a/b.slice/A\xff.service"));
	json_write_bool(&out, "perCpu", call_bool(call, "perCpu"));
	json_write_bool(&out, "recent", call_int(call, "sinceMs", 0) > 0);
	json_end_object(&out);
	return call_reply(call, &out, false);
}

static int ping(const struct call *call, void *userdata)
{
	return call_reply(call, NULL, false);
}

static int on_message(void *userdata, struct connection *connection, const char *text,
                      size_t length)
{
	static const struct parameter parameters[] = {
		{ "cgroup", PARAMETER_STRING, true },
		{ "perCpu", PARAMETER_BOOL, false },
		{ "sinceMs", PARAMETER_INT, false },
		{},
	};
	static const struct method methods[] = {
		{ "Once", echo, ACCESS_TENANT, parameters, false },
		{ "Stream", echo, ACCESS_TENANT, parameters, true },
		{ "Bare", ping, ACCESS_TENANT, NULL, false },
		{ "Denied", NULL, ACCESS_CONTROL, NULL, false },
		{},
	};
	static const struct interface interfaces[] = { { "a.b", methods, NULL }, {} };

	CHECK(strlen(text) == length);
	return call_dispatch(connection, text, length, interfaces);
}

static void on_oversized(void *userdata, struct connection *connection)
{
}

static size_t on_room(void *userdata, const struct connection *connection)
{
	return CONNECTION_QUEUE_MAX;
}

static void on_backed_up(void *userdata, struct connection *connection)
{
}

static void on_finished(void *userdata, struct connection *connection)
{
	connection_free(connection);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	base = event_base_new();
	CHECK(base);
	return 0;
}

/* Runs the event loop and reads the replies, until the daemon's side closes. */
static void collect_replies(int fd, struct buffer *replies)
{
	char chunk[4096];

	for (;;) {
		CHECK(event_base_loop(base, EVLOOP_NONBLOCK) >= 0);

		const ssize_t n = read(fd, chunk, sizeof(chunk));

		if (n > 0)
			buffer_append(replies, chunk, (size_t)n);
		else if (n == 0 || errno != EAGAIN)
			return;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct access_ops access_ops = { .renew = renew_access };
	static const struct connection_owner owner = { .message = on_message,
		                                       .oversized = on_oversized,
		                                       .room = on_room,
		                                       .backed_up = on_backed_up,
		                                       .finished = on_finished,
		                                       .access_ops = &access_ops,
		                                       .limit_error = "a.b.LimitExceeded" };
	_cleanup_(buffer_deinit) struct buffer replies = {};
	struct connection *connection = NULL;
	int fds[2];

	scratch_socketpair(fds);
	scratch_send(fds[0], data, size);
	CHECK(connection_new(base, fds[1], &owner, &connection) == 0);
	connection->peer.level = ACCESS_TENANT;
	collect_replies(fds[0], &replies);
	close(fds[0]);

	CHECK(replies.length == 0 || replies.data[replies.length - 1] == '\0');
	for (size_t at = 0; at < replies.length; at += strlen(replies.data + at) + 1)
		check_json(replies.data + at, strlen(replies.data + at));
	return 0;
}
