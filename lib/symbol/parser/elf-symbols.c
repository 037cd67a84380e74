/* Reads build-ids, symbols and source lines from ELF files and their extracts, with elfutils. */
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/symbol/parser/elf-section.h"
#include "lib/symbol/parser/extract.h"
#include "lib/symbol/parser/go-functions.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/symbol/parser/line-table.h"
#include "lib/symbol/parser/mini-debuginfo.h"
#include "lib/symbol/parser/symbol-table.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	PLT_ENTRY_SIZE = 16,
	/*
	 * Files up to this size are copied into memory. The DWARF of a larger one might exceed
	 * RLIMIT_DATA, so it is mapped.
	 */
	COPIED_FILE_SIZE_MAX = 512 * 1024 * 1024
};

/* The extract must outlive the result. */
static int open_elf_or_extract(int fd, struct extract *extract, Elf **ret, struct pmud_error *error)
{
	const int r = extract_init(extract, fd, error);

	if (r < 0)
		return r;
	if (!extract->bytes)
		return elf_open(fd, ELF_C_READ_MMAP, ret, error);
	return elf_open_memory(extract->image.bytes, extract->image.size, ret, error);
}

int handle_identify(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(extract_deinit) struct extract extract = {};
	_cleanup_(elf_endp) Elf *elf = NULL;
	struct elf_identity identity = {};
	const void *bytes = NULL;
	GElf_Word checksum = 0;
	GElf_Phdr segment;
	const int r = open_elf_or_extract(call->fds[0], &extract, &elf, error);

	if (r < 0)
		return r;

	const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

	if (size > 0) {
		identity.info.build_id.size = (uint8_t)MIN(size, BUILD_ID_SIZE_MAX);
		memcpy(identity.info.build_id.bytes, bytes, identity.info.build_id.size);
	}
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
			identity.info.text_address = segment.p_vaddr;
			break;
		}
	}
	identity.is_stripped = elf_section_lacks_symtab(elf) && !extract.debug.bytes;
	snprintf(identity.debug_link, sizeof(identity.debug_link), "%s", link ? link : "");
	buffer_append(out, (const char *)&identity, sizeof(identity));
	return 0;
}

/* Turns an offset in the file into a virtual address, by the PT_LOAD segments. */
static struct parser_result offset_to_address(Elf *elf, uint64_t offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset >= segment.p_offset &&
		    offset - segment.p_offset < segment.p_filesz)
			return (struct parser_result){
				.address = offset - segment.p_offset + segment.p_vaddr,
				.flags = RESULT_HAS_ADDRESS,
			};
	return (struct parser_result){ .address = UINT64_MAX };
}

/* Ranks aliases as perf does: with a size, not weak, global, few underscores, a long name. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	const uint32_t binding = GELF_ST_BIND(symbol->st_info);
	const uint32_t underscores = (uint32_t)strspn(name, "_");
	const uint32_t length = (uint32_t)strnlen(name, PARSER_TEXT_MAX);

	return (uint32_t)(symbol->st_size > 0) << 30 | (uint32_t)(binding != STB_WEAK) << 29 |
	       (uint32_t)(binding == STB_GLOBAL) << 28 | (255 - MIN(underscores, 255)) << 16 |
	       length;
}

static void add_symbols(struct symbol_table *table, Elf *elf, Elf_Scn *section, size_t strings,
                        bool is_arm)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);
		GElf_Shdr code;

		if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &code) ||
		    !(code.sh_flags & SHF_EXECINSTR))
			continue;

		const char *name = elf_strptr(elf, strings, symbol.st_name);
		/* The lowest bit marks Thumb code. */
		const uint64_t start = symbol.st_value & ~(uint64_t)is_arm;

		/* Arm's $x and $d only mark code and data, and are not names. */
		if (!name || *name == '\0' || (*name == '$' && type == STT_NOTYPE))
			continue;

		const bool is_sized = symbol.st_size > 0;
		const uint64_t end =
			is_sized ? start + symbol.st_size : code.sh_addr + code.sh_size;

		symbol_table_add(table,
		                 &(struct table_symbol){ start, end, name, rank_of(&symbol, name),
		                                         .is_sized = is_sized });
	}
}

