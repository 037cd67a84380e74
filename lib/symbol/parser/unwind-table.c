/*
 * Makes a file's unwind table, in the format of lib/unwind/table-format.h. It walks the executable
 * segments once, and takes each address's rule from the first source that has one. So it needs
 * little more memory than the table.
 */
#include "lib/base/array.h"
#include "lib/base/string-pool.h"
#include "lib/symbol/parser/cfi-rules.h"
#include "lib/symbol/parser/code-rules.h"
#include "lib/symbol/parser/go-rules.h"
#include "lib/symbol/parser/handlers.h"

struct rule_sources {
	struct go_rules go;
	struct cfi_rules eh_frame;
	struct cfi_rules debug_frame;
	struct code_rules code;
};

struct table_writer {
	struct unwind_header header;
	/* The table's three parts. */
	struct buffer pages;
	struct buffer rows;
	struct buffer rules;
	/* An entry for each rule, in the same order. The key is the rule's address in the pool. */
	struct hashmap rule_indexes;
	struct string_pool rule_pool;
	struct unwind_rule last_rule;
	/* The offset in the file up to which rules have been added. */
	uint64_t end;
};

static void rule_sources_deinit(struct rule_sources *sources)
{
	cfi_rules_deinit(&sources->eh_frame);
	cfi_rules_deinit(&sources->debug_frame);
}

static void table_writer_deinit(struct table_writer *writer)
{
	buffer_deinit(&writer->pages);
	buffer_deinit(&writer->rows);
	buffer_deinit(&writer->rules);
	hashmap_deinit(&writer->rule_indexes);
	string_pool_deinit(&writer->rule_pool);
}

static int index_of_rule(struct table_writer *writer, const struct unwind_rule *rule)
{
	const char *interned = string_pool_intern(&writer->rule_pool, rule, sizeof(*rule));
	const void *entry =
		interned ? hashmap_ensure(&writer->rule_indexes, (uintptr_t)interned, 0) : NULL;

	if (!entry)
		return -ENOMEM;
	if (writer->rule_indexes.count > writer->header.n_rules) {
		buffer_append(&writer->rules, (const char *)rule, sizeof(*rule));
		writer->header.n_rules++;
	}
	return writer->header.n_rules <= 1U << UNWIND_RULE_BITS
	               ? (int)hashmap_index(&writer->rule_indexes, entry)
	               : -EFBIG;
}

static size_t size_of_table(const struct table_writer *writer)
{
	return sizeof(writer->header) + writer->pages.length + writer->rows.length +
	       writer->rules.length;
}

/* Gives every page up to that one the index of the next row. */
static int begin_page(struct table_writer *writer, uint64_t page)
{
	if (page - writer->header.first_page > UNWIND_TABLE_SIZE_MAX / sizeof(uint32_t))
		return -EFBIG;
	while (!writer->pages.failed &&
	       writer->pages.length / sizeof(uint32_t) <= page - writer->header.first_page)
		buffer_append(&writer->pages, (const char *)&writer->header.n_rows,
		              sizeof(uint32_t));
	return size_of_table(writer) <= UNWIND_TABLE_SIZE_MAX ? 0 : -EFBIG;
}

static int add_row(struct table_writer *writer, uint64_t offset, const struct unwind_rule *rule)
{
	if (memcmp(rule, &writer->last_rule, sizeof(*rule)) == 0)
		return 0;

	const int index = index_of_rule(writer, rule);
	const int r = index < 0 ? index : begin_page(writer, offset >> UNWIND_PAGE_BITS);
	const uint32_t row = UNWIND_ROW(offset % UNWIND_PAGE_SIZE, (uint32_t)index);

	buffer_append(&writer->rows, (const char *)&row, sizeof(row));
	writer->header.n_rows++;
	writer->last_rule = *rule;
	return r;
}

/* The part of an executable segment that is in the range of offsets. Empty for other segments. */
static struct code_range offsets_in(const GElf_Phdr *segment, struct code_range offsets)
{
	if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
	    segment->p_vaddr > INT64_MAX || segment->p_filesz > INT64_MAX)
		return (struct code_range){};
	return (struct code_range){ MAX(offsets.start, segment->p_offset),
		                    MIN(offsets.end, segment->p_offset + segment->p_filesz) };
}

static int add_segment(struct table_writer *writer, struct rule_sources *sources,
                       const GElf_Phdr *segment, struct code_range offsets)
{
	const uint64_t bias = segment->p_vaddr - segment->p_offset;
	int r = offsets.start > writer->end ? add_row(writer, writer->end, &(struct unwind_rule){})
	                                    : 0;

	for (writer->end = offsets.start; r >= 0 && writer->end < offsets.end;) {
		struct rule_span span = { .start = writer->end + bias, .end = offsets.end + bias };

		if (!go_rules_find(&sources->go, &span) &&
		    !code_rules_find_entry(&sources->code, &span) &&
		    !cfi_rules_find(&sources->eh_frame, &span) &&
		    !cfi_rules_find(&sources->debug_frame, &span))
			code_rules_find(&sources->code, segment, &span);
		r = add_row(writer, writer->end, &span.rule);
		writer->end = span.end - bias;
	}
	return r;
}

