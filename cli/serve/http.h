/*
 * libevent's HTTP server, held to limits. libevent times only silences, so a client that drips
 * bytes could stay for ever: here every connection has a deadline for whatever it is doing, and
 * when there are too many, one that is not being answered makes room.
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

/* Must answer, now or later. */
typedef void (*http_handler)(struct http_client *client, const char *path, void *userdata);

struct http_server *http_server_new(struct event_base *base, http_handler handler, void *userdata);
void http_server_free(struct http_server *server);

/* For giving it sockets. */
struct evhttp *http_server_evhttp(const struct http_server *server);

int http_socket(const struct http_client *client);

/* Of the request's headers, and of its query. NULL if it is absent. */
const char *http_header(const struct http_client *client, const char *name);
const char *http_parameter(const struct http_client *client, const char *name);

/* The name of a parameter that is none of these, or NULL. The list ends with NULL. */
const char *http_other_parameter(const struct http_client *client, const char *const *names);

bool http_accepts_gzip(const struct http_client *client);

/* The job is freed when the request has been answered, or the client is gone. */
void http_defer(struct http_client *client, void *job, void (*job_free)(void *job));

/* To the reply that follows. */
void http_add_header(struct http_client *client, const char *name, const char *value);

/* Empties the body. encoding may be NULL. */
void http_reply(struct http_client *client, const char *type, const char *encoding,
                struct evbuffer *body);

/* Answers with a line of text. */
void http_fail(struct http_client *client, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

DEFINE_CLEANUP(struct http_server *, http_server_free)
DEFINE_CLEANUP(struct evbuffer *, evbuffer_free)
