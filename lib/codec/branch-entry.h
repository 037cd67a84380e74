/* A perf_branch_entry whose flags are not decoded, for a loop that needs no more than its cycles.
 */
#pragma once

#include <endian.h>
#include <pmud/branch.h>
#include <string.h>

enum {
	BRANCH_CYCLES_SHIFT = 4
};

struct branch_entry {
	uint64_t from;
	uint64_t to;
	/* Laid out as on a little-endian host. */
	uint64_t flags;
};

/* bytes is an entry as this host's kernel writes it, at any alignment. */
static inline struct branch_entry branch_entry_read(const void *bytes)
{
	struct branch_entry entry;

	memcpy(&entry, bytes, sizeof(entry));
	if (BYTE_ORDER == BIG_ENDIAN)
		entry.flags = pmud_branch_from_big_endian(entry.flags);
	return entry;
}

static inline uint16_t branch_flags_cycles(uint64_t flags)
{
	return (uint16_t)(flags >> BRANCH_CYCLES_SHIFT);
}

static inline uint64_t branch_flags_with_cycles(uint64_t flags, uint16_t cycles)
{
	const uint64_t others = flags & ~((uint64_t)UINT16_MAX << BRANCH_CYCLES_SHIFT);

	return others | (uint64_t)cycles << BRANCH_CYCLES_SHIFT;
}
