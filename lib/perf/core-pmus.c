#include "lib/perf/core-pmus.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <sched.h>

/* Returns whether the PMU has any CPU. */
static int read_cpus(struct core_pmu *pmu, const char *sysfs, struct pmud_error *error)
{
	const int r = sysfs_pmu_cpus(sysfs, pmu->sysfs.name, &pmu->cpus);

	pmu->lists_cpus = r != -ENOENT;
	if (!pmu->lists_cpus)
		memset(&pmu->cpus, 0xff, sizeof(pmu->cpus));
	else if (r < 0)
		return error_set(error, r, "cannot read %s/cpus: %s", pmu->sysfs.path,
		                 strerror(-r));
	return memcmp(&pmu->cpus, &(struct bitmap){}, sizeof(pmu->cpus)) != 0;
}

int core_pmus_init(struct core_pmus *pmus, const char *sysfs, struct pmud_error *error)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	int r = sysfs_pmu_list(sysfs, &names, error);

	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		if (!sysfs_pmu_is_core(sysfs, names.items[i]))
			continue;

		struct core_pmu *pmu = ARRAY_APPEND(pmus->items, pmus->count);

		r = pmu ? sysfs_pmu_init(&pmu->sysfs, sysfs, names.items[i], error)
		        : error_oom(error);
		if (r >= 0)
			r = read_cpus(pmu, sysfs, error);
		if (r == 0)
			sysfs_pmu_deinit(&pmus->items[--pmus->count].sysfs);
	}
	return MIN(r, 0);
}

void core_pmus_deinit(struct core_pmus *pmus)
{
	for (size_t i = 0; i < pmus->count; i++)
		sysfs_pmu_deinit(&pmus->items[i].sysfs);
	free(pmus->items);
	*pmus = (struct core_pmus){};
}

const struct core_pmu *core_pmus_find(const struct core_pmus *pmus,
                                      const struct perf_event_attr *attr)
{
	const bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	const uint64_t type = generic ? attr->config >> PERF_PMU_TYPE_SHIFT : attr->type;

	for (size_t i = 0; i < pmus->count; i++)
		if (pmus->items[i].sysfs.type == (generic && type == 0 ? PERF_TYPE_RAW : type))
			return &pmus->items[i];
	return pmus->count == 1 && (generic || type == PERF_TYPE_RAW) ? pmus->items : NULL;
}

int core_pmu_any_cpu(const struct core_pmu *pmu)
{
	for (uint32_t cpu = 0; pmu && pmu->lists_cpus && cpu < BITMAP_BITS; cpu++)
		if (bitmap_has(&pmu->cpus, cpu))
			return (int)cpu;
	return MAX(sched_getcpu(), 0);
}
