/*
 * The varlink server. It accepts clients, identifies them, and enforces the limits on connections,
 * CPU time and queued bytes. No caller ever loses anything to make room for one of a lower access
 * level.
 */
#pragma once

#include "daemon/varlink/call.h"

enum {
	/* The bytes of replies that all connections together may have queued. */
	SERVER_QUEUE_MAX = 256 * 1024 * 1024
};

struct server_options {
	int listen_fd;
	/* Half of these are kept for root. */
	uint64_t connections_max;
	const struct quota_config *quota_config;
	/* Where the cgroups of tenants are looked up. */
	const struct cgroupfs *hierarchy;
	const struct access_ops *access_ops;
	/* For access_ops->create(). */
	const void *policy;
	/* Ends with an empty one. */
	const struct interface *interfaces;
};

struct server;

int server_new(struct event_base *base, const struct server_options *options, struct server **ret);
void server_free(struct server *server);

/*
 * Serves a client that is already connected. It takes ownership of the descriptor, and returns NULL
 * on failure or if the client is refused.
 */
struct connection *server_adopt(struct server *server, int fd);

/* Ends the streams of callers that have lost access. */
void server_check_stream_access(struct server *server);

/* Whether another client's request has been read, and not yet handled. */
bool server_has_others_waiting(const struct server *server, const struct connection *caller);
