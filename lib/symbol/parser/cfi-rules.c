#include "lib/symbol/parser/cfi-rules.h"

#include "lib/base/array.h"

#include <dwarf.h>

enum {
	/* libdw keeps every FDE that it has read, so .eh_frame is reopened after this many rules.
	 */
	RULES_BEFORE_REOPENING = 16 * 1024,
	NO_REGISTER = UINT8_MAX,
	INDEX_OPS = 4,
	/* DWARF's numbers. */
	X86_64_RBX = 3,
	X86_64_RBP = 6,
	ARM64_FP = 29
};

/* Where a frame has its caller's value of a register. */
struct saved_register {
	enum {
		SAVED_NOWHERE,
		SAVED_UNCHANGED,
		SAVED_AT_CFA,
		SAVED_AT_FP,
		SAVED_IN_REGISTER,
		SAVED_ELSEWHERE
	} place;
	/* An offset from the CFA, or a register. */
	int32_t number;
};

int cfi_rules_init_eh_frame(struct cfi_rules *rules, Elf *elf, uint16_t machine,
                            struct code_range wanted)
{
	*rules = (struct cfi_rules){ .machine = machine, .elf = elf, .cfi = dwarf_getcfi_elf(elf) };
	return fde_list_read_eh_frame(&rules->fdes, elf, wanted);
}

int cfi_rules_init_debug_frame(struct cfi_rules *rules, Elf *elf, uint16_t machine)
{
	static const char *const sections[] = { ".debug_frame", NULL };

	*rules = (struct cfi_rules){ .machine = machine, .dwarf = elf_open_dwarf(elf, sections) };
	rules->cfi = rules->dwarf ? dwarf_getcfi(rules->dwarf) : NULL;
	return rules->cfi ? fde_list_read_debug_frame(&rules->fdes, elf) : 0;
}

void cfi_rules_deinit(struct cfi_rules *rules)
{
	if (rules->elf)
		dwarf_cfi_end(rules->cfi);
	dwarf_end(rules->dwarf);
	fde_list_deinit(&rules->fdes);
}

/* From DWARF's number to an enum unwind_register, or else to perf's number. */
static uint8_t register_of(uint16_t machine, uint64_t number)
{
	static const uint8_t x86_64[] = { 0,  3,  2,  UNWIND_EXTRA, 4,  5,  UNWIND_FP, UNWIND_SP,
		                          16, 17, 18, 19,           20, 21, 22,        23 };
	static const uint8_t arm64_last[] = { UNWIND_FP, UNWIND_EXTRA, UNWIND_SP };

	if (machine == EM_X86_64)
		return number < ARRAY_SIZE(x86_64) ? x86_64[number] : NO_REGISTER;
	if (number < ARM64_FP)
		return (uint8_t)number;
	return number - ARM64_FP < ARRAY_SIZE(arm64_last) ? arm64_last[number - ARM64_FP]
	                                                  : NO_REGISTER;
}

static bool fits_32_bits(Dwarf_Word number)
{
	return (int64_t)number > INT32_MIN && (int64_t)number <= INT32_MAX;
}

/* Reads an operation that adds an offset to a register. Returns NO_REGISTER for any other. */
static uint8_t read_base(uint16_t machine, const Dwarf_Op *op, int32_t *ret_offset)
{
	const bool is_wide = op->atom == DW_OP_bregx;
	const Dwarf_Word offset = is_wide ? op->number2 : op->number;

	if ((!is_wide && (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31)) ||
	    !fits_32_bits(offset))
		return NO_REGISTER;
	*ret_offset = (int32_t)offset;
	return register_of(machine, is_wide ? op->number : (uint64_t)op->atom - DW_OP_breg0);
}

static struct saved_register find_saved(uint16_t machine, Dwarf_Frame *frame, int number)
{
	Dwarf_Op storage[3];
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	int32_t offset = 0;

	if (dwarf_frame_register(frame, number, storage, &ops, &count) < 0)
		return (struct saved_register){ .place = SAVED_ELSEWHERE };
	if (count == 0)
		return (struct saved_register){ .place = ops ? SAVED_NOWHERE : SAVED_UNCHANGED };
	if (count == 1 && ops[0].atom == DW_OP_regx)
		return (struct saved_register){ SAVED_IN_REGISTER,
			                        register_of(machine, ops[0].number) };
	if (count == 1 && ops[0].atom == DW_OP_call_frame_cfa)
		return (struct saved_register){ SAVED_AT_CFA, 0 };
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return (struct saved_register){ .place = SAVED_ELSEWHERE };
	if (ops[1].atom == DW_OP_plus_uconst && fits_32_bits(ops[1].number))
		return (struct saved_register){ SAVED_AT_CFA, (int32_t)ops[1].number };
	if (read_base(machine, &ops[1], &offset) == UNWIND_FP && offset == 0)
		return (struct saved_register){ .place = SAVED_AT_FP };
	return (struct saved_register){ .place = SAVED_ELSEWHERE };
}

/* OpenSSL's multiplication of big numbers adds "register * 8" for a frame of a variable size. */
static bool convert_index(uint16_t machine, const Dwarf_Op *ops, size_t count,
                          struct unwind_rule *rule)
{
	int32_t offset = 0;

	if (count < INDEX_OPS || ops[1].atom != DW_OP_lit8 || ops[2].atom != DW_OP_mul ||
	    ops[3].atom != DW_OP_plus)
		return false;
	rule->index_register = read_base(machine, &ops[0], &offset);
	rule->flags |= UNWIND_INDEXED;
	return rule->index_register != NO_REGISTER && offset == 0;
}

