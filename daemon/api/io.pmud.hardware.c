/*
 * io.pmud.hardware: clients hold the processor's counters, which pmud leaves free meanwhile.
 *
 * A hold is a connection. It lasts until the client closes that, even through a restart, because
 * systemd's descriptor store keeps the daemon's end of it.
 */
#include "daemon/api/interfaces.h"
#include "daemon/base/log.h"
#include "lib/base/json-writer.h"
#include "lib/base/loop.h"

#include <inttypes.h>

#define NAME_PREFIX "hold-"

/*
 * Events that were inherited through pins cannot be disabled, and keep their counters until the
 * kernel has closed them (see bpf-state.h). So with --pin, a hold is granted only after this long.
 */
#define PINNED_DELAY_NS (250 * NS_PER_MS)

/*
 * The purpose is cut to this many bytes, so that it fits in the name under which systemd keeps the
 * connection.
 */
enum {
	PURPOSE_MAX = 100
};

struct hold {
	TAILQ_ENTRY(hold) link;
	struct hardware_context *context;
	pid_t pid;
	/* For a reply that is delayed. */
	struct call call;
	struct event *reply_timer;
	/* CLOCK_REALTIME. */
	uint64_t since_ns;
	char purpose[PURPOSE_MAX + 1];
	/* hold-SINCE-PURPOSE, with PURPOSE in hexadecimal. So a hold needs no other saved state. */
	char store_name[sizeof(NAME_PREFIX) + 21 + (size_t)2 * PURPOSE_MAX];
};

static void pause_if_held(const struct hardware_context *context)
{
	counting_set_paused(context->counting, !TAILQ_EMPTY(&context->holds));
	sampling_set_paused(context->sampling, !TAILQ_EMPTY(&context->holds));
}

static void hold_end(void *stream)
{
	_cleanup_free_ struct hold *hold = stream;
	struct hardware_context *context = hold->context;
	const struct api_callbacks *callbacks = context->callbacks;
	struct pmud_error error;

	TAILQ_REMOVE(&context->holds, hold, link);
	loop_remove(hold->reply_timer);
	if (!callbacks)
		return;
	log_info("PID %d no longer holds the hardware counters", hold->pid);
	pause_if_held(context);
	fd_store_remove(context->store, hold->store_name);

	/* Profiles that were loaded during the hold have had no trial run and no self-test yet. */
	if (TAILQ_EMPTY(&context->holds) && context->counting->plan.provisional &&
	    callbacks->replan(callbacks->userdata, &error) < 0)
		log_error("cannot plan the profiles after a hold: %s", error.message);
}

/* The connection owns the hold. */
static struct hold *hold_begin(struct hardware_context *context, struct connection *connection,
                               uint64_t since_ns)
{
	struct hold *hold = malloc(sizeof(*hold));

	if (!hold)
		return NULL;
	*hold = (struct hold){ .context = context,
		               .pid = connection->peer.pid,
		               .since_ns = since_ns };
	TAILQ_INSERT_TAIL(&context->holds, hold, link);
	connection_begin_stream(connection, hold, hold_end);
	return hold;
}

static void on_reply_timer(evutil_socket_t fd, short what, void *userdata)
{
	const struct hold *hold = userdata;
	struct connection *connection = hold->call.connection;
	const int r = call_reply(&hold->call, NULL, true);

	if (r != 0)
		connection_end_stream(connection, r);
}

static int hold_counters(const struct call *call, void *userdata)
{
	struct hardware_context *context = userdata;
	struct hold *hold = hold_begin(context, call->connection, clock_now_ns(CLOCK_REALTIME));
	const char *purpose = call_has(call, "purpose") ? call_string(call, "purpose") : "";
	size_t length = strnlen(purpose, PURPOSE_MAX);

	if (!hold)
		return -ENOMEM;
	/* The cut must not fall inside a UTF-8 character. */
	while (length > 0 && (purpose[length] & 0xc0) == 0x80)
		length--;
	memcpy(hold->purpose, purpose, length);

	snprintf(hold->store_name, sizeof(hold->store_name), NAME_PREFIX "%" PRIu64 "-",
	         hold->since_ns);
	for (size_t i = 0; i < length; i++)
		snprintf(strchr(hold->store_name, '\0'), sizeof("ff"), "%02x", (uint8_t)purpose[i]);

	log_info("PID %d holds the hardware counters: %s", hold->pid, hold->purpose);
	fd_store_add(context->store, hold->store_name, &call->connection->fd, 1);
	pause_if_held(context);
	if (!context->store->pins)
		return call_reply(call, NULL, true);

	hold->call = (struct call){ .connection = call->connection, .more = true };
	hold->reply_timer = loop_add(context->counting->host.base, -1, 0, PINNED_DELAY_NS,
	                             on_reply_timer, hold);
	return hold->reply_timer ? 0 : -ENOMEM;
}

static void restore_hold(struct hardware_context *context, struct server *server, int fd,
                         const char *name)
{
	char *hex = NULL;
	const uint64_t since_ns = strtoull(name + strlen(NAME_PREFIX), &hex, 10);
	struct connection *connection = server_adopt(server, fd);
	struct hold *hold = connection ? hold_begin(context, connection, since_ns) : NULL;

	if (!hold) {
		fd_store_remove(context->store, name);
		return;
	}
	snprintf(hold->store_name, sizeof(hold->store_name), "%s", name);
	hex += *hex == '-';
	for (size_t i = 0; i < PURPOSE_MAX && hex[0] != '\0' && hex[1] != '\0'; i++, hex += 2)
		hold->purpose[i] = (char)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
}

void hardware_restore_holds(struct hardware_context *context, struct server *server)
{
	struct fd_store *store = context->store;

	for (size_t i = 0; i < store->count; i++)
		if (store->fds[i] >= 0 && text_after(store->names[i], NAME_PREFIX))
			restore_hold(context, server, take_fd(&store->fds[i]), store->names[i]);
	pause_if_held(context);
}

void hardware_write_holders(const struct hardware_context *context, struct buffer *out)
{
	const struct hold *hold = NULL;

	json_begin_array(out, "holders");
	TAILQ_FOREACH(hold, &context->holds, link) {
		json_begin_object(out, NULL);
		json_write_count(out, "pid", (uint64_t)hold->pid);
		json_write_string(out, "purpose", hold->purpose);
		json_write_count(out, "sinceNs", hold->since_ns);
		json_end_object(out);
	}
	json_end_array(out);
}

static const struct parameter hold_parameters[] = {
	{ "purpose", PARAMETER_STRING, false },
	{},
};

const struct method hardware_methods[] = {
	{ "Hold", hold_counters, ACCESS_CONTROL, hold_parameters, true },
	{},
};
