#include "lib/symbol/build-id.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/sample/cursor.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/param.h>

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

struct build_id build_id_of_kernel(void)
{
	_cleanup_free_ char *bytes = NULL;
	struct cursor notes = {};
	struct build_id id = {};

	if (file_read(AT_FDCWD, "/sys/kernel/notes", 1 << 16, &bytes, &notes.left) < 0)
		return id;
	for (notes.at = (const uint8_t *)bytes; notes.left > 0 && id.size == 0;) {
		const uint64_t name_size = cursor_u32(&notes);
		const uint64_t size = cursor_u32(&notes);
		const uint32_t type = cursor_u32(&notes);
		const char *name = cursor_take(&notes, (name_size + 3) / 4, 4);
		const uint8_t *content = cursor_take(&notes, (size + 3) / 4, 4);

		if (name && content && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0) {
			id.size = (uint8_t)MIN(size, BUILD_ID_SIZE_MAX);
			memcpy(id.bytes, content, id.size);
		}
	}
	return id;
}
