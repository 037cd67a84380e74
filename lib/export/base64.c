#include "lib/export/base64.h"

#include <errno.h>
#include <stdint.h>
#include <sys/param.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buffer *out, const void *bytes, size_t size)
{
	char *room = buffer_room(out, (size + 2) / 3 * 4);
	const uint8_t *in = bytes;

	if (!room)
		return;
	for (size_t done = 0; done < size; done += 3) {
		const size_t count = MIN(size - done, 3);
		uint32_t group = 0;

		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)in[done + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*room++ = (char)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=');
	}
	buffer_commit(out, room);
}

int base64_decode(struct buffer *out, const char *text)
{
	const size_t padded = strlen(text);
	const size_t length = strcspn(text, "=");
	/* Each character's value plus one, or 0 if it is not in the alphabet. */
	uint8_t values[UINT8_MAX + 1] = {};
	uint32_t bits = 0;

	if (padded % 4 != 0 || padded - length > 2 || strspn(text + length, "=") != padded - length)
		return -EINVAL;
	for (uint8_t i = 0; i < 64; i++)
		values[(uint8_t)alphabet[i]] = i + 1;

	char *room = buffer_room(out, length);

	if (!room)
		return -ENOMEM;
	for (size_t i = 0; i < length; i++) {
		const uint32_t value = values[(uint8_t)text[i]];

		if (value == 0) {
			buffer_commit(out, out->data + out->length);
			return -EINVAL;
		}
		bits = bits << 6 | (value - 1);
		if (i % 4 != 0)
			*room++ = (char)(bits >> (6 - 2 * (i % 4)));
	}
	buffer_commit(out, room);
	return 0;
}
