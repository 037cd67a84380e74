/*
 * A stable sort for arrays whose elements begin with a uint64_t, the key. It merges the runs that
 * are in order already, so a sorted array costs one pass. It is inlined, so that elements are moved
 * and compared without a call, and is several times faster than qsort().
 */
#pragma once

#include "lib/base/cleanup.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#define SORT_INLINE static inline __attribute__((always_inline))

/* For the comparisons of qsort(), where the order is not by one key. Returns -1, 0 or 1. */
static inline int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

SORT_INLINE uint64_t sort_key_at(const uint8_t *element)
{
	return *(const uint64_t *)element;
}

/* Merges the runs from left up to right, and from right up to end. */
SORT_INLINE void sort_merge(uint8_t *left, const uint8_t *right, const uint8_t *end, size_t size,
                            uint8_t *scratch)
{
	if (sort_key_at(right - size) <= sort_key_at(right))
		return;
	while (sort_key_at(left) <= sort_key_at(right))
		left += size;

	const uint8_t *moved = memcpy(scratch, left, (size_t)(right - left));
	const uint8_t *moved_end = moved + (right - left);

	for (; moved < moved_end && right < end; left += size) {
		if (sort_key_at(right) < sort_key_at(moved)) {
			memcpy(left, right, size);
			right += size;
		} else {
			memcpy(left, moved, size);
			moved += size;
		}
	}
	memcpy(left, moved, (size_t)(moved_end - moved));
}

/* May take as much memory again as the array. Fails only with -ENOMEM, and then moves nothing. */
SORT_INLINE int sort_by_key(void *array, size_t count, size_t size)
{
	_cleanup_free_ uint8_t *scratch = NULL;
	/* The runs that wait to be merged. Each is over twice as long as the next. */
	uint8_t *starts[64];
	size_t n_runs = 0;

	if (count == 0)
		return 0;
	for (uint8_t *at = array, *end = at + count * size; at < end;) {
		starts[n_runs++] = at;
		do
			at += size;
		while (at < end && sort_key_at(at - size) <= sort_key_at(at));

		for (; n_runs > 1; n_runs--) {
			uint8_t *left = starts[n_runs - 2];
			const uint8_t *right = starts[n_runs - 1];

			if (at < end && right - left > 2 * (at - right))
				break;
			scratch = scratch ?: malloc(count * size);
			if (!scratch)
				return -ENOMEM;
			sort_merge(left, right, at, size, scratch);
		}
	}
	return 0;
}
