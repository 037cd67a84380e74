#include "lib/symbol/parser/code-rules.h"

#include "lib/base/array.h"
#include "lib/base/text.h"

#include <endian.h>

enum {
	/* The dynamic loader's entry code is the longest. It calls the libraries' constructors. */
	ENTRY_SIZE_MAX = 128,
	FUNCTION_ALIGNMENT = 16,
	/*
	 * Only segments up to this size are searched for instructions. That includes every C
	 * library, and reading a larger one would take as much memory as it has code.
	 */
	SEARCHED_SIZE_MAX = 8 * 1024 * 1024,
	PATTERN_SIZE_MAX = 16,
	VDSO_SIZE_MAX = 16 * 1024
};

/* Only the first is a PLT whose stubs can call the dynamic loader. The last two are functions. */
static const char *const section_names[CODE_RULES_SECTIONS] = { ".plt",  ".plt.sec", ".plt.got",
	                                                        ".iplt", ".init",    ".fini" };

static struct code_range find_entry(Elf *elf, const GElf_Ehdr *header, const struct fde_list *fdes)
{
	const struct code_range *fde = fde_list_find(fdes, header->e_entry);
	const uint64_t end = header->e_entry + ENTRY_SIZE_MAX;
	GElf_Phdr interpreter;
	GElf_Shdr text;
	const bool is_program =
		header->e_type == ET_EXEC || elf_segment_find(elf, PT_INTERP, &interpreter);

	if (fde && fde->start <= header->e_entry)
		return is_program && fde->start == header->e_entry ? *fde : (struct code_range){};
	/* Older linkers give every library an entry point, at the start of its code. */
	if (header->e_entry == 0 || (!is_program && elf_section_find(elf, ".text", &text) &&
	                             text.sh_addr == header->e_entry))
		return (struct code_range){};
	if (fde && fde->start <= end)
		return (struct code_range){ header->e_entry, fde->start };
	/* Nothing tells where the next function begins, but none is this short. */
	return (struct code_range){ header->e_entry, header->e_entry + 2ULL * FUNCTION_ALIGNMENT };
}

void code_rules_init(struct code_rules *rules, Elf *elf, const GElf_Ehdr *header,
                     const struct fde_list *fdes)
{
	GElf_Shdr section;

	*rules = (struct code_rules){ .elf = elf,
		                      .machine = header->e_machine,
		                      .entry = find_entry(elf, header, fdes) };
	for (size_t i = 0; i < CODE_RULES_SECTIONS; i++)
		if (elf_section_find(elf, section_names[i], &section))
			rules->sections[i] =
				(struct code_range){ section.sh_addr,
				                     section.sh_addr + section.sh_size };
}

static bool is_in(struct code_range range, struct rule_span *span)
{
	rule_span_end_at(span, range.start);
	rule_span_end_at(span, range.end);
	return span->start >= range.start && span->start < range.end;
}

bool code_rules_find_entry(const struct code_rules *rules, struct rule_span *span)
{
	span->rule = (struct unwind_rule){ .kind = UNWIND_ENTRY };
	return is_in(rules->entry, span);
}

/* The first stub calls the dynamic loader for the others, and pushes with its first instruction. */
static void find_in_lazy_plt(const struct code_rules *rules, struct rule_span *span)
{
	const uint64_t first = rules->sections[0].start;

	if (rules->machine == EM_AARCH64) {
		is_in((struct code_range){ first, first + 4 }, span);
		span->rule = rule_of_leaf(
			EM_AARCH64,
			is_in((struct code_range){ first + 4, first + 32 }, span) ? 16 : 0);
	} else if (is_in((struct code_range){ first, first + 16 }, span)) {
		span->rule = rule_of_leaf(
			EM_X86_64, is_in((struct code_range){ first, first + 6 }, span) ? 8 : 16);
	} else {
		rule_span_of_plt(span, 11);
	}
}

