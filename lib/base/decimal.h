/* Converts a number to decimal digits, for paths where printf() is too slow. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum {
	DECIMAL_DIGITS_MAX = 20,
	/* Digits are converted eight at a time. */
	DECIMAL_GROUP = 100000000
};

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

/* For decimal_write(): a number of more than eight digits. */
char *decimal_write_long(char *out, uint64_t number);

/* Writes up to DECIMAL_DIGITS_MAX bytes, and returns the end of the digits among them. */
static inline __attribute__((always_inline)) char *decimal_write(char *out, uint64_t number)
{
	if (number < 10) {
		*out = (char)('0' + number);
		return out + 1;
	}
	if (number >= DECIMAL_GROUP)
		return decimal_write_long(out, number);

	const uint64_t digits = decimal_split(number);

	return decimal_write_split(out, digits, (size_t)__builtin_ctzll(digits) / 8);
}

/* How many digits the number has. */
static inline size_t decimal_length(uint64_t number)
{
	size_t length = 1;

	for (; number >= 10000; number /= 10000)
		length += 4;
	return length + (number >= 10) + (number >= 100) + (number >= 1000);
}
