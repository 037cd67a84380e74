/* Reads build-ids and symbols from ELF files and their extracts, with elfutils. */
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/symbol/parser/elf-section.h"
#include "lib/symbol/parser/extract.h"
#include "lib/symbol/parser/go-functions.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/symbol/parser/mini-debuginfo.h"
#include "lib/symbol/parser/symbol-table.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/param.h>

enum {
	PLT_ENTRY_SIZE = 16,
	FUNCTION_PADDING_MAX = 64
};

/* A chain of frame pointers that has one of these has reached the beginning of its thread. */
static const char *const entry_names[] = {
	"_start",
	"_dl_start",
	"_dl_start_user",
	"__libc_start_main",
	"__libc_start_call_main",
	"libc_start_main_stage2",
	"main",
	"start_thread",
	"runtime.goexit",
	"runtime.mstart",
	"runtime.rt0_go",
	"runtime.mcall",
	"runtime.morestack",
};

static struct build_id build_id_of(const void *bytes, ssize_t size)
{
	struct build_id id = { .size = (uint8_t)MIN(MAX(size, 0), BUILD_ID_SIZE_MAX) };

	if (id.size > 0)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

/* The section has a path and a build-id. */
static void identify_supplement(Elf *elf, struct elf_identity *identity)
{
	struct cursor link = elf_section_bytes(elf, ".gnu_debugaltlink", &(uint64_t){ 0 });
	const char *path =
		link.failed ? ""
			    : cursor_string(&link, strnlen((const char *)link.at, link.left) + 1);

	snprintf(identity->supplement_link, sizeof(identity->supplement_link), "%s", path);
	identity->supplement_id = build_id_of(link.at, (ssize_t)link.left);
}

static uint64_t hash_layout(Elf *elf)
{
	size_t size = 0;
	GElf_Shdr header;

	elf_rawfile(elf, &size);

	uint64_t hash = hash_add(0, size);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header))
			hash = hash_add(hash, header.sh_size);
	return hash | 1;
}

int handle_identify(struct parser_call *call, struct buffer *out, struct pmud_error *error)
{
	_cleanup_(extract_deinit) struct extract extract = {};
	_cleanup_(elf_endp) Elf *elf = NULL;
	struct elf_identity identity = {};
	const void *bytes = NULL;
	GElf_Word checksum = 0;
	GElf_Phdr segment;
	const int r = extract_open_elf(&extract, call->fds[0], &elf, error);

	if (r < 0)
		return r;

	const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

	identity.info.build_id = build_id_of(bytes, size);
	identity.info.layout = hash_layout(elf);
	identify_supplement(elf, &identity);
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

/* No call precedes these return addresses, but a caller is looked up by the byte before. */
static bool is_returned_to(const char *name)
{
	return text_equal(name, "__restore_rt") || text_equal(name, "__start_context") ||
	       text_equal(name, "__kernel_rt_sigreturn");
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

		symbol_table_add(table, &(struct table_symbol){ start - is_returned_to(name), end,
		                                                name, rank_of(&symbol, name),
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

/* The name may have a version after an @, and Go's assembly functions a suffix. */
static bool is_entry_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(entry_names); i++) {
		const char *rest = text_after(name, entry_names[i]);

		if (rest && (*rest == '\0' || *rest == '@' || text_equal(rest, ".abi0")))
			return true;
	}
	return false;
}

/* glibc's __libc_start_call_main() and start_thread() are static, but precede these two. */
static bool is_stripped_entry(const struct symbol_table *table, const struct fde_list *fdes,
                              const struct code_range *function)
{
	const struct code_range *next = fde_list_find(fdes, function->end);
	const struct table_symbol *symbol =
		next && next->start - function->end < FUNCTION_PADDING_MAX
			? symbol_table_find(table, next->start)
			: NULL;

	return symbol && (text_equal(symbol->name, "__libc_start_main") ||
	                  text_equal(symbol->name, "pthread_create"));
}

static void append_result(struct symbol_table *table, const struct fde_list *fdes, uint64_t entry,
                          uint64_t address, struct buffer *out)
{
	const struct table_symbol *symbol = symbol_table_find(table, address);
	const struct code_range *function = symbol ? NULL : fde_list_find(fdes, address);
	struct parser_result result = { .address = address };

	if (address != UINT64_MAX)
		result.flags |= RESULT_HAS_ADDRESS;
	if (symbol && is_entry_name(symbol->name))
		result.flags |= RESULT_IS_ENTRY;
	if (function && function->start <= address) {
		result.symbol_address = function->start;
		result.flags |= RESULT_STRIPPED_SYMBOL;
		if (function->start == entry || is_stripped_entry(table, fdes, function))
			result.flags |= RESULT_IS_ENTRY;
	}
	symbol_table_append_symbol(table, symbol, result, out);
}

/* Reads the unwind entries only if an address has no symbol. */
static int append_results(const struct parser_call *call, Elf *elf, struct extract *extract,
                          struct symbol_table *table, struct buffer *out)
{
	const struct code_range all = { 0, UINT64_MAX };
	bool has_fdes = extract->bytes != NULL;
	GElf_Ehdr header = {};
	GElf_Phdr interpreter;

	gelf_getehdr(elf, &header);
	if (header.e_type != ET_EXEC && !elf_segment_find(elf, PT_INTERP, &interpreter))
		header.e_entry = 0;
	for (size_t i = 0; i < call->request.n_offsets; i++) {
		const uint64_t address = call->request.op == PARSER_DEBUG_SYMBOLS
		                                 ? call->offsets[i]
		                                 : elf_segment_address(elf, call->offsets[i]);

		if (!has_fdes && !symbol_table_find(table, address)) {
			has_fdes = true;
			if (fde_list_read_eh_frame(&extract->fdes, elf, all) < 0)
				return -ENOMEM;
		}
		append_result(table, &extract->fdes, header.e_entry, address, out);
	}
	return 0;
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
	const int r = extract_open_elf(&extract, call->fds[0], &elf, error);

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
	if (symbol_table_sort(&table) < 0 || append_results(call, elf, &extract, &table, out) < 0)
		return error_oom(error);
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
