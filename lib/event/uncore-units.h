/* Maps the uncore units and terms of the vendors' tables to the names that Linux's PMUs have. */
#pragma once

#include "lib/event/pmu-set.h"

/* Room for the name of a PMU. */
struct unit_pmu {
	char name[EVENT_PMU_NAME_MAX + 1];
};

/*
 * The kind of PMU that counts a unit, such as uncore_imc for iMC. If the PMU's name varies with the
 * model or the kernel, this is the first such name that is in the set, or else the usual one.
 */
struct unit_pmu uncore_unit_pmu(const struct pmu_set *pmus, const char *unit);

/* The name that this PMU has for one of a table's terms, such as thresh for cmask. */
const char *uncore_unit_term(const struct sysfs_pmu *pmu, const char *key);

/* Applies a table's terms, each under the name that this PMU has for it. */
int uncore_unit_apply(const struct sysfs_pmu *pmu, const char *terms, struct pmud_event *event,
                      struct pmud_error *error);
