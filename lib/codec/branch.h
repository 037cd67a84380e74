/* The layout of a perf_branch_entry's flags, and the decoding of one entry. */
#pragma once

#include "lib/codec/register.h"

#include <pmud/branch.h>

/* Indexed by enum pmud_branch_field. */
extern const struct register_layout branch_layout;

enum {
	/*
	 * A branch's kind merges two fields: kinds 0 to 14 are the values of type, and kinds 15 to
	 * 30 are the 16 values of new_type.
	 */
	BRANCH_KIND_EXTENDED = 15,
	BRANCH_KIND_COUNT = 31
};

struct branch {
	uint64_t from;
	uint64_t to;
	/* For pmud_branch_get(). */
	uint64_t flags;
	/* Neither is set if the hardware does not report predictions. */
	bool mispredicted;
	bool predicted;
	bool in_transaction;
	bool aborted;
	/* Cycles since the previous branch. 0 is unknown. */
	uint16_t cycles;
	/* 0 is unknown. */
	uint8_t kind;
};

/* entry is a perf_branch_entry as this host's kernel writes it, at any alignment. */
struct branch branch_decode(const void *entry);

/* The same from its parts. flags is laid out as on a little-endian host. */
struct branch branch_from_flags(uint64_t from, uint64_t to, uint64_t flags);

/* Whether it was speculated and then discarded. AMD records those too. */
bool branch_is_wrong_path(const struct branch *branch);

/* NULL for an unknown kind. */
const char *branch_kind_name(uint8_t kind);
