#include "cli/serve/async-call.h"

#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

enum {
	/* The limit on all replies together. */
	RECEIVED_SIZE_MAX = 256 * 1024 * 1024
};

struct async_call {
	struct async_call_options options;
	struct varlink connection;
	size_t received_size;
	struct event *readable;
	struct event *deadline;
};

DEFINE_CLEANUP(struct async_call *, async_call_free)

/* The daemon answers in order, so a reply belongs to the first method that is still pending. */
static void decode_reply(void *userdata, struct json_reader *reader)
{
	struct async_call *call = userdata;
	const struct async_call_method *method =
		&call->options.methods[call->options.n_methods - call->connection.n_pending];

	call->received_size += (size_t)(reader->end - reader->cursor);
	method->decode(method->target, reader);
}

static int receive_replies(struct async_call *call, struct pmud_error *error)
{
	struct varlink *connection = &call->connection;
	int r = 0;

	while (r == 0 && connection->n_pending > 0 && varlink_reply_is_ready(connection)) {
		r = varlink_receive_with(connection, decode_reply, call, error);
		if (call->received_size > RECEIVED_SIZE_MAX)
			return error_set(error, -EMSGSIZE, "pmud's answer is larger than 256 MiB");
	}
	if (text_equal(connection->error_name, "org.varlink.service.PermissionDenied"))
		return error_set(error, r,
		                 "pmud refuses the exporter itself, which runs with UID %ju "
		                 "and GID %ju; restart it as root, or in the group pmud",
		                 (uintmax_t)geteuid(), (uintmax_t)getegid());
	return r;
}

static void keep_connection(struct async_call *call)
{
	struct varlink *idle = call->options.idle_connection;

	if (!idle)
		return;
	varlink_deinit(idle);
	*idle = call->connection;
	call->connection = VARLINK_EMPTY;
}

static int open_connection(struct async_call *call, struct pmud_error *error)
{
	struct varlink *idle = call->options.idle_connection;

	/* All that can arrive on an idle connection is the news that it has been closed. */
	if (idle && idle->fd >= 0 && varlink_reply_is_ready(idle))
		varlink_deinit(idle);
	if (!idle || idle->fd < 0)
		return varlink_connect_nonblocking(&call->connection, call->options.socket, error);
	call->connection = *idle;
	*idle = VARLINK_EMPTY;
	return 0;
}

static void on_event(evutil_socket_t fd, short what, void *userdata)
{
	struct async_call *call = userdata;
	struct async_call_result result = { .error_name = call->connection.error_name };

	if (what & EV_TIMEOUT)
		result.code = error_set(
			&result.error, -ETIMEDOUT, "pmud has not answered on %s in %g seconds",
			call->connection.path, (double)call->options.timeout_ns / NS_PER_S);
	else
		result.code = receive_replies(call, &result.error);
	if (result.code == 0 && call->connection.n_pending > 0)
		return;
	event_del(call->readable);
	event_del(call->deadline);
	if (result.code == 0)
		keep_connection(call);
	call->options.on_done(call->options.userdata, &result);
}

int async_call_new(const struct async_call_options *options, struct async_call **ret,
                   struct pmud_error *error)
{
	_cleanup_(async_call_freep) struct async_call *call = malloc(sizeof(*call));

	if (!call)
		return error_oom(error);
	*call = (struct async_call){ .options = *options, .connection = VARLINK_EMPTY };

	int r = open_connection(call, error);

	/* An idle socket has room for all the calls, so sending never has to wait. */
	for (size_t i = 0; r == 0 && i < options->n_methods; i++)
		r = varlink_send(&call->connection, options->methods[i].name,
		                 options->methods[i].parameters, true, error);
	if (r < 0)
		return r;
	/* This leaves advice about pmuctl's options out of error messages. */
	call->connection.method = NULL;

	call->readable = loop_add(options->base, call->connection.fd, EV_READ | EV_PERSIST, 0,
	                          on_event, call);
	call->deadline = loop_add(options->base, -1, 0, options->timeout_ns, on_event, call);
	if (!call->readable || !call->deadline)
		return error_oom(error);
	*ret = TAKE(call);
	return 0;
}

void async_call_free(struct async_call *call)
{
	if (!call)
		return;
	loop_remove(call->readable);
	loop_remove(call->deadline);
	varlink_deinit(&call->connection);
	free(call);
}
