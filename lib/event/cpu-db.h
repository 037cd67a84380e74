/*
 * pmud's built-in data on processors: the lines of cores.txt and pmus.txt, compiled into one array.
 * Those files describe the format. A section, such as a type of core or a preset, is a run of rows,
 * and is referred to by its first row.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/event/cpu-model.h"

struct cpu_db_row {
	const char *key;
	const char *name;
	const char *text;
};

/* Ends with a row whose key is NULL. */
extern const struct cpu_db_row cpu_db_rows[];

/* The next row of the same section, or NULL at its end. Start with the section's own row. */
const struct cpu_db_row *cpu_db_next(const struct cpu_db_row *row);

/* The section with that key and name, or NULL. */
const struct cpu_db_row *cpu_db_section(const char *key, const char *name);

/* The type of core that a processor's PMU counts on. There always is one. */
const struct cpu_db_row *cpu_db_core(const struct cpu_model *cpu, const char *pmu);

/* The processor's name in the section "models LIST", or NULL if it has none. */
const char *cpu_db_model(const char *list, const struct cpu_model *cpu);

/* Whether the processor is a hybrid that has a core PMU of that name. */
bool cpu_db_has_pmu(const struct cpu_model *cpu, const char *pmu);

/* The type of core that this one inherits from with "like", or NULL. */
const struct cpu_db_row *cpu_db_parent(const struct cpu_db_row *core);

/* The core's own row or else an inherited one, or NULL. name may be NULL for any. */
const struct cpu_db_row *cpu_db_find(const struct cpu_db_row *core, const char *key,
                                     const char *name);

/* The number of general counters for each thread, or 0 if that is not known. */
uint32_t cpu_db_counters(const struct cpu_db_row *core);

/*
 * Lists the PMUs that Linux registers on the model, other than its core PMUs, without instance
 * numbers. They replace sysfs when events are encoded for another host.
 */
int cpu_db_list_pmus(const struct cpu_model *cpu, struct text_list *ret);

/* Calls visit for each row about one of those PMUs, in order, until visit fails. */
int cpu_db_walk_pmu(const struct cpu_model *cpu, const char *name,
                    int (*visit)(const struct cpu_db_row *row, void *userdata), void *userdata);
