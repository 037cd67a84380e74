/* Converts a number to decimal digits, for paths where printf() is too slow. */
#pragma once

#include <endian.h>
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

/*
 * The eight digits of a number below 10^8, each in a byte, with the first as the least significant.
 * It halves the groups of digits three times, and divides all the groups at once by multiplying.
 */
static inline uint64_t decimal_split(uint64_t number)
{
	const uint64_t fours = number / 10000 | number % 10000 << 32;
	const uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
	const uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
	const uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);

	return tens | (pairs - tens * 10) << 8;
}

static inline char *decimal_write_split(char *out, uint64_t digits, size_t n_skipped)
{
	const uint64_t text = htole64((digits | UINT64_C(0x3030303030303030)) >> 8 * n_skipped);

	memcpy(out, &text, sizeof(text));
	return out + sizeof(text) - n_skipped;
}

/* Writes up to DECIMAL_DIGITS_MAX bytes, and returns the end of the digits among them. */
static inline char *decimal_write(char *out, uint64_t number)
{
	const uint64_t group = 100000000;
	uint64_t later_groups[2];
	size_t n_later = 0;

	if (number < 10) {
		*out = (char)('0' + number);
		return out + 1;
	}
	for (; number >= group; number /= group)
		later_groups[n_later++] = number % group;

	const uint64_t first = decimal_split(number);

	out = decimal_write_split(out, first, (size_t)__builtin_ctzll(first) / 8);
	while (n_later > 0)
		out = decimal_write_split(out, decimal_split(later_groups[--n_later]), 0);
	return out;
}
