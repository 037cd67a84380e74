/*
 * The flags of a taken branch: the word after "from" and "to" in a perf_branch_entry. The kernel
 * declares them as bit-fields, so a big-endian machine has them at other bits. These functions work
 * on the little-endian layout everywhere, and pmud_branch_from_big_endian() converts to that
 * layout.
 */
#pragma once

#include <pmud/error.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers are ABI: new fields are added at the end. */
enum pmud_branch_field {
	/* The layout of Linux 4.14, which covers all 64 bits. */
	PMUD_BRANCH_MISPRED,
	PMUD_BRANCH_PREDICTED,
	PMUD_BRANCH_IN_TX,
	PMUD_BRANCH_ABORT,
	PMUD_BRANCH_CYCLES,
	PMUD_BRANCH_TYPE,
	PMUD_BRANCH_RESERVED,

	/* Fields that later kernels defined within RESERVED. */
	PMUD_BRANCH_SPEC,
	PMUD_BRANCH_NEW_TYPE,
	PMUD_BRANCH_PRIV,
};

/* Fails with -EINVAL for a field that this version does not know. */
PMUD_EXPORT int pmud_branch_get(uint64_t flags, enum pmud_branch_field field, uint64_t *ret);

/* Fails with -ERANGE, and leaves *flags alone, if the value does not fit the field. */
PMUD_EXPORT int pmud_branch_set(uint64_t *flags, enum pmud_branch_field field, uint64_t value);

/* The largest value that the field holds, or 0 for an unknown field. The smallest is always 0. */
PMUD_EXPORT uint64_t pmud_branch_max(enum pmud_branch_field field);

/*
 * Convert from and to the value that a big-endian machine reads in that word. They move bit-fields,
 * and swap no bytes.
 */
PMUD_EXPORT uint64_t pmud_branch_from_big_endian(uint64_t word);
PMUD_EXPORT uint64_t pmud_branch_to_big_endian(uint64_t flags);

#ifdef __cplusplus
}
#endif
