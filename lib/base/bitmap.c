#include "lib/base/bitmap.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

int bitmap_parse(const char *text, uint32_t limit, struct bitmap *ret)
{
	_cleanup_free_ char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return -ENOMEM;

	*ret = (struct bitmap){};
	while (rest && *rest != '\0') {
		char *last_text = strsep(&rest, ",");
		const char *first_text = strsep(&last_text, "-");
		uint64_t first = 0;
		uint64_t last = 0;

		if (text_to_u64(first_text, 10, &first) < 0 ||
		    text_to_u64(last_text ? last_text : first_text, 10, &last) < 0 || first > last)
			return -EINVAL;
		if (last >= limit || last >= BITMAP_BITS)
			return -ERANGE;
		for (uint64_t bit = first; bit <= last; bit++)
			ret->words[bit / 64] |= UINT64_C(1) << (bit % 64);
	}
	return 0;
}
