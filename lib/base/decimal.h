/* Converts a number to decimal digits, for paths where printf() is too slow. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
	DECIMAL_DIGITS_MAX = 20
};

struct decimal {
	uint64_t number;
	size_t length;
	/* The digits end in the middle, so that a copy of fixed size can start at any of them. */
	char digits[2 * DECIMAL_DIGITS_MAX];
};

void decimal_init(struct decimal *decimal, uint64_t number);

/* Writes DECIMAL_DIGITS_MAX bytes, and returns the end of the digits among them. */
static inline char *decimal_put(char *out, const struct decimal *decimal)
{
	memcpy(out, decimal->digits + DECIMAL_DIGITS_MAX - decimal->length, DECIMAL_DIGITS_MAX);
	return out + decimal->length;
}
