/*
 * Names without the parts that change from one build or run to the next, so that the same function
 * or file can be found in two profiles. Both functions append to out.
 */
#pragma once

#include "lib/base/buffer.h"

/* "parse.isra.0.cold" gives "parse", and "app::run::h0123456789abcdef" gives "app::run". */
void stable_name_of_symbol(struct buffer *out, const char *symbol);

/* "/opt/v2/libssl-1.1.so.3" gives "libssl.so". It is a key, and not for display. */
void stable_name_of_file(struct buffer *out, const char *path);
