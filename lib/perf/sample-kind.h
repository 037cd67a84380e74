/*
 * The kinds of sample. Each has a section in a profile, a report, and a varlink method in
 * io.pmud.reports.
 *
 * This is the only list of them. A layer that needs code for each kind expands the list into a
 * table of objects that are named after the kinds, such as memory_sampling_ops. Each object is
 * defined in a separate file for its kind, so after a row is added, the linker reports every object
 * that is still missing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A row has the enum's suffix, the name in JSON and on the command line, and the section's name. */
#define FOR_EACH_SAMPLE_KIND(ROW)         \
	ROW(MEMORY, memory, Memory)       \
	ROW(BRANCHES, branches, Branches) \
	ROW(STACKS, stacks, Stacks)       \
	ROW(OFFCPU, offcpu, OffCPU)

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

/* The kind as a bit mask, with one bit for each kind. SAMPLE_ANY gives all the bits. */
static inline uint32_t sample_kind_mask(enum sample_kind kind)
{
	return kind == SAMPLE_ANY ? (1U << N_SAMPLE_KINDS) - 1 : 1U << kind;
}

/* Whether its report is that of [Stacks], with callers and trees. */
static inline bool sample_kind_has_stacks(enum sample_kind kind)
{
	return kind == SAMPLE_STACKS || kind == SAMPLE_OFFCPU;
}
