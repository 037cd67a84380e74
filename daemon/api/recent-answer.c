#include "daemon/api/recent-answer.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/loop.h"

void recent_answer_clear(struct recent_answer *recent)
{
	for (size_t i = 0; i < recent->count; i++)
		buffer_deinit(&recent->replies[i]);
	free(recent->replies);
	json_decref(recent->parameters);
	*recent = (struct recent_answer){ .expiry = recent->expiry };
}

static void on_expiry(evutil_socket_t fd, short what, void *userdata)
{
	recent_answer_clear(userdata);
}

int recent_answer_init(struct recent_answer *recent, struct event_base *base)
{
	recent->expiry = evtimer_new(base, on_expiry, recent);
	return recent->expiry ? 0 : -ENOMEM;
}

void recent_answer_deinit(struct recent_answer *recent)
{
	recent_answer_clear(recent);
	loop_remove(TAKE(recent->expiry));
}

static json_t *question_of(const struct call *call)
{
	return json_object_size(call->parameters) > 0 ? (json_t *)call->parameters : json_null();
}

int recent_answer_begin(struct recent_answer *recent, const struct call *call)
{
	recent_answer_clear(recent);
	recent->parameters = json_incref(question_of(call));
	recent->more = call->more;
	recent->began_ns = clock_now_ns(CLOCK_MONOTONIC);

	/* Those who were waiting have their turn before the loop next looks at its timers. */
	return loop_schedule(recent->expiry, 0) < 0 ? -ENOMEM : 0;
}

void recent_answer_add(struct recent_answer *recent, struct buffer *reply, bool last)
{
	struct buffer *slot =
		recent->parameters ? ARRAY_APPEND(recent->replies, recent->count) : NULL;

	if (!slot) {
		recent_answer_clear(recent);
		return;
	}
	*slot = *reply;
	*reply = (struct buffer){};
	recent->whole = last;
}

bool recent_answer_fits(const struct recent_answer *recent, const struct call *call)
{
	return recent->whole && call->connection->heard_ns < recent->began_ns &&
	       call->more == recent->more && json_equal(question_of(call), recent->parameters);
}

int recent_answer_send(const struct recent_answer *recent, const struct call *call)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < recent->count; i++)
		r = call_reply(call, &recent->replies[i], i + 1 < recent->count);
	return r;
}
