/*
 * The kinds of sample. Each has a section in a profile, a report, and a method of io.pmud.reports.
 *
 * This is the only list of them. A layer that needs code for each kind expands the list into a
 * table of objects that are named for the kind, such as memory_analysis. Each of those is defined
 * in a file of that kind's own, so the linker names whatever a new row still lacks.
 */
#pragma once

#include <stdint.h>

/* A row has the enum's suffix, the name in JSON and on the command line, and the section's name. */
#define FOR_EACH_SAMPLE_KIND(ROW)         \
	ROW(MEMORY, memory, Memory)       \
	ROW(BRANCHES, branches, Branches) \
	ROW(STACKS, stacks, Stacks)

enum sample_kind {
#define ROW(kind, name, section) SAMPLE_##kind,
	FOR_EACH_SAMPLE_KIND(ROW)
#undef ROW
	N_SAMPLE_KINDS,
	/* For a consumer that takes samples of every kind. It has no row. */
	SAMPLE_ANY = N_SAMPLE_KINDS
};

extern const struct sample_kind_names {
	/* "memory" */
	const char *name;
	/* "Memory" */
	const char *section;
	/* "io.pmud.reports.Memory" */
	const char *method;
} sample_kinds[N_SAMPLE_KINDS];

/* A set of kinds has a bit for each. */
static inline uint32_t sample_kind_mask(enum sample_kind kind)
{
	return kind == SAMPLE_ANY ? (1U << N_SAMPLE_KINDS) - 1 : 1U << kind;
}
