/*
 * The ranges of code that have an FDE, which is one function's entry in .eh_frame or .debug_frame.
 * Stripping leaves .eh_frame in, so they also tell where the functions of a stripped file are.
 */
#pragma once

#include "lib/symbol/parser/elf-section.h"

/* A zeroed struct is an empty list. */
struct fde_list {
	/* Sorted by their starts. */
	struct code_range *ranges;
	size_t count;
	/* Some entries could not be read. */
	bool is_damaged;
	/* .eh_frame_hdr was used to leave out what was not wanted. */
	bool is_indexed;
};

void fde_list_deinit(struct fde_list *list);

/* Lists at least those in the wanted range. Both fail only with -ENOMEM. */
int fde_list_read_eh_frame(struct fde_list *list, Elf *elf, struct code_range wanted);

/* libdw must have opened the file, which decompresses the section. */
int fde_list_read_debug_frame(struct fde_list *list, Elf *elf);

/* The range that has the address, or else the first after it, or else NULL. */
const struct code_range *fde_list_find(const struct fde_list *list, uint64_t address);
