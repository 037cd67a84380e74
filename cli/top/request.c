#include "cli/top/request.h"

#include "lib/base/error.h"

#include <sys/param.h>
#include <sys/socket.h>

enum {
	CHUNK_SIZE = 256 * 1024,
	/* Past this, varlink_receive() refuses the reply without reading more. */
	PENDING_MAX = 17 * 1024 * 1024
};

int request_start(struct varlink *link, const char *socket, const char *method,
                  const struct buffer *parameters, bool more, struct pmud_error *error)
{
	int r = parameters->failed ? error_oom(error) : varlink_connect(link, socket, error);

	if (r == 0)
		r = varlink_send(link, method, buffer_text(parameters), more, error);
	if (r < 0)
		varlink_deinit(link);
	return r;
}

bool request_is_ready(struct varlink *link)
{
	struct buffer *input = &link->input;
	bool is_whole = strlen(buffer_text(input)) < input->length;

	while (!is_whole && input->length < PENDING_MAX) {
		char *room = buffer_room(input, CHUNK_SIZE);

		if (!room)
			break;

		const ssize_t n = recv(link->fd, room, CHUNK_SIZE, MSG_DONTWAIT);

		buffer_commit(input, room + MAX(n, 0));
		if (n <= 0)
			return n == 0 || (errno != EAGAIN && errno != EINTR);
		is_whole = memchr(room, '\0', (size_t)n);
	}
	return true;
}
