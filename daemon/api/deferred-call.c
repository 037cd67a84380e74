#include "daemon/api/deferred-call.h"

struct deferred_call {
	struct call call;
	struct read_query query;
	call_handler handler;
	void *userdata;
};

static void deferred_call_free(void *stream)
{
	struct deferred_call *deferred = stream;

	read_query_deinit(&deferred->query);
	json_decref(deferred->call.parameters);
	free(deferred);
}

static void on_devices_read(void *userdata)
{
	struct deferred_call *deferred = userdata;
	struct connection *connection = deferred->call.connection;
	QUOTA_CHARGE_SCOPE(connection->account);

	if (!call_check_stream_access(connection))
		return;

	/* The handler may begin a stream of its own. */
	connection->stream = NULL;

	const int r = deferred->handler(&deferred->call, deferred->userdata);

	deferred_call_free(deferred);
	if (!connection->stream)
		connection_end_stream(connection, r);
}

int deferred_call_start(const struct call *call, struct read_query *query, call_handler handler,
                        void *userdata)
{
	if (call->oneway || !read_query_may_wait(query))
		return 0;

	_cleanup_free_ struct deferred_call *deferred = malloc(sizeof(*deferred));

	if (!deferred)
		return -ENOMEM;
	*deferred = (struct deferred_call){ *call, *query, handler, userdata };
	if (!read_query_start_wait(&deferred->query, on_devices_read, deferred))
		return 0;

	*query = (struct read_query){};
	json_incref(call->parameters);
	connection_begin_stream(call->connection, TAKE(deferred), deferred_call_free);
	return 1;
}
