#include "lib/symbol/parser/go-functions.h"

#include "lib/base/array.h"
#include "lib/sample/cursor.h"
#include "lib/symbol/parser/elf-section.h"

#define MAGIC_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_GO_1_20 UINT32_C(0xfffffff1)

enum {
	LIST_SIZE_MAX = 128 * 1024 * 1024,
	/* The magic, two zero bytes, the size of the shortest instruction, and that of a word. */
	HEADER_PREFIX_SIZE = 8
};

/* The words of runtime.pcHeader, after its prefix. Offsets count from the header's start. */
enum {
	HEADER_N_FUNCTIONS = 0,
	HEADER_TEXT = 2,
	HEADER_NAMES_OFFSET = 3,
	HEADER_FUNCTIONS_OFFSET = 7,
	HEADER_WORDS
};

/* The words of runtime.moduledata. */
enum {
	MODULE_HEADER = 0,
	MODULE_FIRST_FUNCTION = 20,
	MODULE_TEXT = 22
};

struct pclntab {
	Elf *elf;
	size_t word_size;
	/* From the header to the end of its section, and the header's address. */
	struct cursor bytes;
	uint64_t address;
	uint64_t header[HEADER_WORDS];
};

static struct cursor bytes_from(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset, 1);
	return bytes;
}

static uint64_t read_word(const struct pclntab *table, struct cursor *bytes)
{
	return table->word_size == sizeof(uint64_t) ? cursor_u64(bytes) : cursor_u32(bytes);
}

static struct cursor section_bytes(Elf *elf, const char *name, uint64_t *ret_address)
{
	GElf_Shdr header = {};
	const Elf_Data *data = elf_section_read(elf, name, &header);

	if (!data)
		return (struct cursor){ .failed = true };
	*ret_address = header.sh_addr;
	return (struct cursor){
		.at = data->d_buf,
		.left = data->d_size,
		.swap = (elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB) !=
		        (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__),
	};
}

static bool read_header(struct pclntab *table)
{
	struct cursor bytes = table->bytes;
	const uint32_t magic = cursor_u32(&bytes);
	const uint8_t *prefix = cursor_take(&bytes, HEADER_PREFIX_SIZE - sizeof(magic), 1);

	if (!prefix || (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || prefix[0] != 0 ||
	    prefix[1] != 0 || prefix[3] != table->word_size)
		return false;
	for (size_t i = 0; i < HEADER_WORDS; i++)
		table->header[i] = read_word(table, &bytes);
	return !bytes.failed && table->header[HEADER_NAMES_OFFSET] < table->bytes.left &&
	       table->header[HEADER_FUNCTIONS_OFFSET] < table->bytes.left;
}

static bool find_table(struct pclntab *table)
{
	static const char *const own_sections[] = { ".gopclntab", ".data.rel.ro.gopclntab" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(own_sections); i++) {
		table->bytes = section_bytes(table->elf, own_sections[i], &table->address);
		if (!table->bytes.failed)
			return read_header(table);
	}
	if (!elf_section_find(table->elf, ".go.buildinfo", &header))
		return false;

	/* For position-independent code, an external linker merges the table into this section. */
	table->bytes = section_bytes(table->elf, ".data.rel.ro", &table->address);
	while (!table->bytes.failed && !read_header(table)) {
		cursor_take(&table->bytes, 1, table->word_size);
		table->address += table->word_size;
	}
	return !table->bytes.failed;
}

/* The addend of the relocation for that address, if it refers to no symbol. Otherwise 0. */
static uint64_t find_addend(Elf *elf, uint64_t address)
{
	GElf_Shdr header;
	GElf_Rela relocation;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; gelf_getrela(data, i, &relocation); i++)
			if (relocation.r_offset == address && GELF_R_SYM(relocation.r_info) == 0)
				return (uint64_t)relocation.r_addend;
	}
	return 0;
}

