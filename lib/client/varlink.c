#include "lib/client/varlink.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/json-writer.h"
#include "lib/base/socket-options.h"
#include "lib/base/text.h"
#include "lib/client/address.h"
#include "lib/client/error-reply.h"

#include <inttypes.h>
#include <poll.h>

/* systemd's socket unit accepts connections even if pmud fails to start. */
#define SEE_JOURNAL "; see 'journalctl -u pmud'"

enum {
	RECEIVE_SIZE = 96 * 1024,
	REPLY_SIZE_MAX = 16 * 1024 * 1024
};

static int connect_failed(const char *path, int code, struct pmud_error *error)
{
	/* Starting the unit helps only with the default socket. */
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
	/* Other varlink tools write addresses with this prefix. */
	if (text_after(path, "unix:"))
		path = text_after(path, "unix:");
	return path;
}

static int connect_with(struct varlink *connection, const char *path, int flags,
                        struct pmud_error *error)
{
	const struct timeval timeout = clock_timeval(VARLINK_TIMEOUT_MS * NS_PER_MS);
	struct sockaddr_un address;

	path = varlink_socket_path(path);

	const int r = varlink_address(path, &address, error);

	if (r < 0)
		return r;

	*connection = (struct varlink){ .fd = -1,
		                        .path = strdup(path),
		                        .timeout_ms = VARLINK_TIMEOUT_MS };
	if (!connection->path)
		return error_oom(error);