static bool find_in_sections(const struct code_rules *rules, struct rule_span *span)
{
	for (size_t i = 0; i < CODE_RULES_SECTIONS; i++) {
		struct code_range range = rules->sections[i];

		/* A new process takes a page fault at the first instruction of these. */
		if (i >= CODE_RULES_SECTIONS - 2 && range.end > range.start)
			range.end = range.start + 1;
		if (!is_in(range, span))
			continue;
		span->rule = rule_of_leaf(rules->machine, 0);
		if (i == 0)
			find_in_lazy_plt(rules, span);
		return true;
	}
	return false;
}

static void find_exits(struct code_rules *rules)
{
	static const char *const names[] = { "exit", "pthread_exit" };
	GElf_Shdr header;
	GElf_Sym symbol;

	rules->knows_exits = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(rules->elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
			const char *name = elf_strptr(rules->elf, header.sh_link, symbol.st_name);

			for (size_t j = 0; name && j < ARRAY_SIZE(names); j++)
				if (symbol.st_shndx != SHN_UNDEF && text_equal(name, names[j]))
					rules->exits[j] = symbol.st_value;
		}
	}
}

static bool is_exit(struct code_rules *rules, uint64_t address)
{
	if (!rules->knows_exits)
		find_exits(rules);
	return address != 0 && (address == rules->exits[0] || address == rules->exits[1]);
}

static uint32_t word_at(const uint8_t *code)
{
	uint32_t word = 0;

	memcpy(&word, code, sizeof(word));
	return le32toh(word);
}

#define BEGINS_WITH(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

/*
 * These two look at PATTERN_SIZE_MAX bytes of code, and return for how many of them the rule holds,
 * or 0. A caller is looked up by the byte before its return address, so a pattern may begin there.
 */
static size_t match_x86_64(struct code_rules *rules, const uint8_t *code, uint64_t address,
                           struct unwind_rule *ret)
{
	/* nop; mov $SYS_rt_sigreturn, %rax; syscall */
	if (BEGINS_WITH(code, "\x90\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")) {
		*ret = rule_of_sigreturn(EM_X86_64);
		return 10;
	}
	/* glibc's clone() ends its entry before: syscall; test %rax, %rax; jl; jz; ret */
	if (BEGINS_WITH(code, "\x0f\x05\x48\x85\xc0\x7c") && code[7] == 0x74 && code[9] == 0xc3) {
		*ret = rule_of_leaf(EM_X86_64, 0);
		return 10;
	}
	/* One byte; [endbr64;] mov %rbx, %rsp; mov (%rsp), %rdi: where makecontext() returns to */
	if (BEGINS_WITH(code + (BEGINS_WITH(code + 1, "\xf3\x0f\x1e\xfa") ? 5 : 1),
	                "\x48\x89\xdc\x48\x8b\x3c\x24")) {
		*ret = (struct unwind_rule){ .kind = UNWIND_ENTRY };
		return 1;
	}
	/* GCC's frame_dummy() and __do_global_dtors_aux(), where a short process takes page faults
	 */
	if (address % FUNCTION_ALIGNMENT == 0 && (BEGINS_WITH(code, "\xf3\x0f\x1e\xfa\xe9") ||
	                                          BEGINS_WITH(code, "\xf3\x0f\x1e\xfa\x80\x3d"))) {
		*ret = rule_of_leaf(EM_X86_64, 0);
		return 5;
	}
	/* call *register, or *(register); move the result to %rdi; call exit or pthread_exit */
	if (code[0] != 0xff || (code[1] & 0x38) != 0x10)
		return 0;

	const size_t call = code[2] == 0x48 ? 5 : 4;
	const uint64_t target =
		address + call + 5 + (uint64_t)(int64_t)(int32_t)word_at(code + call + 1);

	*ret = (struct unwind_rule){ .kind = UNWIND_ENTRY };
	return code[call] == 0xe8 && is_exit(rules, target) ? call + 5 : 0;
}

static size_t match_arm64(struct code_rules *rules, const uint8_t *code, uint64_t address,
                          struct unwind_rule *ret)
{
	/* One byte; mov x8, #SYS_rt_sigreturn; svc #0 */
	if (address % 4 == 3 && word_at(code + 1) == 0xd2801168 &&
	    word_at(code + 5) == 0xd4000001) {
		*ret = rule_of_sigreturn(EM_AARCH64);
		return 9;
	}
	/* blr register; bl exit or pthread_exit */
	if (address % 4 != 0 || (word_at(code) & 0xfffffc1f) != 0xd63f0000 ||
	    word_at(code + 4) >> 26 != 0x25)
		return 0;

