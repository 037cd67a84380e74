/*
 * A register as a table of fields, which drives decoding, composing and printing. It is one 64-bit
 * word, or a block: several words that are stored big-endian. No field spans two words.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stddef.h>
#include <stdint.h>

enum {
	REGISTER_WORDS_MAX = 8
};

/* The shift of a field in a block. */
#define REGISTER_AT(word, shift) ((word)*64 + (shift))

struct register_value {
	uint64_t words[REGISTER_WORDS_MAX];
	/* The size in bytes, if the value is a block. */
	size_t size;
};

struct register_field {
	const char *name;
	/* The field's common name, such as its term in sysfs, if that differs. */
	const char *alias;
	uint16_t shift;
	uint8_t width;
	/* The enum cpu_vendor bits under which the field exists, or 0 for all. */
	uint32_t vendors;
	const char *meaning;
};

/* A number that is split over two fields: high holds the bits that do not fit in low. */
struct register_split {
	const struct register_field *low;
	const struct register_field *high;
};

/* What the values of a field are called. */
struct register_names {
	/* By value, or with are_bits by the number of a bit. NULL where there is no name. */
	const char *names[16];
	bool are_bits;
};

struct register_layout {
	const char *name;
	/* What every field's name starts with. It may be left out when naming one. */
	const char *prefix;
	const struct register_field *fields;
	size_t n_fields;
	const struct register_split *splits;
	size_t n_splits;
	/* One for each field, or NULL. */
	const struct register_names *names;
	/* Optional: appends a one-line, human-readable summary of the word. */
	void (*describe)(uint64_t reg, struct buffer *out);
	/* A bit mask, by field index, of the fields whose value is a count. */
	uint64_t counts;

	/*
	 * Only for a block, in bytes: its size, that of a shorter form if it has one, and that of a
	 * word.
	 */
	size_t size;
	size_t short_size;
	size_t word_size;
	/* Whether a word's bits are numbered from the most significant, as in IBM's manuals. */
	bool bits_from_top;
	/* Optional: gives the index-th of the rules that a value breaks, or NULL past the last. */
	const char *(*broken_rule)(const struct register_value *value, size_t index);
};

static inline size_t register_field_word(const struct register_field *field)
{
	return field->shift / 64;
}

/* reg is the word that holds the field. */
uint64_t register_field_mask(const struct register_field *field);
uint64_t register_field_get(const struct register_field *field, uint64_t reg);
int register_field_set(const struct register_field *field, uint64_t *reg, uint64_t value);

/* The same by a field's index, for the public API: -EINVAL, or a maximum of 0, if there is none. */
int register_get(const struct register_layout *layout, size_t index, uint64_t reg, uint64_t *ret);
int register_set(const struct register_layout *layout, size_t index, uint64_t *reg, uint64_t value);
uint64_t register_max(const struct register_layout *layout, size_t index);

/* Fails with -EINVAL if the block has no such size. */
int register_load(const struct register_layout *layout, const void *bytes, size_t size,
                  struct register_value *ret);
void register_store(const struct register_layout *layout, const struct register_value *value,
                    void *bytes);

/* Whether the value includes the field. The short form of a block lacks the last fields. */
bool register_has(const struct register_layout *layout, size_t index,
                  const struct register_value *value);
uint64_t register_read(const struct register_layout *layout, size_t index,
                       const struct register_value *value);

/* register_get() and register_set() on the stored bytes of a block. */
int register_block_get(const struct register_layout *layout, size_t index, const void *bytes,
                       size_t size, uint64_t *ret);
int register_block_set(const struct register_layout *layout, size_t index, void *bytes, size_t size,
                       uint64_t value);
