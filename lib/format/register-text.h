/* The fields of a register as text, for 'pmuctl decode' and 'pmuctl compose'. */
#pragma once

#include "lib/codec/register.h"

#include <pmud/error.h>

/* Appends the name of a field's value, or of its bits with + between them, if it has any. */
void register_name_value(const struct register_layout *layout, size_t index, uint64_t reg,
                         struct buffer *out);

/*
 * Builds a value from "FIELD=VALUE" and "FIELD" (which means 1). VALUE is a number, or what
 * register_name_value() gives. Fields may overlap as long as they agree. Unless vendors is 0, it is
 * a mask of enum cpu_vendor, and only those vendors' fields are accepted. A block is as short as
 * the fields allow.
 */
int register_compose(const struct register_layout *layout, uint32_t vendors,
                     char *const *assignments, size_t count, struct register_value *ret,
                     struct pmud_error *error);
