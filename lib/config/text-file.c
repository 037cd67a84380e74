#include "lib/config/text-file.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <iconv.h>

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_NO_BREAK_SPACE "\xc2\xa0"

static int convert_utf16(char **text, size_t *size, struct pmud_error *error)
{
	const size_t capacity = *size * 2;
	_cleanup_free_ char *converted = calloc(1, capacity + 1);
	size_t room = capacity;
	char *out = converted;
	char *in = *text;

	if (!converted)
		return error_oom(error);

	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return error_set(error, -EILSEQ, "the file is UTF-16; save it as UTF-8");

	const size_t r = iconv(converter, &in, size, &out, &room);

	iconv_close(converter);
	if (r == (size_t)-1)
		return error_set(error, -EILSEQ, "the file is damaged UTF-16; save it as UTF-8");
	free(*text);
	*text = TAKE(converted);
	*size = capacity - room;
	return 0;
}

void text_file_normalise(char *text)
{
	char *out = text;

	while (*text != '\0') {
		/* A byte order mark can occur in the middle, where two files were concatenated. */
		if (text_after(text, UTF8_BOM)) {
			text += strlen(UTF8_BOM);
		} else if (text_after(text, UTF8_NO_BREAK_SPACE)) {
			text += strlen(UTF8_NO_BREAK_SPACE);
			*out++ = ' ';
		} else if (*text == '\r') {
			text += text[1] == '\n' ? 2 : 1;
			*out++ = '\n';
		} else {
			*out++ = *text++;
		}
	}
	*out = '\0';
}

static int read_text(const char *path, char **ret, struct stat *ret_status,
                     struct pmud_error *error)
{
	_cleanup_free_ char *text = NULL;
	size_t size = 0;
	int r = file_read_with_status(AT_FDCWD, path, TEXT_FILE_SIZE_MAX, &text, &size, ret_status);

	if (r == -EFBIG)
		return error_set(error, r, "the file is larger than %d KiB",
		                 TEXT_FILE_SIZE_MAX / 1024);
	if (r < 0)
		return error_set(error, r, "cannot read the file: %s",
		                 r == -EBADFD ? "not a regular file" : strerror(-r));

	if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff")) {
		r = convert_utf16(&text, &size, error);
		if (r < 0)
			return r;
	}
	if (strlen(text) != size)
		return error_set(error, -EILSEQ, "byte %zu is NUL: this is not a UTF-8 text file",
		                 strlen(text));

	text_file_normalise(text);
	*ret = TAKE(text);
	return 0;
}

char *text_file_load(const char *path, struct diagnostics *diagnostics)
{
	return text_file_load_with_status(path, &(struct stat){}, diagnostics);
}

char *text_file_load_with_status(const char *path, struct stat *ret_status,
                                 struct diagnostics *diagnostics)
{
	struct pmud_error error;
	char *text = NULL;

	if (read_text(path, &text, ret_status, &error) < 0)
		diagnostics_fail(diagnostics, 0, "%s", error.message);
	return text;
}
