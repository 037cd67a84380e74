/* Sets of small numbers, such as CPUs, and a parser for the kernel's list syntax: "0-3,8". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The largest NR_CPUS that Linux can be built with. */
enum {
	BITMAP_BITS = 8192
};

struct bitmap {
	uint64_t words[BITMAP_BITS / 64];
};

/* Fails with -ERANGE for a number that is not below the limit. */
int bitmap_parse(const char *text, uint32_t limit, struct bitmap *ret);

static inline bool bitmap_has(const struct bitmap *bitmap, uint32_t bit)
{
	return bit < BITMAP_BITS && (bitmap->words[bit / 64] >> (bit % 64) & 1);
}

static inline void bitmap_set(struct bitmap *bitmap, uint32_t bit)
{
	bitmap->words[bit / 64] |= UINT64_C(1) << (bit % 64);
}

static inline void bitmap_clear(struct bitmap *bitmap, uint32_t bit)
{
	bitmap->words[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}
