#include "lib/symbol/parser/elf-section.h"

#include "lib/base/text.h"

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

bool elf_section_lacks_symtab(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
			return false;
	return true;
}
