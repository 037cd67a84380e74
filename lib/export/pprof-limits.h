/*
 * What Pyroscope accepts with its default settings (pkg/validation in its source). Past the first
 * three it rejects the whole profile. Past the last it cuts the stack, in some versions at the end
 * that has the running function.
 */
#pragma once

#include "lib/base/buffer.h"

enum {
	PPROF_SAMPLES_MAX = 16000,
	/*
	 * Uncompressed. A profile may have 4 MiB, but the rate limiter's burst is 2 MiB, and that
	 * includes the target's labels.
	 */
	PPROF_SIZE_MAX = 2000000,
	PPROF_LABEL_SIZE_MAX = 2048,
	PPROF_DEPTH_MAX = 1000
};

/* Escapes a label's value into the empty buffer. If it is too long, "..." replaces its start. */
void pprof_limits_fit_label(struct buffer *out, const char *value);
