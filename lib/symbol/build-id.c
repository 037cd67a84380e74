#include "lib/symbol/build-id.h"

#include "lib/base/text.h"

#include <errno.h>
#include <stdio.h>

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text out = {};

	for (size_t i = 0; i < id->size; i++)
		snprintf(out.text + 2 * i, 3, "%02x", id->bytes[i]);
	return out;
}

int build_id_parse(const char *text, struct build_id *ret)
{
	const size_t length = strspn(text, "0123456789abcdefABCDEF");

	if (text[length] != '\0' || length % 2 != 0 || length / 2 > BUILD_ID_SIZE_MAX)
		return -EINVAL;
	*ret = (struct build_id){ .size = (uint8_t)(length / 2) };
	for (size_t i = 0; i < ret->size; i++) {
		const char digits[] = { text[2 * i], text[2 * i + 1], '\0' };
		uint64_t byte = 0;

		text_to_u64(digits, 16, &byte);
		ret->bytes[i] = (uint8_t)byte;
	}
	return 0;
}
