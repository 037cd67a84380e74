/* Accepts clients, and holds them all together to the limits on connections and queued bytes. */
#pragma once

#include "service/call.h"

enum {
	SERVER_QUEUE_MAX = 256 * 1024 * 1024
};

struct server_options {
	int listen_fd;
	/* Half of these are kept for root. */
	uint64_t connections_max;
	const struct access_group *group;
	const struct interface *const *interfaces;
	/* For the handlers. */
	void *userdata;
};

struct server;

int server_new(struct event_base *base, const struct server_options *options, struct server **ret);
void server_free(struct server *server);

/*
 * Serves a client that is already connected. It takes the descriptor, and is NULL without memory.
 */
struct connection *server_adopt(struct server *server, int fd);

/* Whether another client's request has been read, and not yet handled. */
bool server_has_others_waiting(const struct server *server, const struct connection *asker);
