#include "lib/event/tables.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/event/cpu-db.h"

#include <fcntl.h>
#include <malloc.h>

#define MAP_FILE "mapfile.csv"
#define UTF8_BOM "\xef\xbb\xbf"

static const char *const standard_dirs[] = {
	"/usr/local/share/pmud/perfmon",
	"/usr/share/pmud/perfmon",
};

enum mapfile_column {
	COLUMN_MODEL,
	COLUMN_VERSION,
	COLUMN_FILE,
	COLUMN_TYPE,
	COLUMN_CORE_TYPE,
	COLUMN_NATIVE_MODEL,
	COLUMN_ROLE,
	COLUMN_COUNT
};

static const struct type_row {
	const char *name;
	enum table_kind kind;
} type_rows[] = {
	{ "core", TABLE_CORE },       { "hybridcore", TABLE_CORE },
	{ "uncore", TABLE_UNCORE },   { "uncore experimental", TABLE_UNCORE },
	{ "metrics", TABLE_METRICS }, { "retire latency", TABLE_LATENCIES },
};

static const struct role_row {
	const char *role;
	const char *pmu;
} role_rows[] = {
	{ "", NULL },
	{ "Core", "cpu_core" },
	{ "Atom", "cpu_atom" },
	{ "LowPower_Atom", "cpu_lowpower" },
};

static void unload(struct table_file *file)
{
	for (size_t i = 0; i < file->n_events; i++)
		table_event_deinit(&file->events[i]);
	free(TAKE(file->events));
	file->n_events = 0;
	json_decref(TAKE(file->json));
}

void tables_free(struct tables *tables)
{
	if (!tables)
		return;
	for (size_t i = 0; i < tables->count; i++) {
		unload(&tables->files[i]);
		free(tables->files[i].path);
		free(tables->files[i].fault);
	}
	free(tables->files);
	free(tables->directory);
	free(tables);
}

/* mapfile.csv names X/metrics/NAME.json, whose form for perf is X/metrics/perf/NAME_perf.json. */
static char *path_of(const char *directory, enum table_kind kind, const char *name)
{
	const char *base = basename(name += *name == '/');

	if (kind != TABLE_PERF_METRICS)
		return text_format("%s/%s", directory, name);
	return text_format("%s/%.*sperf/%.*s_perf.json", directory, (int)(base - name), name,
	                   (int)strcspn(base, "."), base);
}

/* Takes ownership of the file's path, which is NULL if there was no memory for it. */
static int add_file(struct tables *tables, struct table_file file)
{
	if (!file.path || !ARRAY_APPEND(tables->files, tables->count)) {
		free(file.path);
		return -ENOMEM;
	}
	tables->files[tables->count - 1] = file;
	return 0;
}

static int add_intel_file(struct tables *tables, enum table_kind kind, const char *pmu,
                          const char *name)
{
	char *path = path_of(tables->directory, kind, name);

	return add_file(tables, (struct table_file){ .kind = kind, .pmu = pmu, .path = path });
}

static int add_row(struct tables *tables, const char *const *columns)
{
	const struct type_row *type = type_rows;
	const struct role_row *role = role_rows;

	while (!text_equal_fold(type->name, columns[COLUMN_TYPE]))
		if (++type == type_rows + ARRAY_SIZE(type_rows))
			return 0;
	while (!text_equal_fold(role->role, columns[COLUMN_ROLE]))
		if (++role == role_rows + ARRAY_SIZE(role_rows))
			return 0;

	const int r = add_intel_file(tables, type->kind, role->pmu, columns[COLUMN_FILE]);

	if (r < 0 || type->kind != TABLE_METRICS)
		return r;
	return add_intel_file(tables, TABLE_PERF_METRICS, role->pmu, columns[COLUMN_FILE]);
}

static int parse_map(struct tables *tables, const struct cpu_model *cpu, char *text,
                     struct pmud_error *error)
{
	struct cpu_model stepped = *cpu;
	size_t number = 0;

	/* A model without a stepping is treated as stepping 0. */
	if (text_equal(cpu->name, cpu->full_name))
		snprintf(stepped.full_name, sizeof(stepped.full_name), "%s-0", cpu->name);

