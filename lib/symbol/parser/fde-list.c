#include "lib/symbol/parser/fde-list.h"

#include "lib/base/array.h"
#include "lib/base/bisect.h"
#include "lib/base/sort.h"

#include <dwarf.h>

enum {
	/* A pointer's encoding is a format, and what it is relative to. */
	ENCODING_FORMAT = 0x0f,
	ENCODING_BASE = 0x70,
	/* In .eh_frame_hdr: the offsets of a function and of its FDE, from the header. */
	INDEX_ENTRY_SIZE = 8
};

struct frame_section {
	Elf *elf;
	struct cursor bytes;
	uint64_t address;
	bool is_eh_frame;
	/* Most FDEs have the same CIE as the one before. It gives the encoding of their addresses.
	 */
	Dwarf_Off cie;
	uint8_t encoding;
};

/* The table in .eh_frame_hdr, which is sorted by address. */
struct frame_index {
	struct cursor entries;
	size_t count;
	uint64_t address;
	uint64_t eh_frame_address;
};

void fde_list_deinit(struct fde_list *list)
{
	free(TAKE(list->ranges));
}

static uint64_t read_number(Elf *elf, struct cursor *bytes, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return gelf_getclass(elf) == ELFCLASS64 ? cursor_u64(bytes) : cursor_u32(bytes);
	case DW_EH_PE_udata4:
		return cursor_u32(bytes);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int64_t)(int32_t)cursor_u32(bytes);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(bytes);
	default:
		bytes->failed = true;
		return 0;
	}
}

/* address is where the pointer is stored. */
static uint64_t read_pointer(Elf *elf, struct cursor *bytes, uint8_t encoding, uint64_t address)
{
	const uint64_t number = read_number(elf, bytes, encoding);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return address + number;
	bytes->failed |= (encoding & ENCODING_BASE) != 0;
	return number;
}

static uint8_t read_encoding(struct cursor *bytes)
{
	const uint8_t *byte = cursor_take(bytes, 1, 1);

	return byte ? *byte : DW_EH_PE_omit;
}

static int read_entry(const struct frame_section *section, Dwarf_Off offset, Dwarf_Off *ret_next,
                      Dwarf_CFI_Entry *ret)
{
	Elf_Data data = { .d_buf = (void *)section->bytes.at, .d_size = section->bytes.left };

	if (offset > section->bytes.left)
		return -1;
	return dwarf_next_cfi((const unsigned char *)elf_getident(section->elf, NULL), &data,
	                      section->is_eh_frame, offset, ret_next, ret);
}

