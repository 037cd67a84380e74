/*
 * libevent's HTTP server, with limits on what a client can use. libevent's own timeout covers only
 * inactivity, so a client that sends a byte now and then could stay connected for ever. Here each
 * phase of a connection has a deadline. If there are too many connections, one that is not waiting
 * for the handler is closed.
 */
#pragma once

#include "lib/base/cleanup.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdbool.h>

/* libevent 2.1 has no names for these. */
#ifndef HTTP_FORBIDDEN
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#endif

struct http_server;

/* A connection, and the one request on it that awaits its answer. */
struct http_client;

/* The handler must call http_reply() or http_fail(), either at once or after http_defer(). */
typedef void (*http_handler)(struct http_client *client, const char *path, void *userdata);

struct http_server *http_server_new(struct event_base *base, http_handler handler, void *userdata);
void http_server_free(struct http_server *server);

/* For adding listening sockets. */
struct evhttp *http_server_evhttp(const struct http_server *server);

int http_socket(const struct http_client *client);

/* The client's IP address, as text. */
const char *http_peer_address(const struct http_client *client);

/* The value of a request header, and of a query parameter. NULL if it is absent. */
const char *http_header(const struct http_client *client, const char *name);
const char *http_parameter(const struct http_client *client, const char *name);

/* Returns a query parameter that is not among the names, or NULL. names ends with NULL. */
const char *http_unknown_parameter(const struct http_client *client, const char *const *names);

/*
 * Attaches the handler's state to the request. It is freed once the response is queued, or the
 * client has disconnected.
 */
void http_defer(struct http_client *client, void *job, void (*job_free)(void *job));

/*
 * Call it just before http_reply(). The job then lasts until the socket has taken the whole body,
 * and is passed to the callback first. That is not called for HEAD, or if the client has hung up.
 */
void http_when_sent(struct http_client *client, void (*callback)(void *job));

/* Adds a header to the next response. */
void http_add_header(struct http_client *client, const char *name, const char *value);

/* Responds with status 200, and empties body. */
void http_reply(struct http_client *client, const char *type, struct evbuffer *body);

/*
 * The same for a body that has been compressed with gzip, from length bytes. If the client takes no
 * gzip, the body is decompressed as fast as the client reads.
 */
void http_reply_compressed(struct http_client *client, const char *type, struct evbuffer *body,
                           uint64_t length);

/* Responds with the status and one line of text. */
void http_fail(struct http_client *client, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

DEFINE_CLEANUP(struct http_server *, http_server_free)
DEFINE_CLEANUP(struct evbuffer *, evbuffer_free)
