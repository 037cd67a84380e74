#include "lib/event/builtin-pmus.h"

#include "lib/base/cleanup.h"

#include <errno.h>
#include <fnmatch.h>

static bool is_section_for(const struct cpu_db_row *row, const struct cpu_model *cpu)
{
	return text_equal(row->key, "pmus") && fnmatch(row->name, cpu->name, FNM_EXTMATCH) == 0;
}

static int add_names(const struct cpu_db_row *section, struct text_list *names)
{
	_cleanup_free_ char *copy = strdup(section->text);
	int r = copy ? 0 : -ENOMEM;

	for (char *rest = copy; r >= 0 && rest;)
		r = text_list_add_once(names, "%s", strsep(&rest, " "));
	return r;
}

int builtin_pmus_list(const struct cpu_model *cpu, struct text_list *ret)
{
	int r = 0;

	for (const struct cpu_db_row *row = cpu_db_rows; r >= 0 && row->key; row++)
		if (is_section_for(row, cpu))
			r = add_names(row, ret);
	return r;
}

int builtin_pmus_walk(const struct cpu_model *cpu, const char *name,
                      int (*visit)(const struct cpu_db_row *row, void *userdata), void *userdata)
{
	int r = 0;

	for (const struct cpu_db_row *section = cpu_db_rows; r >= 0 && section->key; section++) {
		_cleanup_(text_list_deinit) struct text_list names = {};

		if (is_section_for(section, cpu))
			r = add_names(section, &names);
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
