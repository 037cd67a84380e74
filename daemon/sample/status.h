/* The state of the samplers, the sample store and the symbol cache, as JSON. */
#pragma once

#include "daemon/sample/sampling.h"
#include "lib/base/buffer.h"

/*
 * The reply of io.pmud.reports.GetSamplers, written as the member key of an object, or by itself if
 * key is NULL.
 */
void sampling_write_status(struct buffer *out, const char *key, struct sampling *sampling);
