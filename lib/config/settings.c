#include "lib/config/settings.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/duration.h"
#include "lib/base/error.h"
#include "lib/base/suggestion.h"
#include "lib/config/ini.h"
#include "lib/config/text-file.h"

enum settings_key {
	KEY_BACKEND,
	KEY_MAX_CGROUPS,
	KEY_KEEP_GONE,
	KEY_KERNEL_MEMORY_MAX,
	KEY_PER_CPU_MEMORY_MAX,
	KEY_TABLES,
	KEY_HISTORY,
	KEY_HISTORY_MEMORY_MAX,
	KEY_SYMBOL_MEMORY_MAX,
	KEY_UNWIND_MEMORY_MAX,
	KEY_CPU_BUDGET,
	KEY_RETENTION,
	KEY_DISK_MAX,
	KEY_RECORD_INTERVAL,
};

enum {
	MAX_CGROUPS_DEFAULT = 16384,
	MAX_CGROUPS_MAX = 1000000,
	HISTORY_SECONDS_MAX = 24 * 3600,
	MEMORY_LIMIT_MIN = 256 * 1024
};

static const struct ini_key keys[] = {
	[KEY_BACKEND] = { "Daemon", "Backend" },
	[KEY_MAX_CGROUPS] = { "Daemon", "MaxCGroups" },
	[KEY_KEEP_GONE] = { "Daemon", "KeepGone" },
	[KEY_KERNEL_MEMORY_MAX] = { "Daemon", "KernelMemoryMax" },
	[KEY_PER_CPU_MEMORY_MAX] = { "Daemon", "PerCPUMemoryMax" },
	[KEY_TABLES] = { "Daemon", "Tables" },
	[KEY_HISTORY] = { "Daemon", "History" },
	[KEY_HISTORY_MEMORY_MAX] = { "Daemon", "HistoryMemoryMax" },
	[KEY_SYMBOL_MEMORY_MAX] = { "Daemon", "SymbolMemoryMax" },
	[KEY_UNWIND_MEMORY_MAX] = { "Daemon", "UnwindMemoryMax" },
	[KEY_CPU_BUDGET] = { "Daemon", "CPUBudget" },
	[KEY_RETENTION] = { "Daemon", "Retention" },
	[KEY_DISK_MAX] = { "Daemon", "DiskMax" },
	[KEY_RECORD_INTERVAL] = { "Daemon", "RecordInterval" },
	{},
};

static const char *const backend_names[] = {
	[BACKEND_AUTO] = "auto",
	[BACKEND_KERNEL] = "kernel",
	[BACKEND_SHARED] = "shared",
};

struct settings settings_default(void)
{
	return (struct settings){
		.backend = BACKEND_AUTO,
		.max_cgroups = MAX_CGROUPS_DEFAULT,
		.keep_gone_ns = NS_PER_S * 60 * 5,
		.kernel_memory_max = UINT64_C(32) << 20,
		.per_cpu_memory_max = UINT64_C(64) << 20,
		.history_ns = NS_PER_S * 60 * 15,
		.history_memory_max = UINT64_C(64) << 20,
		.symbol_memory_max = UINT64_C(64) << 20,
		.unwind_memory_max = UINT64_C(64) << 20,
		.retention_ns = NS_PER_S * 86400 * 7,
		.disk_max = UINT64_C(1) << 30,
		.record_interval_ns = NS_PER_S * 10,
		.cpu_budget = 0.05,
	};
}

const char *backend_choice_name(enum backend_choice choice)
{
	return backend_names[choice];
}

int backend_choice_parse(const char *text, enum backend_choice *ret, struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = text };

	for (size_t i = 0; i < ARRAY_SIZE(backend_names); i++) {
		if (text_equal_fold(backend_names[i], text)) {
			*ret = (enum backend_choice)i;
			return 0;
		}
		suggestion_offer(&suggestion, backend_names[i]);
	}
	return error_set(error, -EINVAL, "'%.40s' is not auto, kernel or shared%s", text,
	                 suggestion.hint);
}

/* As systemd writes sizes: bytes, or a number with K, M or G, to the base 1024. */
static int parse_size(const char *text, uint64_t *ret, struct pmud_error *error)
{
	static const char *const units[][3] = {
		{ "", "B", "B" },
		{ "K", "KB", "KiB" },
		{ "M", "MB", "MiB" },
		{ "G", "GB", "GiB" },
	};
	const char *unit = NULL;
	double number = -1;

	if (text_to_double(text, &unit, &number) < 0)
		number = -1;
	for (size_t i = 0; number >= 0 && i < ARRAY_SIZE(units) * 3; i++) {
		const double bytes = number * (double)(UINT64_C(1) << i / 3 * 10);

		if (text_equal_fold(unit + strspn(unit, TEXT_SPACE), units[i / 3][i % 3]) &&
		    bytes <= 0x1p40) {
			*ret = (uint64_t)bytes;
			return 0;
		}
	}
	return error_set(error, -EINVAL,
	                 "'%.40s' is not a size of up to 1024G, such as 512K or 64M", text);
}

