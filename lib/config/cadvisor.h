/* Converts cAdvisor's perf configuration into a profile that counts the same events. */
#pragma once

#include "lib/config/diagnostics.h"
#include "lib/event/encoder.h"

/*
 * Appends the profile to out, unless diagnostics then holds a fatal fault. Its warnings say where
 * the numbers will differ, and stand in the profile as comments too.
 */
void cadvisor_convert(const char *text, const struct pmud_encoder *encoder, struct buffer *out,
                      struct diagnostics *diagnostics);