/* Each letter of a CIE's augmentation may have data. That of R is the encoding. */
static uint8_t encoding_of_cie(const struct frame_section *section, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next = 0;

	if (read_entry(section, offset, &next, &entry) != 0 || !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;

	struct cursor data = { entry.cie.augmentation_data, entry.cie.augmentation_data_size,
		               .swap = section->bytes.swap };

	for (const char *letter = entry.cie.augmentation; *letter != '\0'; letter++) {
		if (*letter == 'R')
			return read_encoding(&data);
		if (*letter == 'L')
			read_encoding(&data);
		if (*letter == 'P')
			read_number(section->elf, &data, read_encoding(&data));
	}
	return DW_EH_PE_absptr;
}

static int add_fde(struct fde_list *list, struct frame_section *section, const Dwarf_FDE *fde)
{
	struct cursor fields = { fde->start, (size_t)(fde->end - fde->start),
		                 .swap = section->bytes.swap };

	if (section->cie != fde->CIE_pointer)
		section->encoding = encoding_of_cie(section, fde->CIE_pointer);
	section->cie = fde->CIE_pointer;

	const uint64_t start =
		read_pointer(section->elf, &fields, section->encoding,
	                     section->address + (uint64_t)(fde->start - section->bytes.at));
	const uint64_t end = start + read_number(section->elf, &fields, section->encoding);

	list->is_damaged |= fields.failed;
	/* A linker moves the code that it drops to 0, or to the last address. */
	if (fields.failed || start == 0 || end <= start)
		return 0;

	struct code_range *range = ARRAY_APPEND(list->ranges, list->count);

	if (!range)
		return -ENOMEM;
	*range = (struct code_range){ start, end };
	return 0;
}

static int sort_ranges(struct fde_list *list)
{
	return sort_by_key(list->ranges, list->count, sizeof(*list->ranges));
}

static int add_all(struct fde_list *list, struct frame_section *section)
{
	for (Dwarf_Off offset = 0, next = 0; offset < section->bytes.left; offset = next) {
		Dwarf_CFI_Entry entry;
		const int r = read_entry(section, offset, &next, &entry);

		if (r == 0 && !dwarf_cfi_cie_p(&entry) && add_fde(list, section, &entry.fde) < 0)
			return -ENOMEM;
		list->is_damaged |= r < 0;
		if (r > 0 || next <= offset)
			break;
	}
	return sort_ranges(list);
}

static bool read_index(Elf *elf, struct frame_index *ret)
{
	GElf_Phdr segment;

	if (!elf_segment_find(elf, PT_GNU_EH_FRAME, &segment))
		return false;

	struct cursor bytes = elf_segment_bytes(elf, segment.p_vaddr);
	/* The version, and the encodings of the pointer, the count and the entries. */
	const uint8_t *header = cursor_take(&bytes, 4, 1);

	if (!header || header[0] != 1)
		return false;
	ret->address = segment.p_vaddr;
	ret->eh_frame_address = read_pointer(elf, &bytes, header[1], segment.p_vaddr + 4);
	ret->count = (size_t)read_number(elf, &bytes, header[2]);
	ret->entries = bytes;
	return cursor_take(&bytes, ret->count, INDEX_ENTRY_SIZE) && !bytes.failed &&
	       header[3] == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

/* Returns the function's address, and gives that of its FDE. */
static uint64_t index_entry(Elf *elf, const struct frame_index *index, size_t i, uint64_t *ret_fde)
{
	struct cursor entry = index->entries;

	cursor_take(&entry, i, INDEX_ENTRY_SIZE);

	const uint64_t function = index->address + read_number(elf, &entry, DW_EH_PE_sdata4);

	*ret_fde = index->address + read_number(elf, &entry, DW_EH_PE_sdata4);
	return function;
}

static int add_indexed(struct fde_list *list, struct frame_section *section,
                       const struct frame_index *index, struct code_range wanted)
{
	uint64_t fde = 0;
	size_t first = 0;

	for (size_t high = index->count; first + 1 < high;) {
		const size_t middle = (first + high) / 2;

		if (index_entry(section->elf, index, middle, &fde) <= wanted.start)
			first = middle;
		else
			high = middle;
	}
	for (size_t i = first; i < index->count; i++) {
		const uint64_t function = index_entry(section->elf, index, i, &fde);
		Dwarf_CFI_Entry entry;
		Dwarf_Off next = 0;

		if (read_entry(section, fde - section->address, &next, &entry) != 0 ||
		    dwarf_cfi_cie_p(&entry))
			list->is_damaged = true;
		else if (add_fde(list, section, &entry.fde) < 0)
			return -ENOMEM;
		/* One more is listed, so that the gap before it has its true size. */
		if (function >= wanted.end)
			break;
	}
	list->is_indexed = true;
	return sort_ranges(list);
}

int fde_list_read_eh_frame(struct fde_list *list, Elf *elf, struct code_range wanted)
{
	struct frame_section section = { .elf = elf, .is_eh_frame = true, .cie = UINT64_MAX };
	struct frame_index index = {};
	const bool has_index = read_index(elf, &index);

	section.bytes = elf_section_bytes(elf, ".eh_frame", &section.address);
	if (section.bytes.failed && has_index) {
		section.address = index.eh_frame_address;
		section.bytes = elf_segment_bytes(elf, section.address);
	}
	if (section.bytes.failed)
		return 0;
	return has_index ? add_indexed(list, &section, &index, wanted) : add_all(list, &section);
}

int fde_list_read_debug_frame(struct fde_list *list, Elf *elf)
{
	struct frame_section section = { .elf = elf, .cie = UINT64_MAX };

	section.bytes = elf_section_bytes(elf, ".debug_frame", &section.address);
	return section.bytes.failed ? 0 : add_all(list, &section);
}

const struct code_range *fde_list_find(const struct fde_list *list, uint64_t address)
{
	const size_t above =
		bisect_above(list->ranges, list->count, sizeof(*list->ranges), address);

	if (above > 0 && address < list->ranges[above - 1].end)
		return &list->ranges[above - 1];
	return above < list->count ? &list->ranges[above] : NULL;
}
