/* The state of the samplers, the sample store and the symbol cache, as JSON. */
#pragma once

#include "daemon/sample/sampling.h"
#include "lib/base/buffer.h"

/* The reply of io.pmud.reports.GetSamplers, as a member of an object or, for NULL, by itself. */
void sampling_write_status(struct buffer *out, const char *key, struct sampling *sampling);
