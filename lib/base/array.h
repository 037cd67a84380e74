/* Arrays that grow: a pointer and a count, with the capacity implied by the count. */
#pragma once

#include <stddef.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Adds one zeroed element and returns it, or NULL without memory. The array may move. */
#define ARRAY_APPEND(array, count)                                                                 \
	({                                                                                         \
		__typeof__(array) grown_ = array_grow(array, count, sizeof(__typeof__(*(array)))); \
		grown_ ? &((array) = grown_)[(count)++] : NULL;                                    \
	})

/* Makes room for array[count] and zeroes it. Only this function may have allocated the array. */
void *array_grow(void *array, size_t count, size_t element_size);
