/* Opens an ELF file, and finds its sections and segments. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/sample/cursor.h"

#include <elfutils/libdw.h>
#include <gelf.h>

DEFINE_CLEANUP(Elf *, elf_end)
DEFINE_CLEANUP(Dwarf *, dwarf_end)

/* The addresses from start up to end, which is not one of them. */
struct code_range {
	uint64_t start;
	uint64_t end;
};

/* Both fail with -ENOEXEC if it is not an ELF file. *ret must be ended even then. */
int elf_open(int fd, Elf_Cmd how, Elf **ret, struct pmud_error *error);
int elf_open_memory(char *bytes, size_t size, Elf **ret, struct pmud_error *error);

/* The first section with that name, and its header. NULL if there is none. */
Elf_Scn *elf_section_find(Elf *elf, const char *name, GElf_Shdr *ret);

/* The same section's bytes as the file has them. NULL also if it has none there. */
const Elf_Data *elf_section_read(Elf *elf, const char *name, GElf_Shdr *ret);

/* The same as a cursor in the file's byte order, which has failed if there are none. */
struct cursor elf_section_bytes(Elf *elf, const char *name, uint64_t *ret_address);

/* The bytes from a virtual address to the end of its segment, in the same form. */
struct cursor elf_segment_bytes(Elf *elf, uint64_t address);

/* The virtual address of an offset in the file, or UINT64_MAX if it is in no segment. */
uint64_t elf_segment_address(Elf *elf, uint64_t offset);

/* The first segment of that type. */
bool elf_segment_find(Elf *elf, uint32_t type, GElf_Phdr *ret);

/* Whether the file is stripped. */
bool elf_section_lacks_symtab(Elf *elf);

/*
 * Opens the DWARF with only the sections of a list that ends with NULL, and hides the others for
 * good. libdw would decompress every section that it knows. NULL if the file has no DWARF.
 */
Dwarf *elf_open_dwarf(Elf *elf, const char *const *sections);
