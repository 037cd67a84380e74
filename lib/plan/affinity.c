#include "lib/plan/affinity.h"

#include "lib/base/error.h"

#include <sched.h>

int affinity_set(struct affinity *affinity, const struct bitmap *cpus)
{
	if (sched_getaffinity(0, sizeof(*cpus), (cpu_set_t *)&affinity->previous) < 0 ||
	    sched_setaffinity(0, sizeof(*cpus), (const cpu_set_t *)cpus) < 0)
		return error_errno();
	affinity->changed = true;
	return 0;
}

int affinity_set_pmu(struct affinity *affinity, const struct pmu_set *pmus, const struct pmu *pmu)
{
	struct bitmap cpus;

	if (pmus->n_cores == 1)
		return 0;
	return sysfs_pmu_cpus(pmus->sysfs, pmu->name, &cpus) < 0 ? -ENODEV
	                                                         : affinity_set(affinity, &cpus);
}

void affinity_restore(struct affinity *affinity)
{
	if (affinity->changed)
		sched_setaffinity(0, sizeof(affinity->previous), (cpu_set_t *)&affinity->previous);
}