	for (char *line = NULL; (line = strsep(&text, "\n"));) {
		const char *columns[COLUMN_COUNT];
		size_t n_columns = 0;

		number++;
		for (size_t i = 0; i < COLUMN_COUNT; i++) {
			n_columns += line != NULL;
			columns[i] = line ? text_unquote(text_trim(strsep(&line, ","))) : "";
		}
		if (*columns[COLUMN_MODEL] == '\0' || *columns[COLUMN_MODEL] == '#')
			continue;
		if (n_columns <= COLUMN_TYPE)
			return error_set(error, -EBADMSG,
			                 "%s/" MAP_FILE ":%zu: expected a model, a version, a file "
			                 "and a type, separated by commas",
			                 tables->directory, number);
		if (cpu_model_matches(&stepped, columns[COLUMN_MODEL]) &&
		    add_row(tables, columns) < 0)
			return error_oom(error);
	}
	return 0;
}

static char *skip_bom(char *text)
{
	return text + (text_after(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
}

static int read_map(struct tables *tables, const char *directory, const struct cpu_model *cpu,
                    struct pmud_error *error)
{
	_cleanup_free_ char *path = text_format("%s/" MAP_FILE, directory);
	_cleanup_free_ char *text = NULL;
	const int r = path ? file_read(AT_FDCWD, path, TABLES_FILE_SIZE_MAX, &text, NULL) : -ENOMEM;

	if (r < 0)
		return error_set(error, r,
		                 "cannot read %s/" MAP_FILE
		                 ": %s; the tables are a checkout of intel/perfmon",
		                 directory, strerror(-r));
	tables->directory = strndup(directory, strlen(directory) - text_ends_with(directory, "/"));
	return tables->directory ? parse_map(tables, cpu, skip_bom(text), error) : error_oom(error);
}

static int add_amd_file(struct tables *tables, enum table_kind kind, const char *directory,
                        const char *name)
{
	char *path = text_format("%s/%s", directory, name);

	return add_file(tables, (struct table_file){ .kind = kind, .amd = true, .path = path });
}

/* Returns 1, or 0 if the directory has no AMD tables for this processor. */
static int list_amd_files(struct tables *tables, const char *directory, const struct cpu_model *cpu)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const char *model = cpu_db_model("pmu-events", cpu);

	if (!model)
		return 0;

	_cleanup_free_ char *path = text_format("%s/%s", directory, model);
	const int r = path ? file_list(AT_FDCWD, path, &names) : -ENOMEM;

	if (r < 0)
		return error_is_shortage(r) ? r : 0;
	for (size_t i = 0; i < names.count; i++) {
		if (!text_ends_with(names.items[i], ".json"))
			continue;
		if (add_amd_file(tables, TABLE_CORE, path, names.items[i]) < 0 ||
		    add_amd_file(tables, TABLE_UNCORE, path, names.items[i]) < 0)
			return -ENOMEM;
	}
	tables->directory = strdup(directory);
	return tables->directory ? 1 : -ENOMEM;
}

int tables_new(const char *directory, const struct cpu_model *cpu, struct tables **ret,
               struct pmud_error *error)
{
	_cleanup_(tables_freep) struct tables *tables = calloc(1, sizeof(*tables));

	if (!tables)
		return error_oom(error);
	for (size_t i = 0; !directory && i < ARRAY_SIZE(standard_dirs); i++)
		if (access(standard_dirs[i], F_OK) == 0)
			directory = standard_dirs[i];

	int r = directory ? list_amd_files(tables, directory, cpu) : 1;

	if (r < 0)
		return error_set(error, r, "cannot read %s: %s", directory, strerror(-r));
	if (r == 0)
		r = read_map(tables, directory, cpu, error);
	if (r >= 0)
		*ret = TAKE(tables);
	return MIN(r, 0);
}

bool tables_have_hybrid_pmu(const struct tables *tables, const char *pmu)
{
	for (size_t i = 0; i < tables->count; i++)
		if (tables->files[i].pmu && text_equal(tables->files[i].pmu, pmu))
			return true;
	return false;
}

bool tables_may_have_uncore(const struct tables *tables, const char *name)
{
	return text_after_fold(name, "UNC_") || (tables->count > 0 && tables->files[0].amd);
}

static int load_events(struct table_file *file, const json_t *json, struct pmud_error *error)
{
	/* Until 2022 a file was the bare array. */
	const json_t *events = json_is_array(json) ? json : json_object_get(json, "Events");

	if (!json_is_array(events))
		return error_set(error, -EBADMSG, "%s has no array of Events", file->path);

	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *item = json_array_get(events, i);

		/*
		 * Linux's files also hold metrics. Each file is read twice, for core and for uncore
		 * events.
		 */
		if (file->amd && (!json_object_get(item, "EventName") ||
		                  !json_object_get(item, "Unit") != (file->kind == TABLE_CORE)))
			continue;

		struct table_event *event = ARRAY_APPEND(file->events, file->n_events);
		const int r =
			event ? table_event_init(event, item, file->amd, error) : error_oom(error);

		if (r < 0) {
			error_prefix(error, "%s: event %zu", file->path, i + 1);
			return r;
		}
	}
	return 0;
}

