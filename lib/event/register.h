/* A 64-bit register as a table of fields, which drives decoding, composing and printing. */
#pragma once

#include <pmud/error.h>
#include <stddef.h>
#include <stdint.h>

struct register_field {
	const char *name;
	/* What people and sysfs call it, if that differs. */
	const char *alias;
	uint8_t shift;
	uint8_t width;
	/* The enum cpu_vendor bits under which the field exists, or 0 for all. */
	uint32_t vendors;
	const char *meaning;
};

/* A number that outgrew its field, and whose upper bits were given another. */
struct register_split {
	const struct register_field *low;
	const struct register_field *high;
};

struct register_layout {
	const char *name;
	/* What every field's name starts with. It may be left out when naming one. */
	const char *prefix;
	const struct register_field *fields;
	size_t n_fields;
	const struct register_split *splits;
	size_t n_splits;
};

uint64_t register_field_mask(const struct register_field *field);
uint64_t register_field_get(const struct register_field *field, uint64_t reg);
int register_field_set(const struct register_field *field, uint64_t *reg, uint64_t value);

/*
 * Builds a value from "FIELD=VALUE" and "FIELD" (which means 1). Fields may overlap as long as
 * they agree. vendors limits the fields, unless it is 0.
 */
int register_compose(const struct register_layout *layout, uint32_t vendors,
                     char *const *assignments, size_t count, uint64_t *ret,
                     struct pmud_error *error);
