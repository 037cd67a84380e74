/*
 * Unwind rules for well-known code that has no unwind entry, found by its place in the file or by
 * its instructions: the entry point, the PLT, the return from a signal, and the calls by which musl
 * starts main() and threads. See rule-span.h.
 */
#pragma once

#include "lib/symbol/parser/fde-list.h"
#include "lib/symbol/parser/rule-span.h"

enum {
	CODE_RULES_SECTIONS = 6
};

struct code_rules {
	Elf *elf;
	uint16_t machine;
	/* The code at the ELF header's entry point, or an empty range. */
	struct code_range entry;
	/* The PLTs, .init and .fini. */
	struct code_range sections[CODE_RULES_SECTIONS];
	/* The addresses of exit() and pthread_exit() if the file defines them, once they are
	 * needed. */
	uint64_t exits[2];
	bool knows_exits;
};

/* The Elf must outlive the rules. fdes must have the entry point's FDE and the next, if needed. */
void code_rules_init(struct code_rules *rules, Elf *elf, const GElf_Ehdr *header,
                     const struct fde_list *fdes);

/* This holds even for code that has an unwind entry. */
bool code_rules_find_entry(const struct code_rules *rules, struct rule_span *span);

/* For the rest, once no other source has a rule for the whole span. It always has an answer. */
void code_rules_find(struct code_rules *rules, const GElf_Phdr *segment, struct rule_span *span);