static int load(struct table_file *file, struct pmud_error *error)
{
	_cleanup_free_ char *text = NULL;
	json_error_t fault;
	int r = file_read(AT_FDCWD, file->path, TABLES_FILE_SIZE_MAX, &text, NULL);

	if (r < 0)
		return error_set(error, r, "cannot read %s: %s", file->path, strerror(-r));

	file->json = json_loads(skip_bom(text), 0, &fault);
	if (!file->json)
		return error_set(error,
		                 json_error_code(&fault) == json_error_out_of_memory ? -ENOMEM
		                                                                     : -EBADMSG,
		                 "%s:%d: %s", file->path, fault.line, fault.text);
	if (file->kind != TABLE_CORE && file->kind != TABLE_UNCORE)
		return 0;

	r = load_events(file, file->json, error);
	json_decref(TAKE(file->json));
	/*
	 * The parsed JSON was several times the size of the file, and malloc would keep the freed
	 * pages.
	 */
	malloc_trim(0);
	return r;
}

static bool applies_to_pmu(const struct table_file *file, const char *pmu)
{
	/* A hybrid whose small cores are switched off has one PMU, named cpu. */
	return !pmu || !file->pmu ||
	       text_equal(file->pmu, text_equal(pmu, "cpu") ? "cpu_core" : pmu);
}

int tables_next(const struct tables *tables, enum table_kind kind, const char *pmu,
                const struct table_file **file, struct pmud_error *error)
{
	for (size_t i = *file ? (size_t)(*file - tables->files) + 1 : 0; i < tables->count; i++) {
		struct table_file *next = &tables->files[i];
		struct pmud_error cause;

		if (next->kind != kind || !applies_to_pmu(next, pmu))
			continue;

		const int r = next->loaded ? 0 : load(next, &cause);

		if (r < 0)
			unload(next);
		if (error_is_shortage(r) || (r < 0 && !(next->fault = strdup(cause.message))))
			return error_set(error, error_is_shortage(r) ? r : -ENOMEM, "%s",
			                 cause.message);
		next->loaded = true;
		*file = next;
		return 1;
	}
	return 0;
}

int tables_search(const struct tables *tables, const char *pmu, const char *text,
                  struct table_match *ret, struct pmud_error *error)
{
	const struct table_file *file = NULL;
	int r = 0;

	*ret = (struct table_match){};
	if (!pmu && !tables_may_have_uncore(tables, text))
		return 0;

	while (!ret->event &&
	       (r = tables_next(tables, pmu ? TABLE_CORE : TABLE_UNCORE, pmu, &file, error)) > 0) {
		for (size_t i = 0; i < file->n_events; i++) {
			const char *rest = table_event_match(&file->events[i], text);

			if (rest && (!ret->rest || rest > ret->rest))
				*ret = (struct table_match){ file, &file->events[i], rest };
		}
	}
	return r;
}

const char *tables_why_missing(const struct tables *tables, enum table_kind kind)
{
	bool any = false;

	if (!tables->directory)
		return "Intel's tables are not installed: clone https://github.com/intel/perfmon "
		       "as /usr/local/share/pmud/perfmon, and reload pmud";
	for (size_t i = 0; i < tables->count; i++) {
		if (tables->files[i].kind == kind && tables->files[i].fault)
			return tables->files[i].fault;
		any |= tables->files[i].kind == kind;
	}
	return any ? NULL : "Intel's tables have none for this model";
}
