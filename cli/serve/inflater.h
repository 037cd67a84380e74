/*
 * Decompresses a gzip stream of the exporter's own, a piece at a time. A response for a client that
 * takes no gzip waits in this form, which is a twentieth of its size.
 */
#pragma once

#include <event2/buffer.h>

struct inflater;

/* Takes the contents of compressed. Returns NULL if memory runs out. */
struct inflater *inflater_new(struct evbuffer *compressed);
void inflater_free(struct inflater *inflater);

/* Appends the next piece. Returns 1 if more follows, 0 after the last, or a negative errno. */
int inflater_read(struct inflater *inflater, struct evbuffer *out);

/* The compressed bytes that are left. */
size_t inflater_size(const struct inflater *inflater);
