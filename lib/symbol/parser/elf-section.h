/* Finds the sections of an ELF file. */
#pragma once

#include "lib/base/cleanup.h"

#include <gelf.h>
#include <stdbool.h>

DEFINE_CLEANUP(Elf *, elf_end)

/* The first section with that name, and its header. NULL if there is none. */
Elf_Scn *elf_section_find(Elf *elf, const char *name, GElf_Shdr *ret);

/* The same section's bytes as the file has them. NULL also if it has none there. */
const Elf_Data *elf_section_read(Elf *elf, const char *name, GElf_Shdr *ret);

/* Whether the file is stripped. */
bool elf_section_lacks_symtab(Elf *elf);