static void add_symbol_tables(struct symbol_table *table, Elf *elf, bool is_arm)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			add_symbols(table, elf, section, header.sh_link, is_arm);
}

/*
 * Adds a symbol for each PLT stub. On x86-64 and arm64 the stubs are in the order of their slots in
 * the GOT, and end the section.
 */
static void add_plt(struct symbol_table *table, Elf *elf, uint64_t header_size)
{
	GElf_Shdr plt;
	GElf_Shdr header = {};
	GElf_Rela relocation;
	Elf_Data *relocations = elf_getdata(elf_section_find(elf, ".rela.plt", &header), NULL);
	Elf_Scn *symbols = relocations ? elf_getscn(elf, header.sh_link) : NULL;
	uint64_t first_slot = UINT64_MAX;
	int count = 0;

	if (elf_section_find(elf, ".plt.sec", &plt))
		header_size = 0;
	else if (!elf_section_find(elf, ".plt", &plt))
		return;
	if (!gelf_getshdr(symbols, &header))
		return;
	for (; gelf_getrela(relocations, count, &relocation); count++)
		first_slot = MIN(first_slot, relocation.r_offset);
	if (plt.sh_size != header_size + (uint64_t)count * PLT_ENTRY_SIZE)
		return;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		const uint64_t slot = (relocation.r_offset - first_slot) / sizeof(uint64_t);
		const uint64_t start = plt.sh_addr + header_size + slot * PLT_ENTRY_SIZE;
		GElf_Sym symbol;
		const char *name = gelf_getsym(elf_getdata(symbols, NULL),
		                               (int)GELF_R_SYM(relocation.r_info), &symbol)
		                           ? elf_strptr(elf, header.sh_link, symbol.st_name)
		                           : NULL;

		if (name && *name != '\0' && slot < (uint64_t)count)
			symbol_table_add(
				table, &(struct table_symbol){ start, start + PLT_ENTRY_SIZE, name,
			                                       .is_sized = true, .is_plt = true });
	}
}

