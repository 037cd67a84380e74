#include "lib/config/diagnostics.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"

#include <stdarg.h>

void diagnostics_deinit(struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < diagnostics->count; i++)
		free(diagnostics->items[i].message);
	free(diagnostics->items);
	*diagnostics = (struct diagnostics){};
}

bool diagnostics_has(const struct diagnostics *diagnostics, uint32_t line, const char *message)
{
	for (size_t i = 0; i < diagnostics->count; i++)
		if (diagnostics->items[i].line == line &&
		    text_equal(diagnostics->items[i].message, message))
			return true;
	return false;
}

void diagnostics_add(struct diagnostics *diagnostics, enum severity severity, uint32_t line,
                     const char *format, ...)
{
	/* A flood of warnings must not hide the reason why a file is refused. */
	const bool has_room = diagnostics->count < DIAGNOSTICS_MAX || severity > diagnostics->worst;
	_cleanup_free_ char *message = NULL;
	va_list arguments;

	diagnostics->worst = MAX(diagnostics->worst, severity);
	va_start(arguments, format);
	if (has_room)
		message = text_vformat(format, arguments);
	va_end(arguments);
	if (message && diagnostics_has(diagnostics, line, message))
		return;

	struct diagnostic *item =
		message ? ARRAY_APPEND(diagnostics->items, diagnostics->count) : NULL;

	if (!item) {
		diagnostics->omitted++;
		return;
	}
	for (; item > diagnostics->items && item[-1].line > line; item--)
		*item = item[-1];
	*item = (struct diagnostic){ severity, line, TAKE(message) };
}

const char *severity_name(enum severity severity)
{
	return severity == SEVERITY_WARNING ? "warning" : "error";
}

static void write_problem(struct buffer *out, enum severity severity, const char *file,
                          uint32_t line, const char *message)
{
	json_begin_object(out, NULL);
	json_write_string(out, "severity", severity_name(severity));
	json_write_string(out, "message", message);
	if (file)
		json_write_string(out, "file", file);
	if (line > 0)
		json_write_count(out, "line", line);
	json_end_object(out);
}

void diagnostics_write_json(struct buffer *out, const char *file,
                            const struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < diagnostics->count; i++)
		write_problem(out, diagnostics->items[i].severity, file, diagnostics->items[i].line,
		              diagnostics->items[i].message);
	if (diagnostics->omitted > 0)
		write_problem(out, SEVERITY_WARNING, file, 0,
		              "there are more problems than are shown");
}
