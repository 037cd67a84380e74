#include "cli/common/output.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/text.h"
#include "lib/client/snapshot.h"

#include <inttypes.h>
#include <stdarg.h>

void output_line(FILE *stream, const char *format, ...)
{
	_cleanup_(buffer_deinit) struct buffer printable = {};
	_cleanup_free_ char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);
	escape_printable(&printable, text ? text : "out of memory");

	/* This keeps stdout and stderr in order when both go to one pipe. */
	if (stream == stderr)
		fflush(stdout);
	fprintf(stream, "%s\n", buffer_text(&printable));
}

void output_paragraph(const char *prefix, const char *text, size_t room)
{
	const int indent = (int)strlen(prefix);

	for (; *(text += strspn(text, " ")) != '\0'; prefix = "") {
		const char *end = text + strlen(text);

		if ((size_t)(end - text) > room)
			end = memrchr(text, ' ', room + 1) ?: strchrnul(text, ' ');
		output_line(stdout, "%-*s%.*s", indent, prefix, (int)(end - text), text);
		text = end;
	}
}

/* file may be NULL, and line 0. */
static void output_problem(FILE *stream, const char *indent, const char *file, int64_t line,
                           const char *severity, const char *message)
{
	if (!file)
		output_line(stream, "%s%s: %s", indent, severity, message);
	else if (line == 0)
		output_line(stream, "%s%s: %s: %s", indent, file, severity, message);
	else
		output_line(stream, "%s%s:%" PRId64 ": %s: %s", indent, file, line, severity,
		            message);
}

void output_problems(FILE *stream, const char *indent, const json_t *object)
{
	MEMBER_FOREACH(problem, object, "problems")
		output_problem(stream, indent, json_string_value(json_object_get(problem, "file")),
		               member_integer(problem, "line"), member_string(problem, "severity"),
		               member_string(problem, "message"));
}

void output_diagnostics(const char *file, const struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < diagnostics->count; i++) {
		const struct diagnostic *item = &diagnostics->items[i];

		output_problem(stderr, "", file, item->line, severity_name(item->severity),
		               item->message);
	}
	if (diagnostics->omitted > 0)
		output_line(stderr, "%s: and %zu more problem%s", file, diagnostics->omitted,
		            diagnostics->omitted == 1 ? "" : "s");
}

/* Writes all but printable ASCII as \u escapes, since a terminal might act on those characters. */
void output_json_part(const char *text)
{
	const char *plain = text;

	while (*text != '\0') {
		uint32_t point = 0;

		if ((uint8_t)*text < 0x7f) {
			text++;
			continue;
		}
		fwrite(plain, 1, (size_t)(text - plain), stdout);

		const size_t length = escape_decode_utf8(text, &point);

		if (point > 0xffff)
			printf("\\u%04" PRIX32 "\\u%04" PRIX32, 0xd800 + ((point - 0x10000) >> 10),
			       0xdc00 + (point & 0x3ff));
		else
			printf("\\u%04" PRIX32, length > 0 ? point : 0xfffd);
		text += length > 0 ? length : 1;
		plain = text;
	}
	fputs(plain, stdout);
}

int output_json(const json_t *json)
{
	_cleanup_free_ char *text = json_dumps(json, JSON_COMPACT);

	if (!text)
		return output_failure("out of memory");
	output_json_part(text);
	putchar('\n');
	return EXIT_SUCCESS;
}

int output_json_text(const struct buffer *json)
{
	if (buffer_status(json) < 0)
		return output_failure("out of memory");
	output_json_part(buffer_text(json));
	putchar('\n');
	return EXIT_SUCCESS;
}

int output_snapshot_json(const struct pmud_snapshot *snapshot)
{
	_cleanup_json_ json_t *json = snapshot_to_json(snapshot);

	return output_json(json);
}
