/*
 * Unwind rules for Go code, from the frame sizes in its pclntab. Unlike frame pointers, those are
 * right in every prologue and in functions without a frame. See rule-span.h.
 */
#pragma once

#include "lib/symbol/parser/go-table.h"
#include "lib/symbol/parser/rule-span.h"

struct go_rules {
	uint16_t machine;
	bool is_go;
	bool is_damaged;
	struct go_table table;
	/* The function that was asked about last, or else the one after that address. */
	size_t index;
	struct go_function function;
	struct go_values frame_sizes;
};

/* The Elf must outlive the rules. It need not be of a Go program. */
void go_rules_init(struct go_rules *rules, Elf *elf, uint16_t machine);

bool go_rules_find(struct go_rules *rules, struct rule_span *span);