	connection->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	if (connection->fd < 0 ||
	    setsockopt(connection->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(connection->fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return connect_failed(path, error_errno(), error);
	return 0;
}

/*
 * Before Linux 6.5 there is no SO_PEERPIDFD, and a client's PID might have been reused. pmud then
 * trusts the PID only if the process started at least a clock tick before pmud last checked for new
 * connections. So wait for a tick, and then for the reply to a Ping, which proves that pmud has
 * checked since then.
 */
static void make_pid_trusted(const char *path)
{
	_cleanup_close_ int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_json_ json_t *reply = NULL;

	if (probe < 0 || kernel_has_peer_pidfd(probe))
		return;
	usleep((useconds_t)(1000000 / sysconf(_SC_CLK_TCK)));
	if (connect_with(&connection, path, 0, NULL) == 0)
		varlink_call(&connection, "io.systemd.service.Ping", &reply, NULL);
}

int varlink_connect(struct varlink *connection, const char *path, struct pmud_error *error)
{
	if (geteuid() != 0)
		make_pid_trusted(path);
	return connect_with(connection, path, 0, error);
}

int varlink_connect_nonblocking(struct varlink *connection, const char *path,
                                struct pmud_error *error)
{
	return connect_with(connection, path, SOCK_NONBLOCK, error);
}

void varlink_deinit(struct varlink *connection)
{
	closep(&connection->fd);
	free(connection->path);
	buffer_deinit(&connection->input);
	*connection = VARLINK_EMPTY;
}

int varlink_send(struct varlink *connection, const char *method, const char *parameters, bool more,
                 struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer message = {};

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
		const ssize_t n = send(connection->fd, message.data + sent, message.length - sent,
		                       MSG_NOSIGNAL);

		/* A daemon that refuses a client sends the reason before it closes, so read on. */
		if (n < 0 && (errno == EPIPE || errno == ECONNRESET))
			break;
		if (n < 0 && errno != EINTR)
			return error_set(error, error_errno(), "cannot write to %s: %m",
			                 connection->path);
		sent += (size_t)MAX(n, 0);
	}
	connection->n_pending++;
	connection->method = method;
	connection->has_replied = false;
	return 0;
}

int varlink_start_call(struct varlink *connection, const char *path, const char *method,
                       const struct buffer *parameters, bool more, struct pmud_error *error)
{
	int r = parameters->failed ? error_oom(error) : varlink_connect(connection, path, error);

	if (r == 0)
		r = varlink_send(connection, method, buffer_text(parameters), more, error);
	if (r < 0)
		varlink_deinit(connection);
	return r;
}

/* Whether the input holds a whole reply. If so, input.data[scanned] is its NUL. */
static bool has_whole_reply(struct varlink *connection)
{
	connection->scanned += strlen(buffer_text(&connection->input) + connection->scanned);
	return connection->scanned < connection->input.length;
}

/* One recv() that does not wait. Fails with -EAGAIN if nothing has arrived. */
static int fill_input(struct varlink *connection, struct pmud_error *error)
{
	struct buffer *input = &connection->input;
	const size_t unread = input->length - connection->start;

	if (unread > REPLY_SIZE_MAX)
		return error_set(error, -EMSGSIZE, "a reply on %s is larger than 16 MiB",
		                 connection->path);
	if (connection->start > 0) {
		memmove(input->data, input->data + connection->start, unread);
		buffer_commit(input, input->data + unread);
		connection->scanned -= connection->start;
		connection->start = 0;
	}

	char *room = buffer_room(input, RECEIVE_SIZE);

	if (!room)
		return error_oom(error);

	const ssize_t n =
		TEMP_FAILURE_RETRY(recv(connection->fd, room, RECEIVE_SIZE, MSG_DONTWAIT));

	buffer_commit(input, room + MAX(n, 0));
	if (n > 0)
		return 0;
	if (n == 0 || errno == ECONNRESET)
		return error_set(error, -ECONNRESET, "pmud closed the connection on %s" SEE_JOURNAL,
		                 connection->path);
	return errno == EAGAIN ? -EAGAIN
	                       : error_set(error, error_errno(), "cannot read from %s: %m",
	                                   connection->path);
}

bool varlink_reply_is_ready(struct varlink *connection)
{
	int r = 0;

	while (r == 0 && !has_whole_reply(connection))
		r = fill_input(connection, NULL);
	return r != -EAGAIN;
}

static int wait_for_reply(struct varlink *connection, struct pmud_error *error)
{
	struct pollfd readable = { .fd = connection->fd, .events = POLLIN };
	const int timeout_ms = (int)MIN(connection->timeout_ms, INT32_MAX);

	while (!has_whole_reply(connection)) {
		const int r = fill_input(connection, error);

		if (r < 0 && r != -EAGAIN)
			return r;
		if (r == -EAGAIN && TEMP_FAILURE_RETRY(poll(&readable, 1, timeout_ms)) <= 0)
			return error_set(error, -ETIMEDOUT,
			                 "pmud has not answered on %s for %" PRIu64
			                 " seconds" SEE_JOURNAL,
			                 connection->path, connection->timeout_ms / 1000);
	}
	return 0;
}

/* Returns the text of the reply's parameters, which is empty if it has none. */
static struct json_text read_reply(struct varlink *connection, struct json_reader *reader,
                                   varlink_decode_fn decode, void *userdata)
{
	struct json_text parameters = {};
	struct json_text name;
	bool continues = false;

	connection->error_name[0] = '\0';
	for (json_enter_object(reader); json_next_member(reader);) {
		if (json_at_key(reader, "parameters")) {
			parameters.data = reader->cursor;
			if (connection->error_name[0] == '\0')
				decode(userdata, reader);
			else
				json_skip_value(reader);
			parameters.length = (size_t)(reader->cursor - parameters.data);
		} else if (json_at_key(reader, "continues")) {
			continues = json_read_bool(reader);
		} else if (!json_at_key(reader, "error")) {
			json_skip_member(reader);
		} else if (json_read_string(reader, &name)) {
			snprintf(connection->error_name, sizeof(connection->error_name), "%.*s",
			         (int)name.length, name.data);
		}
	}
	if (!continues && connection->n_pending > 0)
		connection->n_pending--;
	return parameters;
}

int varlink_receive_with(struct varlink *connection, varlink_decode_fn decode, void *userdata,
                         struct pmud_error *error)
{
	_cleanup_(json_reader_deinit) struct json_reader reader = {};
	int r = wait_for_reply(connection, error);

	if (r < 0)
		return r;
	json_reader_init(&reader, connection->input.data + connection->start,
	                 connection->scanned - connection->start);
	connection->scanned++;
	connection->start = connection->scanned;

	const struct json_text parameters = read_reply(connection, &reader, decode, userdata);

	if (connection->error_name[0] != '\0') {
		_cleanup_json_ json_t *json =
			json_loadb(parameters.data, parameters.length, 0, NULL);

		return error_reply_explain(connection, json, error);
	}
	r = json_reader_finish(&reader);
	if (r == -ENOMEM)
		return error_oom(error);
	if (r < 0 || parameters.length == 0 || *parameters.data != '{')
		return error_set(error, r < 0 ? r : -EBADMSG,
		                 "the reply on %s is not what pmud would send", connection->path);
	connection->has_replied = true;
	return 0;
}

void varlink_decode_tree(void *userdata, struct json_reader *reader)
{
	const char *start = reader->cursor;
	json_t **tree = userdata;

	json_skip_value(reader);
	json_decref(*tree);
	*tree = json_loadb(start, (size_t)(reader->cursor - start), JSON_REJECT_DUPLICATES, NULL);
	if (!*tree)
		json_reader_fail(reader, -EBADMSG);
}

int varlink_receive(struct varlink *connection, json_t **ret, struct pmud_error *error)
{
	_cleanup_json_ json_t *parameters = NULL;
	const int r = varlink_receive_with(connection, varlink_decode_tree, &parameters, error);

	if (r == 0)
		*ret = TAKE(parameters);
	return r;
}

int varlink_call(struct varlink *connection, const char *method, json_t **ret,
                 struct pmud_error *error)
{
	const int r = varlink_send(connection, method, "{}", false, error);

	return r < 0 ? r : varlink_receive(connection, ret, error);
}
