#include "lib/event/pmu-set.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <fnmatch.h>

#define UNCORE_PREFIX "uncore_"

static const char *const hybrid_names[] = { "cpu_core", "cpu_atom", "cpu_lowpower" };

void pmu_set_free(struct pmu_set *set)
{
	if (!set)
		return;
	for (size_t i = 0; i < set->count; i++) {
		free(set->items[i].name);
		sysfs_pmu_deinit(&set->items[i].sysfs);
	}
	free(set->items);
	free(set);
}

static struct pmu *add_pmu(struct pmu_set *set, const char *name)
{
	struct pmu *pmu = ARRAY_APPEND(set->items, set->count);

	if (pmu)
		pmu->name = strdup(name);
	return pmu && pmu->name ? pmu : NULL;
}

int pmu_set_load_pmu(const struct pmu_set *set, struct pmu *pmu, struct pmud_error *error)
{
	const int r =
		pmu->sysfs.name ? 0 : sysfs_pmu_init(&pmu->sysfs, set->sysfs, pmu->name, error);

	if (r < 0)
		sysfs_pmu_deinit(&pmu->sysfs);
	return r;
}

static int add_core(struct pmu_set *set, const struct cpu_model *cpu, const char *name,
                    bool assumed, struct pmud_error *error)
{
	struct pmu *pmu = add_pmu(set, name);

	if (!pmu)
		return error_oom(error);
	set->n_cores++;
	pmu->core = cpu_db_core(cpu, name);

	/* A core PMU whose sysfs files are unreadable or invalid can still count generic events. */
	const int r = assumed ? -ENOENT : pmu_set_load_pmu(set, pmu, error);

	if (error_is_shortage(r))
		return r;
	if (r < 0) {
		pmu->assumed = true;
		pmu->sysfs = (struct sysfs_pmu){ .name = strdup(name), .type = PERF_TYPE_RAW };
	}
	if (!pmu->sysfs.name ||
	    (pmu->sysfs.n_formats == 0 && sysfs_pmu_add_usual_terms(&pmu->sysfs, cpu->vendor) < 0))
		return error_oom(error);
	return 0;
}

static int add_real_cores(struct pmu_set *set, const struct cpu_model *cpu,
                          const struct text_list *names, struct pmud_error *error)
{
	int r = text_list_contains(names, hybrid_names[0])
	                ? add_core(set, cpu, hybrid_names[0], false, error)
	                : 0;

	for (size_t i = 0; r >= 0 && i < names->count; i++)
		if (sysfs_pmu_is_core(set->sysfs, names->items[i]) &&
		    !text_equal(names->items[i], hybrid_names[0]))
			r = add_core(set, cpu, names->items[i], false, error);
	return r;
}

static int add_assumed_cores(struct pmu_set *set, const struct pmu_set_options *options,
                             struct pmud_error *error)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && options->assume_hybrid && i < ARRAY_SIZE(hybrid_names); i++)
		if (cpu_db_has_pmu(options->cpu, hybrid_names[i]) ||
		    tables_have_hybrid_pmu(options->tables, hybrid_names[i]))
			r = add_core(set, options->cpu, hybrid_names[i], true, error);
	return r >= 0 && set->n_cores == 0 ? add_core(set, options->cpu, "cpu", true, error) : r;
}

static int add_assumed_others(struct pmu_set *set, const struct cpu_model *cpu)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	int r = cpu_db_list_pmus(cpu, &names);

	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		struct pmu *pmu = add_pmu(set, names.items[i]);

		if (!pmu)
			return -ENOMEM;
		pmu->assumed = true;
		r = sysfs_pmu_init_builtin(&pmu->sysfs, cpu, pmu->name);
	}
	return r;
}

int pmu_set_new(const struct pmu_set_options *options, struct pmu_set **ret,
                struct pmud_error *error)
{
	_cleanup_(pmu_set_freep) struct pmu_set *set = calloc(1, sizeof(*set));
	_cleanup_(text_list_deinit) struct text_list names = {};

	if (!set)
		return error_oom(error);
	set->sysfs = options->sysfs;

	int r = options->ignore_tree ? 0 : sysfs_pmu_list(set->sysfs, &names, error);

	if (r >= 0 && !options->ignore_core_pmus)
		r = add_real_cores(set, options->cpu, &names, error);
	if (r >= 0 && set->n_cores == 0)
		r = add_assumed_cores(set, options, error);
	if (r < 0)
		return r;
	if (options->ignore_tree && add_assumed_others(set, options->cpu) < 0)
		return error_oom(error);

	for (size_t i = 0; i < names.count; i++)
		if (!sysfs_pmu_is_core(set->sysfs, names.items[i]) && !add_pmu(set, names.items[i]))
			return error_oom(error);
	*ret = TAKE(set);
	return 0;
}

struct pmu *pmu_set_find(const struct pmu_set *set, const char *name)
{
	for (size_t i = 0; i < set->count; i++)
		if (text_equal_fold(set->items[i].name, name))
			return &set->items[i];
	return NULL;
}

size_t pmu_kind_length(const struct pmu *pmu)
{
	const char *suffix = strrchr(pmu->name, '_');

	/*
	 * On Arm the instance suffix is a hexadecimal address. The suffixes of amd_df and
	 * cstate_pkg are not instance numbers.
	 */
	if (pmu->core || !suffix || !strpbrk(suffix, "0123456789") ||
	    suffix[1 + strspn(suffix + 1, "0123456789abcdef")] != '\0')
		return strlen(pmu->name);
	return (size_t)(suffix - pmu->name);
}

static const char *without_prefix(const char *name)
{
	const char *rest = text_after_fold(name, UNCORE_PREFIX);

	return rest ? rest : name;
}

bool pmu_is_instance_of(const struct pmu *pmu, const char *name)
{
	const char *own = without_prefix(pmu->name);
	const char *rest = text_after_fold(own, without_prefix(name));
	const char *number = pmu->assumed ? text_after_fold(without_prefix(name), own) : NULL;

	/* An assumed PMU matches any instance number. */
	if (number && number[0] == '_' && number[1] != '\0' && strchr("0123456789*?[", number[1]))
		return true;
	if (rest == pmu->name + pmu_kind_length(pmu))
		return true;

	/* imc_* would match imc_free_running_0 too, where the same code is another event. */
	return fnmatch(without_prefix(name), own, FNM_CASEFOLD) == 0 &&
	       (!strstr(own, "_free_running") || strcasestr(name, "free"));
}
