#include "lib/symbol/parser/go-table.h"

#include "lib/base/array.h"

#define MAGIC_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_GO_1_20 UINT32_C(0xfffffff1)

enum {
	/* The magic, two zero bytes, the size of the shortest instruction, and that of a word. */
	HEADER_PREFIX_SIZE = 8,
	/* An entry in the table of functions: the offsets of its code and of its runtime._func. */
	ENTRY_SIZE = 8
};

/* The words of runtime.pcHeader, after its prefix. Offsets count from the header's start. */
enum {
	HEADER_N_FUNCTIONS = 0,
	HEADER_TEXT = 2,
	HEADER_NAMES_OFFSET,
	HEADER_UNITS_OFFSET,
	HEADER_FILES_OFFSET,
	HEADER_VALUES_OFFSET,
	HEADER_FUNCTIONS_OFFSET
};

/* The words of runtime.moduledata. */
enum {
	MODULE_HEADER = 0,
	MODULE_FIRST_FUNCTION = 20,
	MODULE_TEXT = 22,
	/* Two words later since Go 1.20. */
	MODULE_FUNCDATA = 38
};

static struct cursor bytes_from(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset, 1);
	return bytes;
}

static uint64_t read_word(const struct go_table *table, struct cursor *bytes)
{
	return table->word_size == sizeof(uint64_t) ? cursor_u64(bytes) : cursor_u32(bytes);
}

