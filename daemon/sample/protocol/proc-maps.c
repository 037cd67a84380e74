#include "daemon/sample/protocol/proc-maps.h"

#include "lib/base/text.h"

/* Takes a number, and the separator that follows it, off the start of the line. */
static bool parse_number(char **line, const char *separator, uint32_t base, uint64_t *ret)
{
	const char *field = strsep(line, separator);

	return field && text_to_u64(field, base, ret) >= 0;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_line(char *line, struct record_mmap *ret)
{
	uint64_t end = 0;
	uint64_t major = 0;
	uint64_t minor = 0;

	*ret = (struct record_mmap){};
	if (!parse_number(&line, "-", 16, &ret->start) || !parse_number(&line, " ", 16, &end))
		return false;

	const char *permissions = strsep(&line, " ");

	if (!parse_number(&line, " ", 16, &ret->offset) || !parse_number(&line, ":", 16, &major) ||
	    !parse_number(&line, " ", 16, &minor) || !parse_number(&line, " ", 10, &ret->inode))
		return false;

	const char *path = line ? line + strspn(line, " ") : "";

	ret->length = end - ret->start;
	ret->major = (uint32_t)major;
	ret->minor = (uint32_t)minor;
	ret->executable = strchr(permissions, 'x');
	ret->writable = strchr(permissions, 'w');
	ret->shared = strchr(permissions, 's');
	/* The name that PERF_RECORD_MMAP2 gives to anonymous memory. */
	ret->path = *path != '\0' ? path : "//anon";
	return true;
}

bool proc_maps_next(char **text, struct record_mmap *ret)
{
	while (*text)
		if (parse_line(strsep(text, "\n"), ret))
			return true;
	return false;
}