	const int64_t distance = (int32_t)(word_at(code + 4) << 6) >> 4;

	*ret = (struct unwind_rule){ .kind = UNWIND_ENTRY };
	return is_exit(rules, address + 4 + (uint64_t)distance) ? 8 : 0;
}

/* It begins before the span, whose start may be inside a pattern. */
static bool find_pattern(struct code_rules *rules, const GElf_Phdr *segment, struct rule_span *span)
{
	uint64_t at = span->start - MIN(span->start - segment->p_vaddr, PATTERN_SIZE_MAX);
	struct cursor code = elf_segment_bytes(rules->elf, at);

	for (; at < span->end && code.left > 0; at++, cursor_take(&code, 1, 1)) {
		uint8_t last[PATTERN_SIZE_MAX] = {};
		const uint8_t *bytes =
			code.left >= sizeof(last) ? code.at : memcpy(last, code.at, code.left);
		const size_t size = rules->machine == EM_AARCH64
		                            ? match_arm64(rules, bytes, at, &span->rule)
		                            : match_x86_64(rules, bytes, at, &span->rule);

		if (size > 0 && is_in((struct code_range){ at, at + size }, span))
			return true;
	}
	return false;
}

/* Whether the instruction is a call, or one of those by which a function makes room for a frame. */
static bool arm64_needs_frame(uint32_t instruction)
{
	static const struct {
		uint32_t mask;
		uint32_t value;
	} kinds[] = {
		{ 0xfc000000, 0x94000000 }, /* bl */
		{ 0xfffffc1f, 0xd63f0000 }, /* blr */
		{ 0xbf00001f, 0x9100001f }, /* add or sub sp, ..., #n */
		{ 0x3bc003e0, 0x298003e0 }, /* stp ..., [sp, #n]! */
		{ 0x3b200fe0, 0x38000fe0 }, /* str ..., [sp, #n]! */
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if ((instruction & kinds[i].mask) == kinds[i].value)
			return true;
	return false;
}

static bool is_arm64_leaf(const struct code_rules *rules, const GElf_Sym *symbol)
{
	struct cursor code = elf_segment_bytes(rules->elf, symbol->st_value);

	if (symbol->st_size > MIN(code.left, VDSO_SIZE_MAX))
		return false;
	for (uint64_t at = 0; at + 4 <= symbol->st_size; at += 4)
		if (arm64_needs_frame(word_at(code.at + at)))
			return false;
	return true;
}

/* arm64's vDSO has no unwind entries, and from a leaf the frame pointer would skip the caller. */
static bool is_in_vdso_leaf(const struct code_rules *rules, const GElf_Phdr *segment,
                            struct rule_span *span)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (rules->machine != EM_AARCH64 || segment->p_filesz > VDSO_SIZE_MAX)
		return false;

	Elf_Scn *section = elf_section_find(rules->elf, ".dynsym", &header);

	for (int i = 0; section && gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
		const struct code_range range = { symbol.st_value,
			                          symbol.st_value + symbol.st_size };

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && is_in(range, span))
			return is_arm64_leaf(rules, &symbol);
	}
	return false;
}

void code_rules_find(struct code_rules *rules, const GElf_Phdr *segment, struct rule_span *span)
{
	const bool is_padding =
		span->end - span->start < FUNCTION_ALIGNMENT && span->end % FUNCTION_ALIGNMENT == 0;

	if (find_in_sections(rules, span) ||
	    (segment->p_filesz <= SEARCHED_SIZE_MAX && find_pattern(rules, segment, span)))
		return;
	/* Padding never runs. With the rule that the next function begins with, it needs no row. */
	span->rule = (struct unwind_rule){};
	if (is_padding || is_in_vdso_leaf(rules, segment, span))
		span->rule = rule_of_leaf(rules->machine, 0);
}