static bool read_header(struct go_table *table)
{
	struct cursor bytes = table->bytes;
	const uint32_t magic = cursor_u32(&bytes);
	const uint8_t *prefix = cursor_take(&bytes, HEADER_PREFIX_SIZE - sizeof(magic), 1);

	if (!prefix || (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || prefix[0] != 0 ||
	    prefix[1] != 0 || prefix[3] != table->word_size)
		return false;
	table->is_go_1_20 = magic == MAGIC_GO_1_20;
	table->quantum = prefix[2];
	for (size_t i = 0; i < GO_HEADER_WORDS; i++)
		table->header[i] = read_word(table, &bytes);
	return !bytes.failed && table->header[HEADER_NAMES_OFFSET] < table->bytes.left &&
	       table->header[HEADER_FUNCTIONS_OFFSET] < table->bytes.left;
}

static bool find_table(struct go_table *table)
{
	static const char *const own_sections[] = { ".gopclntab", ".data.rel.ro.gopclntab" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(own_sections); i++) {
		table->bytes = elf_section_bytes(table->elf, own_sections[i], &table->address);
		if (!table->bytes.failed)
			return read_header(table);
	}
	if (!elf_section_find(table->elf, ".go.buildinfo", &header))
		return false;

	/* For position-independent code, an external linker merges the table into this section. */
	table->bytes = elf_section_bytes(table->elf, ".data.rel.ro", &table->address);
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
static uint64_t read_pointer(const struct go_table *table, struct cursor bytes, uint64_t address,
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
static uint64_t find_text(const struct go_table *table)
{
	const size_t word = table->word_size;
	uint64_t address = 0;
	const struct cursor module = elf_section_bytes(table->elf, ".go.module", &address);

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

static struct cursor part_from(const struct go_table *table, size_t header_word, uint64_t offset)
{
	return bytes_from(bytes_from(table->bytes, table->header[header_word]), offset);
}

bool go_table_init(struct go_table *table, Elf *elf)
{
	*table = (struct go_table){ .elf = elf,
		                    .word_size = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT) };
	table->text = table->word_size > 0 && find_table(table) ? find_text(table) : 0;
	if (table->text == 0 || table->header[HEADER_N_FUNCTIONS] > table->bytes.left / ENTRY_SIZE)
		return false;
	table->n_functions = table->header[HEADER_N_FUNCTIONS];
	return true;
}

static const char *string_at(struct cursor bytes)
{
	return !bytes.failed && memchr(bytes.at, '\0', bytes.left) ? (const char *)bytes.at : NULL;
}

const char *go_table_name(const struct go_table *table, uint32_t offset)
{
	return string_at(part_from(table, HEADER_NAMES_OFFSET, offset));
}

const char *go_table_source(const struct go_table *table, const struct go_function *function,
                            int32_t number)
{
	struct cursor slot =
		part_from(table, HEADER_UNITS_OFFSET,
	                  ((uint64_t)function->unit + (uint32_t)number) * sizeof(uint32_t));
	const uint32_t offset = cursor_u32(&slot);

	return slot.failed ? NULL : string_at(part_from(table, HEADER_FILES_OFFSET, offset));
}

/* The rest of a runtime._func, after the offsets of its code and its name. */
static void read_details(const struct go_table *table, struct cursor fields,
                         struct go_function *ret)
{
	cursor_take(&fields, 2, sizeof(uint32_t));
	ret->frame_sizes = cursor_u32(&fields);
	ret->files = cursor_u32(&fields);
	ret->lines = cursor_u32(&fields);
	ret->n_pcdata = cursor_u32(&fields);
	ret->unit = cursor_u32(&fields);
	cursor_take(&fields, table->is_go_1_20, sizeof(uint32_t));

	const uint8_t *last = cursor_take(&fields, 4, 1);

	ret->flags = last ? last[1] : 0;
	ret->n_funcdata = last ? last[3] : 0;
	ret->data = fields;
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *ret)
{
	struct cursor entry = part_from(table, HEADER_FUNCTIONS_OFFSET, index * ENTRY_SIZE);
	const uint32_t start = cursor_u32(&entry);
	struct cursor fields = part_from(table, HEADER_FUNCTIONS_OFFSET, cursor_u32(&entry));
	/* One more offset ends the last function. */
	const uint32_t end = cursor_u32(&entry);
	const uint32_t start_again = cursor_u32(&fields);

	*ret = (struct go_function){ .code = { table->text + start, table->text + end },
		                     .name = go_table_name(table, cursor_u32(&fields)) };
	read_details(table, fields, ret);
	return index < table->n_functions && !entry.failed && !fields.failed && ret->name &&
	       start_again == start && end >= start;
}

size_t go_table_find(const struct go_table *table, uint64_t address)
{
	size_t low = 0;

	for (size_t high = table->n_functions; low < high;) {
		const size_t middle = (low + high) / 2;
		struct cursor next =
			part_from(table, HEADER_FUNCTIONS_OFFSET, (middle + 1) * ENTRY_SIZE);

		if (table->text + cursor_u32(&next) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Whether the module's words at that address describe this table. */
static bool is_module(const struct go_table *table, struct cursor words)
{
	struct cursor text = bytes_from(words, MODULE_TEXT * table->word_size);

	return read_word(table, &words) == table->address && read_word(table, &text) == table->text;
}

uint64_t go_table_find_funcdata(const struct go_table *table)
{
	const size_t offset = (MODULE_FUNCDATA + 2 * (size_t)table->is_go_1_20) * table->word_size;
	uint64_t address = 0;
	struct cursor words = elf_section_bytes(table->elf, ".go.module", &address);

	if (words.failed)
		words = elf_section_bytes(table->elf, ".noptrdata", &address);
	for (; !words.failed && !is_module(table, words); address += table->word_size)
		cursor_take(&words, 1, table->word_size);
	return words.failed ? 0 : read_pointer(table, words, address, offset);
}

static uint32_t read_varint(struct cursor *bytes)
{
	uint32_t number = 0;

	for (uint32_t shift = 0; shift < 32; shift += 7) {
		const uint8_t *byte = cursor_take(bytes, 1, 1);

		number |= byte ? (uint32_t)(*byte & 0x7f) << shift : 0;
		if (!byte || *byte < 0x80)
			break;
	}
	return number;
}

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
                              uint32_t offset)
{
	struct go_values values = { .rest = part_from(table, HEADER_VALUES_OFFSET, offset),
		                    .quantum = table->quantum,
		                    .end = function->code.start,
		                    .value = -1,
		                    .is_first = true };

	values.rest.failed |= offset == 0;
	return values;
}

/* Each run is the change of the value, with its sign in the lowest bit, and then its length. */
bool go_values_seek(struct go_values *values, uint64_t address)
{
	while (!values->rest.failed && values->end <= address) {
		const uint32_t change = read_varint(&values->rest);

		values->rest.failed |= change == 0 && !values->is_first;
		values->value = (int32_t)((uint32_t)values->value + (-(change & 1) ^ change >> 1));
		values->end += (uint64_t)read_varint(&values->rest) * values->quantum;
		values->is_first = false;
	}
	return !values->rest.failed;
}
