/* Formats, parses and compares GNU build-ids, and reads the running kernel's. */
#pragma once

#include "lib/sample/record.h"

#include <string.h>

struct build_id_text {
	char text[2 * BUILD_ID_SIZE_MAX + 1];
};

/* Lower-case hexadecimal. Empty for a build-id that is unknown. */
struct build_id_text build_id_text(const struct build_id *id);

/* Accepts either case, and the empty string. Fails only with -EINVAL. */
int build_id_parse(const char *text, struct build_id *ret);

/* The running kernel's. Its size is 0 if /sys/kernel/notes does not have it. */
struct build_id build_id_of_kernel(void);

/* Ignores the sizes: old versions of perf pad a short build-id with zeros, and store no size. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}
