#include "lib/symbol/parser/elf-section.h"

#include "lib/base/text.h"

#include <endian.h>

static int check_elf(Elf *elf, struct pmud_error *error)
{
	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return error_set(error, -ENOEXEC, "it is not an ELF file");
	return 0;
}

int elf_open(int fd, Elf_Cmd how, Elf **ret, struct pmud_error *error)
{
	elf_version(EV_CURRENT);
	*ret = elf_begin(fd, how, NULL);
	return check_elf(*ret, error);
}

int elf_open_memory(char *bytes, size_t size, Elf **ret, struct pmud_error *error)
{
	elf_version(EV_CURRENT);
	*ret = elf_memory(bytes, size);
	return check_elf(*ret, error);
}

Elf_Scn *elf_section_find(Elf *elf, const char *name, GElf_Shdr *ret)
{
	size_t strings = 0;

	if (elf_getshdrstrndx(elf, &strings) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found =
			gelf_getshdr(section, ret) ? elf_strptr(elf, strings, ret->sh_name) : NULL;

		if (found && text_equal(found, name))
			return section;
	}
	return NULL;
}

const Elf_Data *elf_section_read(Elf *elf, const char *name, GElf_Shdr *ret)
{
	const Elf_Data *data = elf_rawdata(elf_section_find(elf, name, ret), NULL);

	return data && data->d_buf ? data : NULL;
}

static struct cursor cursor_over(Elf *elf, const void *bytes, size_t size)
{
	const bool is_big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;

	return (struct cursor){ bytes, size, .swap = is_big_endian != (BYTE_ORDER == BIG_ENDIAN) };
}

struct cursor elf_section_bytes(Elf *elf, const char *name, uint64_t *ret_address)
{
	GElf_Shdr header = {};
	const Elf_Data *data = elf_section_read(elf, name, &header);

	if (!data)
		return (struct cursor){ .failed = true };
	*ret_address = header.sh_addr;
	return cursor_over(elf, data->d_buf, data->d_size);
}

struct cursor elf_segment_bytes(Elf *elf, uint64_t address)
{
	size_t size = 0;
	const char *file = elf_rawfile(elf, &size);
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
		const uint64_t skipped = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && skipped < segment.p_filesz &&
		    segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset)
			return cursor_over(elf, file + segment.p_offset + skipped,
			                   segment.p_filesz - skipped);
	}
	return (struct cursor){ .failed = true };
}

uint64_t elf_segment_address(Elf *elf, uint64_t offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset >= segment.p_offset &&
		    offset - segment.p_offset < segment.p_filesz)
			return offset - segment.p_offset + segment.p_vaddr;
	return UINT64_MAX;
}

bool elf_segment_find(Elf *elf, uint32_t type, GElf_Phdr *ret)
{
	for (int i = 0; gelf_getphdr(elf, i, ret); i++)
		if (ret->p_type == type)
			return true;
	return false;
}

static bool is_listed(const char *name, const char *const *list)
{
	while (*list && !text_equal(*list, name))
		list++;
	return *list != NULL;
}

Dwarf *elf_open_dwarf(Elf *elf, const char *const *sections)
{
	size_t strings = 0;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &strings) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
		                           ? elf_strptr(elf, strings, header.sh_name)
		                           : NULL;

		header.sh_type = SHT_NOBITS;
		if (name && text_after(name, ".debug_") && !is_listed(name, sections))
			gelf_update_shdr(section, &header);
	}
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

bool elf_section_lacks_symtab(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
			return false;
	return true;
}
