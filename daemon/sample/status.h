/* What the samplers are doing, for whoever asks. */
#pragma once

#include "daemon/sample/sampling.h"

/* The reply of io.pmud.reports.GetSamplers, as a member of an object or, for NULL, by itself. */
void sampling_write_status(struct buffer *out, const char *key, struct sampling *sampling);
