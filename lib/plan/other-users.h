/* Who may be holding the counter that a group lacks. Linux does not say, so these are suspects. */
#pragma once

#include "lib/base/buffer.h"

/* Appends a clause that names them, and says what would help. */
void holders_describe(struct buffer *out);
