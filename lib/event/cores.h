/* The rows of cores.txt and pmus.txt, which say what they mean. A section is known by its first
 * row. */
#pragma once

#include "lib/event/cpu-model.h"

#include <stddef.h>

struct core_row {
	const char *key;
	const char *name;
	const char *text;
};

/* Ends with an empty one. */
extern const struct core_row core_rows[];

/* The row of that section after row, which starts as the section itself. NULL at its end. */
const struct core_row *core_next(const struct core_row *row);

/* The section with that key and name, or NULL. */
const struct core_row *core_section(const char *key, const char *name);

/* The type of core that a processor's PMU counts on. There always is one. */
const struct core_row *core_of(const struct cpu_model *cpu, const char *pmu);

/* Whether the processor is a hybrid that has a core PMU of that name. */
bool core_pmu_exists(const struct cpu_model *cpu, const char *pmu);

/* The type that this one is like, or NULL. */
const struct core_row *core_parent(const struct core_row *core);

/* The core's own row or else an inherited one, or NULL. name may be NULL for any. */
const struct core_row *core_find(const struct core_row *core, const char *key, const char *name);

/* The general counters of one thread, or 0 if that is not known. */
uint32_t core_counters(const struct core_row *core);
