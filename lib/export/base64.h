/*
 * Base64, with the alphabet and padding of RFC 4648, section 4. It carries exports in JSON replies.
 */
#pragma once

#include "lib/base/buffer.h"

void base64_encode(struct buffer *out, const void *bytes, size_t size);

/* Appends the decoded bytes. Fails with -EINVAL or -ENOMEM. */
int base64_decode(struct buffer *out, const char *text);
