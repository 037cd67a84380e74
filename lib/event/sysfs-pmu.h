/*
 * A PMU as sysfs describes it: its type, the terms that it takes, and its aliases, which are the
 * named events in its events directory.
 */
#pragma once

#include "lib/base/bitmap.h"
#include "lib/event/cpu-db.h"
#include "lib/event/event.h"
#include "lib/event/syntax.h"

struct sysfs_format {
	char *name;
	/* 0 for config, 1 for config1, and so on. */
	uint8_t word;
	uint64_t mask;
};

struct sysfs_pmu {
	char *name;
	/* NULL for a built-in description. */
	char *path;
	uint32_t type;
	bool host_wide;
	struct sysfs_format *formats;
	size_t n_formats;
	struct text_list aliases;
	/*
	 * Only in a built-in description: the rows that stand for the files in its events
	 * directory.
	 */
	const struct cpu_db_row **event_rows;
	size_t n_event_rows;
};

/* The names of the tree's PMUs. A tree without any gives an empty list. */
int sysfs_pmu_list(const char *sysfs, struct text_list *ret, struct pmud_error *error);

int sysfs_pmu_init(struct sysfs_pmu *pmu, const char *sysfs, const char *name,
                   struct pmud_error *error);

/*
 * Builds the description from pmus.txt. The type is PERF_TYPE_RAW if Linux assigns the real one at
 * boot.
 */
int sysfs_pmu_init_builtin(struct sysfs_pmu *pmu, const struct cpu_model *cpu, const char *name);

/* Adds the terms that Linux would list for a core PMU on that vendor's hardware. */
int sysfs_pmu_add_usual_terms(struct sysfs_pmu *pmu, enum cpu_vendor vendor);

void sysfs_pmu_deinit(struct sysfs_pmu *pmu);

/* Whether the PMU of this name counts on the processor's own counters. */
bool sysfs_pmu_is_core(const char *sysfs, const char *name);

/* The alias as sysfs spells it, or NULL. */
const char *sysfs_pmu_find_alias(const struct sysfs_pmu *pmu, const char *name);

/* The bits of config that some term can set. */
uint64_t sysfs_pmu_config_mask(const struct sysfs_pmu *pmu);

/* Whether the PMU takes a term of that name. */
bool sysfs_pmu_has_term(const struct sysfs_pmu *pmu, const char *name);

/*
 * The CPUs of a core PMU, or those through which a host-wide one is read. Fails with -ENOENT if the
 * PMU lists none, which means all CPUs.
 */
int sysfs_pmu_cpus(const char *sysfs, const char *name, struct bitmap *ret);

/* A file in the PMU's directory, such as events/NAME. */
int sysfs_pmu_read(const struct sysfs_pmu *pmu, const char *directory, const char *name,
                   char **ret);

/*
 * Each overrides what is in the event. given holds the terms that must supply an alias's TERM=?
 * values.
 */
int sysfs_pmu_apply_alias(const struct sysfs_pmu *pmu, const char *alias,
                          const struct syntax_terms *given, struct pmud_event *event,
                          struct pmud_error *error);
int sysfs_pmu_apply_term(const struct sysfs_pmu *pmu, const struct syntax_term *term,
                         struct pmud_event *event, struct pmud_error *error);
int sysfs_pmu_apply_text(const struct sysfs_pmu *pmu, const char *text,
                         const struct syntax_terms *given, struct pmud_event *event,
                         struct pmud_error *error);
