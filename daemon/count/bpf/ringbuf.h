/*
 * The reader of the BPF ring buffer in which the hook notifies the daemon of cgroup changes.
 * libbpf's reader frees each record as it goes. Here a record stays until it is released, so that
 * the next daemon finds it again if this one dies before it has saved its state.
 */
#pragma once

#include "daemon/count/bpf/layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ringbuf {
	/* The kernel's consumer and producer positions. */
	uint64_t *released;
	const uint64_t *written;
	const char *data;
	/* How far records have been read. */
	uint64_t position;
};

/* Reading starts at the first record that has not been released. */
int ringbuf_init(struct ringbuf *ringbuf, int ring_fd);
void ringbuf_deinit(struct ringbuf *ringbuf);

/* The position after the last record so far. */
uint64_t ringbuf_end(const struct ringbuf *ringbuf);

/* False if there is no whole record before end. */
bool ringbuf_next(struct ringbuf *ringbuf, uint64_t end, struct hook_notification *ret);

/* Whether so much has been read, and not released, that it is time to release it. */
bool ringbuf_needs_release(const struct ringbuf *ringbuf);
void ringbuf_release(struct ringbuf *ringbuf);
