/*
 * The reading end of the hook's ring of notices. libbpf's reader frees each record as it goes. Here
 * a record stays until it is released, so that a daemon which dies first finds it again.
 */
#pragma once

#include "daemon/count/bpf/layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct notices {
	uint64_t *released;
	const uint64_t *written;
	const char *data;
	uint64_t position;
};

/* Reading starts at the first record that has not been released. */
int notices_init(struct notices *notices, int ring_fd);
void notices_deinit(struct notices *notices);

/* The position after the last record so far. */
uint64_t notices_end(const struct notices *notices);

/* False if there is no whole record before end. */
bool notices_next(struct notices *notices, uint64_t end, struct hook_notice *ret);

/* Whether so much has been read, and not released, that it is time to release it. */
bool notices_crowded(const struct notices *notices);
void notices_release(struct notices *notices);
