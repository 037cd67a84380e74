#include "lib/symbol/parser/mini-debuginfo.h"

#include "lib/symbol/parser/elf-section.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>

enum {
	IMAGE_SIZE_MAX = 128 * 1024 * 1024,
	/* The output of xz -9 needs 65 MiB. */
	DECODER_MEMORY_MAX = 128 * 1024 * 1024,
	CHUNK_SIZE = 64 * 1024
};

static bool decompress(const Elf_Data *data, struct buffer *image)
{
	_cleanup_(lzma_end)
		lzma_stream stream = { .next_in = data->d_buf, .avail_in = data->d_size };
	lzma_ret r = lzma_stream_decoder(&stream, DECODER_MEMORY_MAX, 0);

	while (r == LZMA_OK) {
		stream.next_out = (uint8_t *)buffer_room(image, CHUNK_SIZE);
		stream.avail_out = CHUNK_SIZE;
		if (!stream.next_out)
			return false;
		r = lzma_code(&stream, LZMA_FINISH);
		buffer_commit(image, (char *)stream.next_out);
		if (image->length > IMAGE_SIZE_MAX)
			return false;
	}
	return r == LZMA_STREAM_END;
}

static bool build_ids_differ(Elf *a, Elf *b)
{
	const void *a_bytes = NULL;
	const void *b_bytes = NULL;
	const ssize_t a_size = dwelf_elf_gnu_build_id(a, &a_bytes);
	const ssize_t b_size = dwelf_elf_gnu_build_id(b, &b_bytes);

	return a_size > 0 && b_size > 0 &&
	       (a_size != b_size || memcmp(a_bytes, b_bytes, (size_t)a_size) != 0);
}

Elf *mini_debuginfo_open(Elf *elf, struct buffer *image)
{
	GElf_Shdr header;
	const Elf_Data *data = elf_section_read(elf, MINI_DEBUGINFO_SECTION, &header);

	if (!data || !decompress(data, image))
		return NULL;

	_cleanup_(elf_endp) Elf *mini = elf_memory(image->data, image->length);

	return elf_kind(mini) == ELF_K_ELF && !build_ids_differ(elf, mini) ? TAKE(mini) : NULL;
}
