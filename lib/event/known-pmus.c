#include "lib/event/known-pmus.h"

#include "lib/base/cleanup.h"

#include <errno.h>
#include <fnmatch.h>

static bool is_section_for(const struct core_row *row, const struct cpu_model *cpu)
{
	return text_equal(row->key, "pmus") && fnmatch(row->name, cpu->name, FNM_EXTMATCH) == 0;
}

static int add_names(const struct core_row *section, struct text_list *names)
{
	_cleanup_free_ char *copy = strdup(section->text);
	int r = copy ? 0 : -ENOMEM;

	for (char *rest = copy; r >= 0 && rest;) {
		const char *name = strsep(&rest, " ");

		if (!text_list_contains(names, name))
			r = text_list_add(names, "%s", name);
	}
	return r;
}

int known_pmus_list(const struct cpu_model *cpu, struct text_list *ret)
{
	int r = 0;

	for (const struct core_row *row = core_rows; r >= 0 && row->key; row++)
		if (is_section_for(row, cpu))
			r = add_names(row, ret);
	return r;
}

int known_pmus_walk(const struct cpu_model *cpu, const char *name,
                    int (*take)(const struct core_row *row, void *userdata), void *userdata)
{
	int r = 0;

	for (const struct core_row *section = core_rows; r >= 0 && section->key; section++) {
		_cleanup_(text_list_deinit) struct text_list names = {};

		if (is_section_for(section, cpu))
			r = add_names(section, &names);
		if (!text_list_contains(&names, name))
			continue;

		const struct core_row *row = section;

		if (text_equal(row[1].key, "like"))
			row = core_section("layout", row[1].name);
		while (r >= 0 && (row = core_next(row)))
			r = take(row, userdata);
	}
	return r;
}
