/*
 * The daemon's end of the process that reads names. It starts the reader when there is something to
 * ask, queues what the socket has no room for, and never blocks unless it is told to wait.
 */
#pragma once

#include "daemon/names/name-protocol.h"

#include <event2/event.h>

struct name_channel {
	/* The owner sets these. on_idle() follows each run of answers, and the reader's death. */
	void (*on_answer)(void *userdata, const struct name_answer *answer);
	void (*on_idle)(void *userdata);
	void *userdata;

	struct event_base *base;
	/* The reader, or the last one until it has been reaped. 0 if there is none. */
	pid_t pid;
	int fd;
	struct event *readable;
	struct event *writable;
	/* Sends the queue, from the event loop. */
	struct event *sender;
	/* Of struct name_request. */
	struct buffer queue;
	size_t sent_size;
	/* The requests are lost, and none is taken until name_channel_stop(). */
	bool has_failed;
};

int name_channel_init(struct name_channel *channel, struct event_base *base);
void name_channel_deinit(struct name_channel *channel);

void name_channel_request(struct name_channel *channel, uint64_t token, enum name_request_type type,
                          const char *id);

/* Waits up to that long for some answers, and handles them. Returns false if none can come. */
bool name_channel_wait(struct name_channel *channel, uint64_t timeout_ns);

/* Ends the reader, and with it every request. Returns whether it has been reaped. */
bool name_channel_stop(struct name_channel *channel);