/* Some linkers store 0 for a pointer, and leave its value to a relocation. */
static uint64_t read_pointer(const struct pclntab *table, struct cursor bytes, uint64_t address,
                             size_t offset)
{
	bytes = bytes_from(bytes, offset);

	const uint64_t stored = read_word(table, &bytes);

	return stored != 0 || bytes.failed ? stored : find_addend(table->elf, address + offset);
}

/*
 * The address that the functions' offsets count from, or 0. It is not that of .text if C code was
 * linked in first. Since Go 1.26 it is only in the moduledata, which has a section of its own.
 */
static uint64_t find_text(const struct pclntab *table)
{
	const size_t word = table->word_size;
	uint64_t address = 0;
	const struct cursor module = section_bytes(table->elf, ".go.module", &address);

	if (module.failed)
		return read_pointer(table, table->bytes, table->address,
		                    HEADER_PREFIX_SIZE + HEADER_TEXT * word);

	struct cursor entries = bytes_from(table->bytes, table->header[HEADER_FUNCTIONS_OFFSET]);
	const uint64_t text = read_pointer(table, module, address, MODULE_TEXT * word);

	/* Go does not promise this layout, so two other members must have the expected values. */
	if (read_pointer(table, module, address, MODULE_HEADER * word) != table->address ||
	    read_pointer(table, module, address, MODULE_FIRST_FUNCTION * word) !=
	            text + cursor_u32(&entries))
		return 0;
	return text;
}

static bool is_code(Elf *elf, uint64_t start, uint64_t end)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && start < end &&
		    start >= segment.p_vaddr && end - segment.p_vaddr <= segment.p_memsz)
			return true;
	return false;
}

/*
 * The table of functions has two uint32_t for each: the offset of its code, and that of its
 * runtime._func. One more offset ends the last. A _func begins with the offset of the code again,
 * and that of the name.
 */
static bool copy_functions(const struct pclntab *table, uint64_t text, struct buffer *list)
{
	const struct cursor names = bytes_from(table->bytes, table->header[HEADER_NAMES_OFFSET]);
	const struct cursor all = bytes_from(table->bytes, table->header[HEADER_FUNCTIONS_OFFSET]);
	struct cursor entries = all;
	const uint32_t first = cursor_u32(&entries);
	uint32_t start = first;

	for (uint64_t i = 0; i < table->header[HEADER_N_FUNCTIONS]; i++) {
		struct cursor function = bytes_from(all, cursor_u32(&entries));
		const uint32_t end = cursor_u32(&entries);
		const uint32_t start_again = cursor_u32(&function);
		const struct cursor name = bytes_from(names, cursor_u32(&function));

		if (entries.failed || function.failed || name.failed || start_again != start ||
		    end < start || !memchr(name.at, '\0', name.left) ||
		    list->length > LIST_SIZE_MAX)
			return false;
		if (end > start && *name.at != '\0') {
			buffer_append(list, (const char *)(uint64_t[]){ text + start, text + end },
			              2 * sizeof(uint64_t));
			symbol_table_append_string(list, (const char *)name.at, "");
		}
		start = end;
	}
	return !list->failed && is_code(table->elf, text + first, text + start);
}

void go_functions_read(Elf *elf, struct buffer *list)
{
	struct pclntab table = { .elf = elf,
		                 .word_size = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT) };
	const uint64_t text = table.word_size > 0 && find_table(&table) ? find_text(&table) : 0;

	if (text != 0 && !copy_functions(&table, text, list))
		buffer_clear(list);
}

void go_functions_add_symbols(const struct buffer *list, struct symbol_table *table)
{
	struct cursor rest = { .at = (const uint8_t *)list->data, .left = list->length };

	while (rest.left > 0) {
		struct table_symbol symbol = { .is_sized = true };

		symbol.start = cursor_u64(&rest);
		symbol.end = cursor_u64(&rest);
		symbol.name = cursor_sized_string(&rest);
		if (!rest.failed)
			symbol_table_add(table, &symbol);
	}
}
