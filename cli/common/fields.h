/*
 * A register's value taken apart, for people and as JSON. vendor is the enum cpu_vendor bit whose
 * fields are shown.
 */
#pragma once

#include "lib/codec/register.h"

enum {
	FIELDS_VALUE_SIZE = REGISTER_WORDS_MAX * 16 + 1
};

/* The whole value as decode takes it: a number with 0x, or the stored bytes of a block. */
void fields_format_value(const struct register_layout *layout, const struct register_value *value,
                         char ret[FIELDS_VALUE_SIZE]);

/* Adds members to an object that is open. */
void fields_write_json(const struct register_layout *layout, uint32_t vendor,
                       const struct register_value *value, struct buffer *out);

/* Returns the exit status. */
int fields_print(const struct register_layout *layout, uint32_t vendor,
                 const struct register_value *value);
