/* A PMU as sysfs describes it: its type, the terms that it takes, and its named events. */
#pragma once

#include "event/event.h"
#include "event/syntax.h"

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
};

/* The names of the tree's PMUs. A tree without any gives an empty list. */
int sysfs_pmu_list(const char *sysfs, struct text_list *ret, struct pmud_error *error);

int sysfs_pmu_init(struct sysfs_pmu *pmu, const char *sysfs, const char *name,
                   struct pmud_error *error);

/* The "cpu" PMU that Linux would show on that vendor's hardware. */
int sysfs_pmu_init_x86(struct sysfs_pmu *pmu, enum cpu_vendor vendor, struct pmud_error *error);

void sysfs_pmu_deinit(struct sysfs_pmu *pmu);

/* Whether the PMU of this name counts on the processor's own counters. */
bool sysfs_pmu_is_core(const char *sysfs, const char *name);

/* The alias as sysfs spells it, or NULL. */
const char *sysfs_pmu_find_alias(const struct sysfs_pmu *pmu, const char *name);

/* The bits of config that some term can set. */
uint64_t sysfs_pmu_config_mask(const struct sysfs_pmu *pmu);

/* Applies an alias, if there is one among the terms, and then the others, which override it. */
int sysfs_pmu_encode(const struct sysfs_pmu *pmu, const struct syntax_terms *terms,
                     struct pmud_event *event, struct pmud_error *error);