int handle_elf_symbols(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(extract_deinit) struct extract extract = {};
	_cleanup_(elf_endp) Elf *elf = NULL;
	_cleanup_(elf_endp) Elf *debug = NULL;
	_cleanup_(buffer_deinit) struct buffer mini_image = {};
	_cleanup_(elf_endp) Elf *mini = NULL;
	_cleanup_(buffer_deinit) struct buffer go_functions = {};
	_cleanup_(symbol_table_deinit) struct symbol_table table = {};
	GElf_Ehdr header = {};
	const int r = open_elf_or_extract(call->fds[0], &extract, &elf, error);

	if (r < 0)
		return r;
	gelf_getehdr(elf, &header);
	add_symbol_tables(&table, elf, header.e_machine == EM_ARM);
	if (call->fds[1] >= 0)
		elf_open(call->fds[1], ELF_C_READ_MMAP, &debug, NULL);
	else if (extract.debug.bytes)
		debug = elf_memory(extract.debug.bytes, extract.debug.size);
	if (debug)
		add_symbol_tables(&table, debug, header.e_machine == EM_ARM);
	if (elf_section_lacks_symtab(elf))
		mini = mini_debuginfo_open(elf, &mini_image);
	if (mini)
		add_symbol_tables(&table, mini, header.e_machine == EM_ARM);
	if (!extract.bytes && elf_section_lacks_symtab(elf))
		go_functions_read(elf, &go_functions);
	go_functions_add_symbols(extract.bytes ? &extract.go_functions : &go_functions, &table);
	if (header.e_machine == EM_X86_64 || header.e_machine == EM_AARCH64)
		add_plt(&table, elf, header.e_machine == EM_X86_64 ? 16 : 32);
	if (symbol_table_sort(&table) < 0)
		return error_oom(error);

	for (size_t i = 0; i < call->request.n_offsets; i++)
		symbol_table_append_result(&table, offset_to_address(elf, call->offsets[i]), out);
	return 0;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct srcline *a = left;
	const struct srcline *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static int compare_orders(const void *left, const void *right)
{
	const struct srcline *a = left;
	const struct srcline *b = right;

	return (a->order > b->order) - (a->order < b->order);
}

static void append_srcline(const struct srcline *line, struct buffer *out)
{
	const struct parser_result result = { .line = line->number,
		                              .flags = line->source ? RESULT_HAS_SRCLINE : 0 };

	buffer_append(out, (const char *)&result, sizeof(result));
	if (line->source)
		symbol_table_append_string(out, line->source, "");
}

static Dwarf *open_line_dwarf(Elf *elf)
{
	static const char *const sections[] = {
		".debug_info",        ".debug_abbrev",
		".debug_line",        ".debug_line_str",
		".debug_str",         ".debug_addr",
		".debug_ranges",      ".debug_rnglists",
		".debug_str_offsets", NULL,
	};

	return elf_open_dwarf(elf, sections);
}

int handle_elf_srclines(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	const size_t count = call->request.n_offsets;
	_cleanup_free_ struct srcline *wanted = calloc(count, sizeof(*wanted));
	_cleanup_(extract_deinit) struct extract extract = {};
	_cleanup_(buffer_deinit) struct buffer table = {};
	_cleanup_(elf_endp) Elf *elf = NULL;
	_cleanup_(elf_endp) Elf *debug = NULL;
	_cleanup_(dwarf_endp) Dwarf *dwarf = NULL;
	int r = wanted ? open_elf_or_extract(call->fds[0], &extract, &elf, error)
	               : error_oom(error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < count; i++)
		wanted[i] = (struct srcline){
			.address = offset_to_address(elf, call->offsets[i]).address, .order = i
		};
	if (call->fds[1] >= 0 && elf_open(call->fds[1], ELF_C_READ_MMAP, &debug, NULL) >= 0)
		dwarf = open_line_dwarf(debug);
	if (!dwarf && !extract.bytes)
		dwarf = open_line_dwarf(elf);
	if (!dwarf && extract.bytes)
		r = extract_read_lines(&extract, &table, error);
	if (r < 0)
		return r;

	qsort(wanted, count, sizeof(*wanted), compare_addresses);
	if (dwarf)
		line_table_find_in_dwarf(dwarf, wanted, count);
	else if (line_table_find(&table, wanted, count) < 0)
		return error_oom(error);
	qsort(wanted, count, sizeof(*wanted), compare_orders);

	for (size_t i = 0; i < count; i++)
		append_srcline(&wanted[i], out);
	return 0;
}

int handle_extract_symbols(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(elf_endp) Elf *elf = NULL;
	_cleanup_(elf_endp) Elf *debug = NULL;
	int r = elf_open(call->fds[0], ELF_C_READ_MMAP, &elf, error);

	if (r >= 0 && call->fds[1] >= 0)
		r = elf_open(call->fds[1], ELF_C_READ_MMAP, &debug, error);
	return r < 0 ? r : extract_write_symbols(elf, debug, out, error);
}

/*
 * Closes the file before decoding, which can take seconds, so as not to keep open the file of a
 * program that has exited.
 */
int handle_extract_lines(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer table = {};
	_cleanup_(elf_endp) Elf *elf = NULL;
	struct stat status;
	const bool is_copied =
		fstat(call->fds[0], &status) == 0 && status.st_size <= COPIED_FILE_SIZE_MAX;
	const int r = elf_open(call->fds[0], is_copied ? ELF_C_READ : ELF_C_READ_MMAP, &elf, error);

	if (r < 0)
		return r;

	/* This reads the sections, which the Elf then keeps in memory. */
	Dwarf *dwarf = open_line_dwarf(elf);
	const bool has_dwarf = dwarf != NULL;

	dwarf_end(dwarf);
	if (fstat(call->fds[0], &status) < 0 ||
	    status.st_mtim.tv_sec != call->request.modified.tv_sec ||
	    status.st_mtim.tv_nsec != call->request.modified.tv_nsec)
		return error_set(error, -ESTALE, "it was overwritten");
	elf_cntl(elf, ELF_C_FDDONE);
	closep(&call->fds[0]);
	if (has_dwarf)
		line_table_write(elf, &table);
	return extract_write_frame(&table, out, error);
}