static int add_segments(struct table_writer *writer, struct rule_sources *sources, Elf *elf,
                        struct code_range offsets)
{
	const uint64_t end_page = howmany(offsets.end, UNWIND_PAGE_SIZE);
	GElf_Phdr segment;
	int r = index_of_rule(writer, &writer->last_rule);

	writer->header.first_page = (uint32_t)(offsets.start >> UNWIND_PAGE_BITS);
	writer->header.n_pages = (uint32_t)(end_page - writer->header.first_page);
	writer->end = offsets.start;
	for (int i = 0; r >= 0 && gelf_getphdr(elf, i, &segment); i++) {
		const struct code_range part =
			offsets_in(&segment, (struct code_range){ writer->end, offsets.end });

		if (part.start < part.end)
			r = add_segment(writer, sources, &segment, part);
	}
	if (r >= 0 && writer->end < end_page * UNWIND_PAGE_SIZE)
		r = add_row(writer, writer->end, &(struct unwind_rule){});
	return r < 0 ? r : begin_page(writer, end_page);
}

/* The virtual addresses of the code in a range of offsets. */
static struct code_range addresses_of(Elf *elf, struct code_range offsets)
{
	struct code_range addresses = { UINT64_MAX, 0 };
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		const struct code_range part = offsets_in(&segment, offsets);
		const uint64_t bias = segment.p_vaddr - segment.p_offset;

		if (part.start < part.end)
			addresses = (struct code_range){ MIN(addresses.start, part.start + bias),
				                         MAX(addresses.end, part.end + bias) };
	}
	return addresses;
}

/* The whole pages that the request is for. Without offsets, those from the first code to the last.
 */
static struct code_range wanted_offsets(const struct parser_call *call, Elf *elf)
{
	struct code_range offsets = { UINT64_MAX, 0 };
	size_t size = 0;
	GElf_Phdr segment;

	elf_rawfile(elf, &size);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		const struct code_range part = offsets_in(&segment, (struct code_range){ 0, size });

		if (part.start < part.end)
			offsets = (struct code_range){ MIN(offsets.start, part.start),
				                       MAX(offsets.end, part.end) };
	}
	if (call->request.n_offsets == 2)
		offsets = (struct code_range){ MAX(offsets.start, call->offsets[0]),
			                       MIN(offsets.end, call->offsets[1]) };
	if (offsets.start >= offsets.end)
		return (struct code_range){};
	return (struct code_range){ offsets.start - offsets.start % UNWIND_PAGE_SIZE,
		                    MIN(size, roundup(offsets.end, (uint64_t)UNWIND_PAGE_SIZE)) };
}

/* Go's .debug_frame has only what its pclntab has. */
static int rule_sources_init(struct rule_sources *sources, Elf *elf, Elf *debug,
                             const GElf_Ehdr *header, struct code_range addresses)
{
	GElf_Shdr section;
	Elf *with_frames = elf_section_read(elf, ".debug_frame", &section) ? elf : debug;

	go_rules_init(&sources->go, elf, header->e_machine);
	if (cfi_rules_init_eh_frame(&sources->eh_frame, elf, header->e_machine, addresses) < 0)
		return -ENOMEM;
	if (!sources->go.is_go && elf_section_read(with_frames, ".debug_frame", &section) &&
	    cfi_rules_init_debug_frame(&sources->debug_frame, with_frames, header->e_machine) < 0)
		return -ENOMEM;
	code_rules_init(&sources->code, elf, header, &sources->eh_frame.fdes);
	return 0;
}

int handle_unwind_table(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(elf_endp) Elf *elf = NULL;
	_cleanup_(elf_endp) Elf *debug = NULL;
	_cleanup_(rule_sources_deinit) struct rule_sources sources = {};
	_cleanup_(table_writer_deinit) struct table_writer writer = {
		.rule_indexes = HASHMAP_OF(struct hash_key),
	};
	GElf_Ehdr header;
	int r = elf_open(call->fds[0], ELF_C_READ_MMAP, &elf, error);

	if (r < 0)
		return r;
	if (!gelf_getehdr(elf, &header) || gelf_getclass(elf) != ELFCLASS64 ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
		return error_set(error, -ENOEXEC, "it is for neither x86-64 nor arm64");
	if (call->fds[1] >= 0)
		elf_open(call->fds[1], ELF_C_READ_MMAP, &debug, NULL);

	const struct code_range offsets = wanted_offsets(call, elf);

	r = rule_sources_init(&sources, elf, debug, &header, addresses_of(elf, offsets));
	if (r >= 0)
		r = add_segments(&writer, &sources, elf, offsets);
	if (r == -EFBIG)
		return 0;
	if (r < 0 || writer.pages.failed || writer.rows.failed || writer.rules.failed)
		return error_oom(error);

	writer.header.machine = header.e_machine;
	writer.header.is_damaged = sources.go.is_damaged || sources.eh_frame.fdes.is_damaged ||
	                           sources.debug_frame.fdes.is_damaged;
	buffer_append(out, (const char *)&writer.header, sizeof(writer.header));
	buffer_append(out, writer.pages.data, writer.pages.length);
	buffer_append(out, buffer_text(&writer.rows), writer.rows.length);
	buffer_append(out, writer.rules.data, writer.rules.length);
	return 0;
}