/* Compilers and OpenSSL write "register + offset, deref, add" for a stack that they realign. */
static bool convert_cfa(uint16_t machine, const Dwarf_Op *ops, size_t count,
                        struct unwind_rule *rule)
{
	size_t at = 1;

	if (count == 0)
		return false;
	rule->kind = UNWIND_CFA;
	rule->cfa_register = read_base(machine, &ops[0], &rule->cfa_offset);
	if (convert_index(machine, ops + at, count - at, rule))
		at += INDEX_OPS;
	if (at < count && ops[at].atom == DW_OP_deref) {
		rule->kind = UNWIND_CFA_INDIRECT;
		at++;
		if (at < count && ops[at].atom == DW_OP_plus_uconst && ops[at].number <= INT16_MAX)
			rule->cfa_addend = (int16_t)ops[at++].number;
	}
	return at == count && rule->cfa_register != NO_REGISTER;
}

/* Linkers write "rsp + 8 + ((rip & 15) >= N) * 8" for the PLT. Returns N, or 0 for another CFA. */
static uint64_t match_plt(const Dwarf_Op *ops, size_t count)
{
	static const uint8_t atoms[] = { DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, 0,
		                         DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,   DW_OP_plus };

	if (count != ARRAY_SIZE(atoms) || ops[0].number != 8 || ops[4].atom < DW_OP_lit0 ||
	    ops[4].atom > DW_OP_lit15)
		return 0;
	for (size_t i = 0; i < count; i++)
		if (atoms[i] != 0 && ops[i].atom != atoms[i])
			return 0;
	return (uint64_t)ops[4].atom - DW_OP_lit0;
}

static bool convert_return_address(uint16_t machine, struct saved_register saved, int number,
                                   struct unwind_rule *rule)
{
	if (saved.place == SAVED_UNCHANGED)
		saved = (struct saved_register){ SAVED_IN_REGISTER,
			                         register_of(machine, (uint64_t)number) };
	rule->ra_offset = saved.number;
	if (saved.place != SAVED_IN_REGISTER)
		return saved.place == SAVED_AT_CFA;
	rule->flags |= UNWIND_RA_IN_REGISTER;
	return saved.number != NO_REGISTER;
}

static void convert_registers(uint16_t machine, Dwarf_Frame *frame, struct unwind_rule *rule)
{
	const bool is_arm64 = machine == EM_AARCH64;
	const struct saved_register fp =
		find_saved(machine, frame, is_arm64 ? ARM64_FP : X86_64_RBP);

	if (fp.place == SAVED_AT_CFA && fp.number != 0)
		rule->fp_offset = fp.number;
	else if (fp.place == SAVED_AT_FP)
		rule->flags |= UNWIND_FP_AT_FP;
	else if (fp.place != SAVED_UNCHANGED)
		rule->flags |= UNWIND_LOSES_FP;
	if (is_arm64) {
		rule->flags |= UNWIND_LOSES_EXTRA;
		return;
	}

	const struct saved_register rbx = find_saved(machine, frame, X86_64_RBX);

	/* Some versions of libdw call rbx undefined where the entry does not mention it. */
	if (rbx.place == SAVED_AT_CFA && rbx.number < 0 && rbx.number >= INT16_MIN)
		rule->extra_offset = (int16_t)rbx.number;
	else if (rbx.place != SAVED_UNCHANGED && rbx.place != SAVED_NOWHERE)
		rule->flags |= UNWIND_LOSES_EXTRA;
}

static bool convert_frame(uint16_t machine, Dwarf_Frame *frame, struct rule_span *span)
{
	const struct unwind_rule sigreturn = rule_of_sigreturn(machine);
	struct unwind_rule rule = {};
	Dwarf_Addr end = 0;
	bool is_signal = false;
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	const int number = dwarf_frame_info(frame, NULL, &end, &is_signal);

	if (number < 0 || end <= span->start || dwarf_frame_cfa(frame, &ops, &count) < 0)
		return false;
	rule_span_end_at(span, end);

	const struct saved_register return_address = find_saved(machine, frame, number);
	const uint64_t plt_offset = machine == EM_X86_64 ? match_plt(ops, count) : 0;
	const bool has_cfa = convert_cfa(machine, ops, count, &rule);

	convert_registers(machine, frame, &rule);
	if (is_signal && (machine == EM_AARCH64 || rule.cfa_offset == sigreturn.cfa_offset))
		span->rule = sigreturn;
	else if (return_address.place == SAVED_NOWHERE)
		span->rule = (struct unwind_rule){ .kind = UNWIND_ENTRY };
	else if (plt_offset > 0)
		rule_span_of_plt(span, plt_offset);
	else if (has_cfa && convert_return_address(machine, return_address, number, &rule))
		span->rule = rule;
	else
		span->rule = (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	return true;
}

bool cfi_rules_find(struct cfi_rules *rules, struct rule_span *span)
{
	const struct code_range *fde = fde_list_find(&rules->fdes, span->start);
	_cleanup_free_ Dwarf_Frame *frame = NULL;

	if (!fde)
		return false;
	rule_span_end_at(span, fde->start);
	if (fde->start > span->start)
		return false;
	rule_span_end_at(span, fde->end);

	/* Without the index, libdw would read the whole section again. */
	if (rules->fdes.is_indexed && ++rules->n_found % RULES_BEFORE_REOPENING == 0) {
		dwarf_cfi_end(rules->cfi);
		rules->cfi = dwarf_getcfi_elf(rules->elf);
	}
	if (dwarf_cfi_addrframe(rules->cfi, span->start, &frame) == 0 &&
	    convert_frame(rules->machine, frame, span))
		return true;
	rules->fdes.is_damaged = true;
	span->rule = (struct unwind_rule){};
	return true;
}
