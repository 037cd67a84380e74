#include "lib/export/pprof-limits.h"

#include "lib/base/escape.h"

#define ELLIPSIS "..."

static bool is_inside_character(char byte)
{
	return ((uint8_t)byte & 0xc0) == 0x80;
}

void pprof_limits_fit_label(struct buffer *out, const char *value)
{
	escape_printable(out, value);
	if (out->length <= PPROF_LABEL_SIZE_MAX)
		return;

	const char *end = out->data + out->length;
	const char *kept = end - (PPROF_LABEL_SIZE_MAX - strlen(ELLIPSIS));
	char *start = mempcpy(out->data, ELLIPSIS, strlen(ELLIPSIS));

	while (is_inside_character(*kept))
		kept++;
	memmove(start, kept, (size_t)(end - kept));
	buffer_commit(out, start + (end - kept));
}
