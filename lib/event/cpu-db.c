#include "lib/event/cpu-db.h"

#include "lib/base/cleanup.h"

#include <fnmatch.h>

static bool starts_section(const struct cpu_db_row *row)
{
	return text_equal(row->key, "core") || text_equal(row->key, "preset") ||
	       text_equal(row->key, "pmus") || text_equal(row->key, "layout") ||
	       text_equal(row->key, "models");
}

const struct cpu_db_row *cpu_db_next(const struct cpu_db_row *row)
{
	return row[1].key && !starts_section(&row[1]) ? &row[1] : NULL;
}

const struct cpu_db_row *cpu_db_section(const char *key, const char *name)
{
	for (const struct cpu_db_row *row = cpu_db_rows; row->key; row++)
		if (text_equal(row->key, key) && text_equal_fold(row->name, name))
			return row;
	return NULL;
}

static bool row_matches(const struct cpu_db_row *row, const char *key, const struct cpu_model *cpu)
{
	return text_equal(row->key, key) && fnmatch(row->name, cpu->name, FNM_EXTMATCH) == 0;
}

const struct cpu_db_row *cpu_db_core(const struct cpu_model *cpu, const char *pmu)
{
	/* A hybrid whose small cores are switched off has one PMU, named cpu. */
	const char *key = text_equal(pmu, "cpu") ? "cpu_core" : pmu;
	const struct cpu_db_row *core = NULL;

	for (const struct cpu_db_row *row = cpu_db_rows; row->key; row++) {
		if (starts_section(row))
			core = row;
		if (row_matches(row, "cpu", cpu) || row_matches(row, key, cpu))
			break;
	}
	return core;
}

const char *cpu_db_model(const char *list, const struct cpu_model *cpu)
{
	for (const struct cpu_db_row *row = cpu_db_section("models", list);
	     (row = cpu_db_next(row));)
		if (fnmatch(row->text, cpu->name, FNM_EXTMATCH) == 0 ||
		    fnmatch(row->text, cpu->full_name, FNM_EXTMATCH) == 0)
			return row->name;
	return NULL;
}

bool cpu_db_has_pmu(const struct cpu_model *cpu, const char *pmu)
{
	for (const struct cpu_db_row *row = cpu_db_rows; row->key; row++)
		if (row_matches(row, pmu, cpu))
			return true;
	return false;
}

static const struct cpu_db_row *find_own(const struct cpu_db_row *core, const char *key,
                                         const char *name)
{
	for (const struct cpu_db_row *row = core; (row = cpu_db_next(row));)
		if (text_equal(row->key, key) && (!name || text_equal_fold(row->name, name)))
			return row;
	return NULL;
}

const struct cpu_db_row *cpu_db_parent(const struct cpu_db_row *core)
{
	const struct cpu_db_row *like = find_own(core, "like", NULL);

	return like ? cpu_db_section("core", like->name) : NULL;
}

const struct cpu_db_row *cpu_db_find(const struct cpu_db_row *core, const char *key,
                                     const char *name)
{
	for (; core; core = cpu_db_parent(core)) {
		const struct cpu_db_row *row = find_own(core, key, name);

		if (row)
			return text_equal(row->text, "-") ? NULL : row;
	}
	return NULL;
}

uint32_t cpu_db_counters(const struct cpu_db_row *core)
{
	const struct cpu_db_row *row = cpu_db_find(core, "counters", NULL);
	uint64_t count = 0;

	return row && text_to_u64(row->name, 10, &count) == 0 ? (uint32_t)count : 0;
}

static int add_pmu_names(const struct cpu_db_row *section, struct text_list *names)
{
	_cleanup_free_ char *copy = strdup(section->text);
	int r = copy ? 0 : -ENOMEM;

	for (char *rest = copy; r >= 0 && rest;)
		r = text_list_add_once(names, "%s", strsep(&rest, " "));
	return r;
}

int cpu_db_list_pmus(const struct cpu_model *cpu, struct text_list *ret)
{
	int r = 0;

	for (const struct cpu_db_row *row = cpu_db_rows; r >= 0 && row->key; row++)
		if (row_matches(row, "pmus", cpu))
			r = add_pmu_names(row, ret);
	return r;
}

int cpu_db_walk_pmu(const struct cpu_model *cpu, const char *name,
                    int (*visit)(const struct cpu_db_row *row, void *userdata), void *userdata)
{
	int r = 0;

	for (const struct cpu_db_row *section = cpu_db_rows; r >= 0 && section->key; section++) {
		_cleanup_(text_list_deinit) struct text_list names = {};

		if (row_matches(section, "pmus", cpu))
			r = add_pmu_names(section, &names);
		if (!text_list_contains(&names, name))
			continue;

		const struct cpu_db_row *row = section;

		if (text_equal(row[1].key, "like"))
			row = cpu_db_section("layout", row[1].name);
		while (r >= 0 && (row = cpu_db_next(row)))
			r = visit(row, userdata);
	}
	return r;
}
