#include "lib/base/decimal.h"

char *decimal_write_long(char *out, uint64_t number)
{
	uint64_t later_groups[2];
	size_t n_later = 0;

	for (; number >= DECIMAL_GROUP; number /= DECIMAL_GROUP)
		later_groups[n_later++] = number % DECIMAL_GROUP;

	const uint64_t first = decimal_split(number);

	out = decimal_write_split(out, first, (size_t)__builtin_ctzll(first) / 8);
	while (n_later > 0)
		out = decimal_write_split(out, decimal_split(later_groups[--n_later]), 0);
	return out;
}
