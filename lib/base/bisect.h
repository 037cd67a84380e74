/*
 * Binary search in an array that is sorted by a uint64_t member, the key. first points at the first
 * element's key, and stride is the size of an element.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The number of keys that are at most the value, which is the index of the first that is above. */
static inline size_t bisect_above(const void *first, size_t count, size_t stride, uint64_t value)
{
	const char *keys = first;
	size_t low = 0;

	if (count == 0)
		return 0;
	/* No step branches on a key, which would be mispredicted half of the time. */
	for (; count > 1; count -= count / 2) {
		const size_t middle = low + count / 2;

		low = *(const uint64_t *)(keys + middle * stride) <= value ? middle : low;
	}
	return low + (*(const uint64_t *)(keys + low * stride) <= value);
}

/* The index of the first key that is at least the value, or count. */
static inline size_t bisect_from(const void *first, size_t count, size_t stride, uint64_t value)
{
	return value == 0 ? 0 : bisect_above(first, count, stride, value - 1);
}
