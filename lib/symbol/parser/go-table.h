/*
 * Reads a Go program's pclntab: the table that the runtime needs for its own tracebacks, and that
 * stripping therefore leaves in. It has each function's name, frame sizes, source lines and inlined
 * calls. This reads the formats of Go 1.18 and later, and trusts nothing in them.
 */
#pragma once

#include "lib/symbol/parser/elf-section.h"

enum {
	GO_HEADER_WORDS = 8,
	/* A function without a caller, and one that sets the stack pointer at will. */
	GO_FLAG_TOP_FRAME = 1 << 0,
	GO_FLAG_WRITES_SP = 1 << 1
};

struct go_table {
	Elf *elf;
	size_t word_size;
	/* From the header to the end of its section, and the header's address. */
	struct cursor bytes;
	uint64_t address;
	uint64_t header[GO_HEADER_WORDS];
	/* It has the layout of Go 1.20 and later. */
	bool is_go_1_20;
	/* The size of the shortest instruction. */
	uint8_t quantum;
	/* The address that the functions' offsets count from. */
	uint64_t text;
	size_t n_functions;
};

struct go_function {
	/* With the padding after it. */
	struct code_range code;
	const char *name;
	uint8_t flags;
	/* For go_values_of(). */
	uint32_t frame_sizes;
	uint32_t files;
	uint32_t lines;
	/* Where the source files of its compilation unit begin. */
	uint32_t unit;
	/* n_pcdata offsets for go_values_of(), then n_funcdata offsets of data, each a uint32_t. */
	struct cursor data;
	uint32_t n_pcdata;
	uint8_t n_funcdata;
};

/* Walks a value that changes with the address in a function. */
struct go_values {
	struct cursor rest;
	uint8_t quantum;
	bool is_first;
	/* The value holds up to this address. */
	uint64_t end;
	int32_t value;
};

/* False if the file has no such table. The Elf must outlive it. */
bool go_table_init(struct go_table *table, Elf *elf);

/* False after the last function, and for a damaged one. */
bool go_table_function(const struct go_table *table, size_t index, struct go_function *ret);

/* The index of the first function that ends after the address, or n_functions. */
size_t go_table_find(const struct go_table *table, uint64_t address);

/* A function's name by its offset, and a source file by its number. NULL if there is none. */
const char *go_table_name(const struct go_table *table, uint32_t offset);
const char *go_table_source(const struct go_table *table, const struct go_function *function,
                            int32_t number);

/* The address that the offsets of the functions' data count from, or 0. */
uint64_t go_table_find_funcdata(const struct go_table *table);

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
                              uint32_t offset);

/* Moves forward to the value at the address. False if the values end before it. */
bool go_values_seek(struct go_values *values, uint64_t address);
