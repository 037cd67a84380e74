/* Converts cAdvisor's perf configuration into a profile that counts the same events. */
#pragma once

#include "lib/config/diagnostics.h"
#include "lib/event/encoder.h"

/*
 * text is cAdvisor's JSON. Appends the profile to out, which is valid only if diagnostics has no
 * fatal error afterwards. Warnings say where pmud's counts will differ from cAdvisor's, and are
 * also written into the profile as comments.
 */
void cadvisor_convert(const char *text, const struct pmud_encoder *encoder, struct buffer *out,
                      struct diagnostics *diagnostics);
