#include "lib/base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *array_grow(void *array, size_t count, size_t element_size)
{
	uint8_t *grown = array;

	if ((count & (count - 1)) == 0)
		grown = reallocarray(array, count == 0 ? 1 : count * 2, element_size);
	if (grown)
		memset(grown + count * element_size, 0, element_size);
	return grown;
}
