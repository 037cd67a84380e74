#include "lib/sample/record-source.h"

#include "lib/base/cleanup.h"

int record_source_note(struct record_source *source, const char *format, ...)
{
	_cleanup_free_ char *note = NULL;
	va_list arguments;

	va_start(arguments, format);
	note = text_vformat(format, arguments);
	va_end(arguments);
	if (!note)
		return -ENOMEM;
	return text_list_contains(&source->notes, note) ? 0
	                                                : text_list_add(&source->notes, "%s", note);
}
