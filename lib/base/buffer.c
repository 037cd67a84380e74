#include "lib/base/buffer.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <stdarg.h>
#include <string.h>

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}

void buffer_clear(struct buffer *buffer)
{
	buffer->length = 0;
	buffer->failed = false;
	if (buffer->data)
		buffer->data[0] = '\0';
}

bool buffer_grow(struct buffer *buffer, size_t extra)
{
	if (buffer->failed)
		return false;

	const size_t capacity = MAX(buffer->capacity * 2, buffer->length + extra + 32);
	char *data = realloc(buffer->data, capacity);

	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	const int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		buffer->failed = true;
		return;
	}
	buffer_append(buffer, text, (size_t)length);
	free(text);
}

int buffer_status(const struct buffer *buffer)
{
	return buffer->failed ? -ENOMEM : 0;
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
	buffer_append(buffer, "", 0);

	char *text = buffer->failed ? NULL : TAKE(buffer->data);

	buffer_deinit(buffer);
	return text;
}
