/*
 * The messages between a parser_client and the symbol parser process, over a stream socket. Both
 * ends are the same program, so structs are sent as they are. The client trusts nothing in a reply,
 * because a hostile file may have taken over the parser.
 */
#pragma once

#include "lib/sample/record.h"

#include <time.h>

/* The parser's argv[0] and comm. */
#define PARSER_NAME "pmud-symbols"
/*
 * The first bytes of an extract: a compressed copy of an ELF file's symbols and source lines, which
 * may be sent in place of the file. See parser/extract.h.
 */
#define EXTRACT_MAGIC "pmudELF2"

enum {
	/* A longer name or path is cut. */
	PARSER_TEXT_MAX = 4096,
	PARSER_REPLY_MAX = 256 * 1024 * 1024,
	PARSER_FILES_MAX = 3,
	/* Calls that were inlined more deeply than this are left out. */
	PARSER_INLINES_MAX = 64
};

enum parser_op {
	/* The reply is a struct elf_identity. */
	PARSER_IDENTIFY,
	/*
	 * These reply with a struct parser_result for each offset. ELF files may have a debug file.
	 */
	PARSER_ELF_SYMBOLS,
	/* The first gives source lines and inlined calls, and the second only the latter. */
	PARSER_ELF_SRCLINES,
	PARSER_ELF_INLINES,
	/* For a debug file by itself, which has no offsets. It takes addresses in their place. */
	PARSER_DEBUG_SYMBOLS,
	PARSER_KALLSYMS,
	PARSER_PERF_MAP,
	/*
	 * These take no offsets, and reply with the zstd frame of symbols, or of source lines, for
	 * the file's extract. The first may have a debug file.
	 */
	PARSER_EXTRACT_SYMBOLS,
	PARSER_EXTRACT_LINES,
	/*
	 * The reply is an unwind table: see lib/unwind/table-format.h. It is empty if the table
	 * would exceed UNWIND_TABLE_SIZE_MAX. The file may have a debug file. With two offsets, the
	 * table need only cover the pages from the first up to the second.
	 */
	PARSER_UNWIND_TABLE
};

/*
 * The descriptors of the file, its debug file and the supplement of that are attached with
 * SCM_RIGHTS. n_offsets offsets, each a uint64_t, follow the struct.
 */
struct parser_request {
	uint32_t op;
	uint32_t n_offsets;
	/* For PARSER_KALLSYMS: see struct dso. */
	uint64_t ref_address;
	char ref_symbol[64];
	/* For PARSER_EXTRACT_LINES: the file's mtime when its symbols were extracted. */
	struct timespec modified;
};

/* size bytes follow: the results, or an error message if failed is set. */
struct parser_reply {
	uint32_t failed;
	uint32_t size;
};

struct elf_info {
	struct build_id build_id;
	/* The address of the first executable segment. */
	uint64_t text_address;
	/* A hash of the sizes of the file and its sections. It tells builds with one build-id
	 * apart. */
	uint64_t layout;
};

struct elf_identity {
	struct elf_info info;
	/* The file name in .gnu_debuglink, or "". */
	char debug_link[256];
	uint32_t is_stripped;
	/* From .gnu_debugaltlink: the file in which dwz has put a part of the DWARF, or "". */
	char supplement_link[256];
	struct build_id supplement_id;
};

enum {
	RESULT_HAS_ADDRESS = 1 << 0,
	/* Three strings follow: the symbol as stored, demangled, and demangled with parameters. */
	RESULT_NEW_SYMBOL = 1 << 1,
	/* The offset is in the same symbol as the last result that had one. */
	RESULT_SAME_SYMBOL = 1 << 2,
	/* The source file's path follows. */
	RESULT_HAS_SRCLINE = 1 << 3,
	/* The function has no name, but its unwind entry gives symbol_address. */
	RESULT_STRIPPED_SYMBOL = 1 << 4,
	/* The function is one of the first of a thread. */
	RESULT_IS_ENTRY = 1 << 5
};

/* Each string that follows it is a uint32_t size, and that many bytes including the NUL. */
struct parser_result {
	uint64_t address;
	uint64_t symbol_address;
	uint32_t line;
	uint16_t flags;
	/*
	 * That many inlined calls follow, the outermost first. Each has the three strings of a
	 * symbol, and the source file, or "", and uint32_t line of the call.
	 */
	uint16_t n_inlines;
};
