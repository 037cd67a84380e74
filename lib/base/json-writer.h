/*
 * JSON written straight into a buffer, which is several times cheaper than building a tree. What
 * comes out is valid for every varlink client whatever goes in: always UTF-8, never NaN, and no
 * integer above 2^63-1.
 *
 * key is the member's name inside an object, and NULL elsewhere. It is written as it is.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

void json_begin_object(struct buffer *out, const char *key);
void json_end_object(struct buffer *out);
void json_begin_array(struct buffer *out, const char *key);
void json_end_array(struct buffer *out);

/* Bytes that are not UTF-8 become %XX. NULL is written as null. */
void json_write_string(struct buffer *out, const char *key, const char *text);

/* The same, but so that the original bytes can be recovered: see escape_path(). */
void json_write_path(struct buffer *out, const char *key, const char *path);

/* Wraps at 2^63. */
void json_write_count(struct buffer *out, const char *key, uint64_t count);

void json_write_integer(struct buffer *out, const char *key, int64_t number);

/* A string such as "0x5300c0". */
void json_write_hex(struct buffer *out, const char *key, uint64_t bits);

/* NAN and the infinities are written as null. */
void json_write_float(struct buffer *out, const char *key, double number);

void json_write_bool(struct buffer *out, const char *key, bool value);
void json_write_null(struct buffer *out, const char *key);

/* A value that is JSON already. */
void json_write_raw(struct buffer *out, const char *key, const char *json);
