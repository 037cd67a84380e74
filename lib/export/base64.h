/* Bytes as text that JSON can carry: the alphabet and the padding of RFC 4648, section 4. */
#pragma once

#include "lib/base/buffer.h"

void base64_encode(struct buffer *out, const void *bytes, size_t size);

/* Appends the bytes. Fails with -EINVAL or -ENOMEM. */
int base64_decode(struct buffer *out, const char *text);
