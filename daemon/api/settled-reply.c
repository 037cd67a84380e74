#include "daemon/api/settled-reply.h"

#include "lib/base/loop.h"

#define POLL_NS (2 * NS_PER_MS)

static void send_now(struct settled_reply *reply)
{
	const struct buffer *parameters = reply->parameters.length > 0 ? &reply->parameters : NULL;
	const int r = call_reply(&reply->call, parameters, reply->continues);

	if (r != 0 || !reply->continues)
		connection_end_stream(reply->call.connection, r);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct settled_reply *reply = userdata;

	if (name_table_settle_left_ns(reply->names, reply->began_ns) > 0)
		return;
	event_del(reply->timer);
	send_now(reply);
}

int settled_reply_send(struct settled_reply *reply, const struct call *call,
                       const struct counting *counting)
{
	if (reply->parameters.failed)
		return -ENOMEM;
	reply->call = *call;
	reply->call.parameters = NULL;
	reply->names = counting->registry.names;
	reply->began_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (name_table_settle_left_ns(reply->names, reply->began_ns) == 0) {
		send_now(reply);
		return 0;
	}
	reply->timer = loop_add(counting->host.base, -1, EV_PERSIST, POLL_NS, on_timer, reply);
	return reply->timer ? 0 : -ENOMEM;
}

void settled_reply_deinit(struct settled_reply *reply)
{
	loop_remove(reply->timer);
	buffer_deinit(&reply->parameters);
}
