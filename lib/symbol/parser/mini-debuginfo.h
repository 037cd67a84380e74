/*
 * MiniDebugInfo, as gdb calls it: an ELF file of the symbols that .dynsym lacks, compressed with xz
 * in the section .gnu_debugdata. Fedora and RHEL leave one in each stripped file.
 */
#pragma once

#include "lib/base/buffer.h"

#include <libelf.h>

#define MINI_DEBUGINFO_SECTION ".gnu_debugdata"

/*
 * Decompresses it into the empty buffer, which must outlive the result. NULL if the file has none,
 * or if it is damaged, too large or of another build.
 */
Elf *mini_debuginfo_open(Elf *elf, struct buffer *image);
