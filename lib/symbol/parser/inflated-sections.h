/*
 * Decompresses an ELF file's debug sections with ISA-L, which takes a third of the time that libelf
 * takes with zlib. A section that it cannot handle is left to libelf.
 */
#pragma once

#include <gelf.h>

/* It owns the sections' bytes, so it must outlive the Elf's use. A zeroed struct is empty. */
struct inflated_sections {
	void **contents;
	size_t count;
};

void inflated_sections_deinit(struct inflated_sections *sections);

/* Afterwards the Elf has the section uncompressed, if it exists. */
void inflated_sections_add(struct inflated_sections *sections, Elf *elf, const char *name);
