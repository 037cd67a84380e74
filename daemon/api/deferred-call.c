#include "daemon/api/deferred-call.h"

struct deferred_call {
	struct call call;
	struct daemon *daemon;
	struct query query;
	struct refresh_request refresh_request;
	int (*handler)(const struct call *call, void *userdata);
};

static void deferred_call_free(void *stream)
{
	struct deferred_call *deferred = stream;

	refresh_request_cancel(&deferred->refresh_request);
	query_deinit(&deferred->query);
	json_decref((json_t *)deferred->call.parameters);
	free(deferred);
}

static void on_done(void *userdata)
{
	const struct deferred_call *deferred = userdata;
	struct connection *connection = deferred->call.connection;
	_cleanup_(stopwatch_stop) struct stopwatch stopwatch = stopwatch_start(connection->account);

	if (!call_review_stream(connection))
		return;
	if (deferred->handler(&deferred->call, deferred->daemon) < 0)
		connection_close(connection);
	else
		connection_end_stream(connection);
}

int deferred_call_start(const struct call *call, struct daemon *daemon, struct query *query,
                        int (*handler)(const struct call *call, void *userdata))
{
	struct deferred_call *deferred = call->oneway ? NULL : malloc(sizeof(*deferred));

	if (!deferred)
		return call->oneway ? 0 : -ENOMEM;
	*deferred = (struct deferred_call){
		.call = *call,
		.daemon = daemon,
		.query = query ? *query : (struct query){ .access = &call->connection->access },
		.refresh_request = { .done = on_done, .userdata = deferred },
		.handler = handler,
	};
	if (!query_await(&deferred->query, daemon->counting, &deferred->refresh_request)) {
		free(deferred);
		return 0;
	}

	if (query)
		*query = (struct query){};
	json_incref((json_t *)call->parameters);
	connection_begin_stream(call->connection, deferred, deferred_call_free);
	return 1;
}