static int parse_directory(const char *text, char ret[static PATH_MAX], struct pmud_error *error)
{
	if (*text != '/' || snprintf(ret, PATH_MAX, "%s", text) >= PATH_MAX)
		return error_set(error, -EINVAL, "'%.80s' is not an absolute path", text);
	return 0;
}

static int parse_history(const char *text, uint64_t *ret, struct pmud_error *error)
{
	const int r = duration_parse(text, ret, error);

	if (r >= 0 && (*ret < NS_PER_S || *ret > HISTORY_SECONDS_MAX * NS_PER_S))
		return error_set(error, -ERANGE, "'%.40s' is not from 1s to 24h", text);
	return r;
}

static int parse_record_interval(const char *text, uint64_t *ret, struct pmud_error *error)
{
	const int r = duration_parse(text, ret, error);

	if (r >= 0 && (*ret < 100 * NS_PER_MS || *ret > 3600 * NS_PER_S))
		return error_set(error, -ERANGE, "'%.40s' is not from 100ms to 1h", text);
	return r;
}

static int parse_memory_limit(const char *text, uint64_t *ret, struct pmud_error *error)
{
	const int r = parse_size(text, ret, error);

	if (r >= 0 && *ret < MEMORY_LIMIT_MIN)
		return error_set(error, -ERANGE, "'%.40s' is less than 256K", text);
	return r;
}

/* The BPF walker's map has room for no more. */
static int parse_unwind_limit(const char *text, uint64_t *ret, struct pmud_error *error)
{
	const int r = parse_memory_limit(text, ret, error);

	if (r >= 0 && *ret > UINT64_C(256) << 20)
		return error_set(error, -ERANGE, "'%.40s' is more than 256M", text);
	return r;
}

/* The % sign is required, because a bare 0.5 could mean 50% or 0.5%. */
static int parse_percentage(const char *text, double *ret, struct pmud_error *error)
{
	const char *rest = NULL;
	double percent = 0;

	if (text_to_double(text, &rest, &percent) < 0 ||
	    !text_equal(rest + strspn(rest, TEXT_SPACE), "%") || percent <= 0 || percent > 100)
		return error_set(
			error, -EINVAL,
			"'%.40s' is not a share of one CPU above 0%% and up to 100%%, such "
			"as 2.5%%",
			text);
	*ret = percent / 100;
	return 0;
}

static int parse_max_cgroups(const char *text, uint32_t *ret, struct pmud_error *error)
{
	uint64_t number = 0;

	if (text_to_u64(text, 10, &number) < 0 || number == 0 || number > MAX_CGROUPS_MAX)
		return error_set(error, -EINVAL, "'%.40s' is not a whole number from 1 to %d", text,
		                 MAX_CGROUPS_MAX);
	*ret = (uint32_t)number;
	return 0;
}

static int load_entry(struct settings *settings, const struct ini_entry *entry,
                      struct pmud_error *error)
{
	const char *value = text_unquote(entry->value);
	switch (entry->key) {
	case KEY_BACKEND:
		return backend_choice_parse(value, &settings->backend, error);
	case KEY_KERNEL_MEMORY_MAX:
		return parse_size(value, &settings->kernel_memory_max, error);
	case KEY_PER_CPU_MEMORY_MAX:
		return parse_size(value, &settings->per_cpu_memory_max, error);
	case KEY_TABLES:
		return parse_directory(value, settings->tables, error);
	case KEY_KEEP_GONE:
		return duration_parse(value, &settings->keep_gone_ns, error);
	case KEY_HISTORY:
		return parse_history(value, &settings->history_ns, error);
	case KEY_HISTORY_MEMORY_MAX:
		return parse_memory_limit(value, &settings->history_memory_max, error);
	case KEY_SYMBOL_MEMORY_MAX:
		return parse_memory_limit(value, &settings->symbol_memory_max, error);
	case KEY_UNWIND_MEMORY_MAX:
		return parse_unwind_limit(value, &settings->unwind_memory_max, error);
	case KEY_RETENTION:
		return duration_parse(value, &settings->retention_ns, error);
	case KEY_DISK_MAX:
		return parse_memory_limit(value, &settings->disk_max, error);
	case KEY_RECORD_INTERVAL:
		return parse_record_interval(value, &settings->record_interval_ns, error);
	case KEY_CPU_BUDGET:
		return parse_percentage(value, &settings->cpu_budget, error);
	default:
		return parse_max_cgroups(value, &settings->max_cgroups, error);
	}
}

bool settings_load(const char *path, struct settings *ret, struct diagnostics *diagnostics)
{
	_cleanup_(ini_file_deinit) struct ini_file file = {};
	_cleanup_free_ char *text = text_file_load(path, diagnostics);
	struct settings settings = settings_default();

	if (text)
		ini_file_parse(&file, text, (const struct ini_key *const[]){ keys, NULL },
		               diagnostics);
	for (size_t i = 0; i < file.count; i++) {
		const struct ini_entry *entry = &file.entries[i];
		const char *hint = ini_comment_hint(entry->value);
		struct pmud_error error;

		if (load_entry(&settings, entry, &error) < 0)
			diagnostics_fail(diagnostics, entry->line, "%s=: %s%s",
			                 keys[entry->key].name, error.message, hint);
	}
	if (diagnostics_fatal(diagnostics))
		return false;
	*ret = settings;
	return true;
}
