#include "lib/symbol/parser/inflated-sections.h"

#include "lib/base/array.h"
#include "lib/symbol/parser/elf-section.h"

#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>

/* NULL unless the bytes decompress to exactly that size. */
static void *decompress(struct cursor packed, uint64_t size)
{
	/* No input grows by more than this factor. */
	const uint64_t ratio_max = 1032;
	const bool fits =
		size < UINT32_MAX && packed.left < UINT32_MAX && size / ratio_max <= packed.left;
	_cleanup_free_ struct inflate_state *state = malloc(sizeof(*state));
	_cleanup_free_ uint8_t *content = fits ? malloc(size + 1) : NULL;

	if (!state || !content)
		return NULL;
	isal_inflate_init(state);
	state->crc_flag = ISAL_ZLIB;
	state->next_in = (uint8_t *)packed.at;
	state->avail_in = (uint32_t)packed.left;
	state->next_out = content;
	state->avail_out = (uint32_t)size;
	if (isal_inflate_stateless(state) != ISAL_DECOMP_OK || state->total_out != size)
		return NULL;
	return TAKE(content);
}
#else
static void *decompress(struct cursor packed, uint64_t size)
{
	return NULL;
}
#endif

void inflated_sections_deinit(struct inflated_sections *sections)
{
	for (size_t i = 0; i < sections->count; i++)
		free(sections->contents[i]);
	free(sections->contents);
}

static void replace_data(Elf_Data *data, void *content, size_t size)
{
	data->d_buf = content;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
}

void inflated_sections_add(struct inflated_sections *sections, Elf *elf, const char *name)
{
	GElf_Shdr header;
	GElf_Chdr compression;
	Elf_Scn *section = elf_section_find(elf, name, &header);

	if (!section || !gelf_getchdr(section, &compression) ||
	    compression.ch_type != ELFCOMPRESS_ZLIB)
		return;

	struct cursor packed = elf_section_bytes(elf, name, &(uint64_t){ 0 });
	Elf_Data *converted = elf_getdata(section, NULL);

	cursor_take(&packed, 1, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));

	void **content = packed.failed || !converted
	                         ? NULL
	                         : ARRAY_APPEND(sections->contents, sections->count);

	if (content)
		*content = decompress(packed, compression.ch_size);
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = compression.ch_size;
	if (!content || !*content || !gelf_update_shdr(section, &header))
		return;
	/* Which of the two libdw reads depends on its version. */
	replace_data(elf_rawdata(section, NULL), *content, compression.ch_size);
	replace_data(converted, *content, compression.ch_size);
}
