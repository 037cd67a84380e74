/*
 * The PMUs that events are encoded for: those of a sysfs tree, with the core PMUs first. If the
 * tree has no core PMU, or they are another model's, the set assumes those that Linux would show.
 * With no tree at all it also assumes the other PMUs, with one instance of each kind.
 */
#pragma once

#include "lib/event/cpu-db.h"
#include "lib/event/sysfs-pmu.h"
#include "lib/event/tables.h"

struct pmu {
	char *name;
	/* Its type of core in cores.txt, or NULL if it is not a core PMU. */
	const struct cpu_db_row *core;
	/* It is not in the tree, and its description is built in. */
	bool assumed;
	/* A large host has hundreds of PMUs, so this is empty until pmu_set_load_pmu(). */
	struct sysfs_pmu sysfs;
};

struct pmu_set {
	const char *sysfs;
	struct pmu *items;
	size_t count;
	/* At least 1. On a hybrid, the PMU of the big cores is first. */
	size_t n_cores;
};

struct pmu_set_options {
	/* The path of the tree. The string must outlive the set. */
	const char *sysfs;
	const struct cpu_model *cpu;
	const struct tables *tables;
	/*
	 * If core PMUs must be assumed and the model is a hybrid, assume one for each type of core.
	 * Otherwise, as on a host that shows no PMU at all, a single one named cpu is assumed.
	 */
	bool assume_hybrid;
	bool ignore_core_pmus;
	bool ignore_tree;
};

int pmu_set_new(const struct pmu_set_options *options, struct pmu_set **ret,
                struct pmud_error *error);
void pmu_set_free(struct pmu_set *set);

/*
 * Reads pmu->sysfs from the tree, unless that has been done. Core PMUs are read by pmu_set_new().
 */
int pmu_set_load_pmu(const struct pmu_set *set, struct pmu *pmu, struct pmud_error *error);

struct pmu *pmu_set_find(const struct pmu_set *set, const char *name);

/*
 * As in perf, "imc", "uncore_imc" and "uncore_imc_*" each name uncore_imc_0 and the other
 * instances.
 */
bool pmu_is_instance_of(const struct pmu *pmu, const char *name);

/* The length of the PMU's kind: its name without the instance number, such as uncore_imc. */
size_t pmu_kind_length(const struct pmu *pmu);

DEFINE_CLEANUP(struct pmu_set *, pmu_set_free)
