#include "daemon/api/shared-read.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/loop.h"

enum {
	ANSWER_SIZE_MAX = 1024 * 1024
};

void shared_read_clear(struct shared_read *shared)
{
	for (size_t i = 0; i < shared->count; i++)
		buffer_deinit(&shared->replies[i]);
	free(shared->replies);
	json_decref(shared->parameters);
	*shared = (struct shared_read){ .expiry = shared->expiry };
}

static void on_expiry(evutil_socket_t fd, short what, void *userdata)
{
	shared_read_clear(userdata);
}

int shared_read_init(struct shared_read *shared, struct event_base *base)
{
	shared->expiry = evtimer_new(base, on_expiry, shared);
	return shared->expiry ? 0 : -ENOMEM;
}

void shared_read_deinit(struct shared_read *shared)
{
	shared_read_clear(shared);
	loop_remove(TAKE(shared->expiry));
}

static json_t *parameters_or_null(const struct call *call)
{
	return json_object_size(call->parameters) > 0 ? call->parameters : json_null();
}

int shared_read_begin(struct shared_read *shared, const struct call *call)
{
	shared_read_clear(shared);
	shared->parameters = json_incref(parameters_or_null(call));
	shared->more = call->more;
	shared->began_ns = clock_now_ns(CLOCK_MONOTONIC);

	/* The calls that were waiting are handled before this timer fires. */
	return loop_schedule(shared->expiry, 0) < 0 ? -ENOMEM : 0;
}

bool shared_read_add(struct shared_read *shared, const struct buffer *reply, bool last)
{
	shared->size += reply->length;

	struct buffer *slot = shared->parameters && shared->size <= ANSWER_SIZE_MAX
	                              ? ARRAY_APPEND(shared->replies, shared->count)
	                              : NULL;

	if (slot)
		buffer_append(slot, reply->data, reply->length);
	if (!slot || slot->failed) {
		shared_read_clear(shared);
		return false;
	}
	shared->complete = last;
	return true;
}

bool shared_read_matches(const struct shared_read *shared, const struct call *call)
{
	return shared->complete && call->connection->received_ns < shared->began_ns &&
	       call->more == shared->more &&
	       json_equal(parameters_or_null(call), shared->parameters);
}

int shared_read_send(const struct shared_read *shared, const struct call *call)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < shared->count; i++)
		r = call_reply(call, &shared->replies[i], i + 1 < shared->count);
	return r;
}
