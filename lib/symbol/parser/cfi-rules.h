/* Unwind rules from DWARF's call frame information, which libdw evaluates. See rule-span.h. */
#pragma once

#include "lib/symbol/parser/fde-list.h"
#include "lib/symbol/parser/rule-span.h"

/* A zeroed struct has no rules. */
struct cfi_rules {
	uint16_t machine;
	struct fde_list fdes;
	Dwarf_CFI *cfi;
	/* For .eh_frame its file, and for .debug_frame its DWARF. The other is NULL. */
	Elf *elf;
	Dwarf *dwarf;
	/* How many rules libdw has given since cfi was opened. */
	size_t n_found;
};

/* The Elf must outlive the rules. Both fail only with -ENOMEM. */
int cfi_rules_init_eh_frame(struct cfi_rules *rules, Elf *elf, uint16_t machine,
                            struct code_range wanted);
int cfi_rules_init_debug_frame(struct cfi_rules *rules, Elf *elf, uint16_t machine);
void cfi_rules_deinit(struct cfi_rules *rules);

/* An entry that libdw refuses gives UNWIND_NO_RULE, and sets fdes.is_damaged. */
bool cfi_rules_find(struct cfi_rules *rules, struct rule_span *span);
