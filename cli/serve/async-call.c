#include "cli/serve/async-call.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"
#include "lib/client/varlink.h"

#include <sys/socket.h>

enum {
	RECEIVE_SIZE = 96 * 1024,
	/* Of all replies together. */
	ANSWER_SIZE_MAX = 256 * 1024 * 1024
};

struct async_call {
	struct async_call_options plan;
	size_t n_answered;
	size_t received;
	struct varlink link;
	struct event *readable;
	struct event *deadline;
};

DEFINE_CLEANUP(struct async_call *, async_call_free)

/* Given a whole reply as its input, the link reads nothing, and only puts the error into words. */
static int explain(struct async_call *inquiry, const char *message, struct pmud_error *error)
{
	struct buffer *input = &inquiry->link.input;
	_cleanup_json_ json_t *parameters = NULL;
	const size_t size = strlen(message) + 1;

	buffer_commit(input, (char *)memmove(input->data, message, size) + size);
	inquiry->link.continues = true;
	varlink_receive(&inquiry->link, &parameters, error);
	return -EREMOTEIO;
}

static int take_message(struct async_call *inquiry, const char *message, size_t length,
                        struct async_call_result *outcome)
{
	const struct question *question = &inquiry->plan.questions[inquiry->n_answered];
	_cleanup_(json_reader_deinit) struct json_reader reader;
	struct json_text name;
	bool continues = false;

	json_reader_init(&reader, message, length);
	for (json_enter_object(&reader); json_next_member(&reader);) {
		if (json_at_key(&reader, "parameters")) {
			question->take(question->target, &reader);
		} else if (json_at_key(&reader, "continues")) {
			continues = json_read_bool(&reader);
		} else if (!json_at_key(&reader, "error")) {
			json_skip_member(&reader);
		} else if (json_read_string(&reader, &name)) {
			snprintf(outcome->name, sizeof(outcome->name), "%.*s", (int)name.length,
			         name.data);
			if (text_equal(outcome->name, "org.varlink.service.PermissionDenied"))
				return error_set(
					&outcome->error, -EREMOTEIO,
					"pmud refuses the exporter itself, which runs with UID %ju "
					"and GID %ju; restart it as root, or in the group pmud",
					(uintmax_t)geteuid(), (uintmax_t)getegid());
			return explain(inquiry, message, &outcome->error);
		}
	}

	const int r = json_reader_finish(&reader);

	inquiry->n_answered += !continues;
	if (r == -ENOMEM)
		return error_oom(&outcome->error);
	return r < 0 ? error_set(&outcome->error, r, "the reply on %s is not what pmud would send",
	                         inquiry->link.path)
	             : 0;
}

static bool is_finished(const struct async_call *inquiry)
{
	return inquiry->n_answered == inquiry->plan.count;
}

/* fresh is where the bytes begin that have not been searched for an end. */
static int take_messages(struct async_call *inquiry, const char *fresh,
                         struct async_call_result *outcome)
{
	struct buffer *input = &inquiry->link.input;
	const char *end = input->data + input->length;
	const char *message = input->data;

	for (const char *nul = strchr(fresh, '\0'); nul < end && !is_finished(inquiry);
	     nul = strchr(message, '\0')) {
		const int r = take_message(inquiry, message, (size_t)(nul - message), outcome);

		if (r < 0)
			return r;
		message = nul + 1;
	}

	const size_t left = (size_t)(end - message);

	if (message != input->data)
		buffer_commit(input, (char *)memmove(input->data, message, left) + left);
	return 0;
}

static int receive(struct async_call *inquiry, struct async_call_result *outcome)
{
	struct varlink *link = &inquiry->link;
	char *room = buffer_room(&link->input, RECEIVE_SIZE);

	if (!room)
		return error_oom(&outcome->error);

	const ssize_t n = recv(link->fd, room, RECEIVE_SIZE, 0);

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (n <= 0)
		return error_set(&outcome->error, -ECONNRESET,
		                 "pmud closed the connection on %s before it had answered",
		                 link->path);
	buffer_commit(&link->input, room + n);
	inquiry->received += (size_t)n;
	if (inquiry->received > ANSWER_SIZE_MAX)
		return error_set(&outcome->error, -EMSGSIZE,
		                 "pmud's answer is larger than 256 MiB");
	return take_messages(inquiry, room, outcome);
}

static void on_event(evutil_socket_t fd, short what, void *userdata)
{
	struct async_call *inquiry = userdata;
	struct async_call_result outcome = {};

	if (what & EV_TIMEOUT)
		outcome.code = error_set(
			&outcome.error, -ETIMEDOUT, "pmud has not answered on %s in %g seconds",
			inquiry->link.path, (double)inquiry->plan.timeout_ns / NS_PER_S);
	else
		outcome.code = receive(inquiry, &outcome);
	if (outcome.code == 0 && !is_finished(inquiry))
		return;
	event_del(inquiry->readable);
	event_del(inquiry->deadline);
	inquiry->plan.done(inquiry->plan.userdata, &outcome);
}

/* All at once, since the daemon answers in order. A new socket has room for them. */
static int ask(const struct async_call *inquiry, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer calls = {};
	_cleanup_(buffer_deinit) struct buffer call = {};

	for (size_t i = 0; i < inquiry->plan.count; i++) {
		buffer_clear(&call);
		json_begin_object(&call, NULL);
		json_write_string(&call, "method", inquiry->plan.questions[i].method);
		json_write_raw(&call, "parameters", inquiry->plan.questions[i].parameters);
		json_write_bool(&call, "more", true);
		json_end_object(&call);
		buffer_append(&calls, buffer_text(&call), call.length + 1);
		calls.failed |= call.failed;
	}
	if (calls.failed)
		return error_oom(error);

	const ssize_t n = send(inquiry->link.fd, calls.data, calls.length, MSG_NOSIGNAL);

	/* A daemon that turns a client away says why before it hangs up. */
	if (n == (ssize_t)calls.length || (n < 0 && (errno == EPIPE || errno == ECONNRESET)))
		return 0;
	return error_set(error, -EIO, "cannot write to %s: %s", inquiry->link.path,
	                 strerror(n < 0 ? errno : EAGAIN));
}

int async_call_new(const struct async_call_options *plan, struct async_call **ret,
                   struct pmud_error *error)
{
	_cleanup_(async_call_freep) struct async_call *inquiry = malloc(sizeof(*inquiry));

	if (!inquiry)
		return error_oom(error);
	*inquiry = (struct async_call){ .plan = *plan, .link = VARLINK_EMPTY };

	int r = varlink_connect_nonblocking(&inquiry->link, plan->socket, error);

	if (r == 0)
		r = ask(inquiry, error);
	if (r < 0)
		return r;

	inquiry->readable =
		loop_add(plan->base, inquiry->link.fd, EV_READ | EV_PERSIST, 0, on_event, inquiry);
	inquiry->deadline = loop_add(plan->base, -1, 0, plan->timeout_ns, on_event, inquiry);
	if (!inquiry->readable || !inquiry->deadline)
		return error_oom(error);
	*ret = TAKE(inquiry);
	return 0;
}

void async_call_free(struct async_call *inquiry)
{
	if (!inquiry)
		return;
	loop_remove(inquiry->readable);
	loop_remove(inquiry->deadline);
	varlink_deinit(&inquiry->link);
	free(inquiry);
}
