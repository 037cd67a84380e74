#include "lib/event/sysfs-pmu.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/suggestion.h"

#include <fcntl.h>

#define DEVICES "%s/bus/event_source/devices"

enum {
	CONFIG_WORDS = 3
};

static const char *const word_names[] = { "config", "config1", "config2", "config3" };

int sysfs_pmu_list(const char *sysfs, struct text_list *ret, struct pmud_error *error)
{
	const int r = file_listf(ret, DEVICES, sysfs);

	if (r < 0 && r != -ENOENT)
		return error_set(error, r, "cannot list " DEVICES ": %s", sysfs, strerror(-r));
	return 0;
}

static struct sysfs_format *own_format(const struct sysfs_pmu *pmu, const char *name)
{
	for (size_t i = 0; i < pmu->n_formats; i++)
		if (text_equal_fold(pmu->formats[i].name, name))
			return &pmu->formats[i];
	return NULL;
}

/* bits is as in a format file: "config:0-7,32-35". */
static int add_format(struct sysfs_pmu *pmu, const char *name, const char *bits)
{
	for (size_t word = 0; word < ARRAY_SIZE(word_names); word++) {
		const char *rest = text_after(bits, word_names[word]);
		struct bitmap mask;

		if (!rest || *rest != ':')
			continue;

		const int r = bitmap_parse(rest + 1, 64, &mask);

		if (r < 0)
			return r;

		struct sysfs_format *format = own_format(pmu, name);

		if (!format && !(format = ARRAY_APPEND(pmu->formats, pmu->n_formats)))
			return -ENOMEM;
		free(format->name);
		*format = (struct sysfs_format){ strdup(name), (uint8_t)word, mask.words[0] };
		return format->name ? 0 : -ENOMEM;
	}

	/*
	 * Ignore a term in a config word that a later kernel added. The PMU's other terms still
	 * work.
	 */
	return 0;
}

/* The last row of that name wins. */
static int read_row(const struct sysfs_pmu *pmu, const char *directory, const char *name,
                    const char *suffix, char **ret)
{
	for (size_t i = pmu->n_event_rows; i > 0; i--) {
		const struct cpu_db_row *row = pmu->event_rows[i - 1];
		const char *rest = text_after(row->name, name);

		if (text_equal(row->key, directory) && rest && text_equal(rest, suffix)) {
			*ret = strdup(row->text);
			return *ret ? 0 : -ENOMEM;
		}
	}
	return -ENOENT;
}

static int read_file(const struct sysfs_pmu *pmu, const char *directory, const char *name,
                     const char *suffix, char **ret)
{
	if (!pmu->path)
		return read_row(pmu, directory, name, suffix, ret);
	return file_read_attributef(ret, "%s/%s/%s%s", pmu->path, directory, name, suffix);
}

int sysfs_pmu_read(const struct sysfs_pmu *pmu, const char *directory, const char *name, char **ret)
{
	return read_file(pmu, directory, name, "", ret);
}

int sysfs_pmu_cpus(const char *sysfs, const char *name, struct bitmap *ret)
{
	static const char *const files[] = { "cpumask", "cpus" };
	int r = -ENOENT;

	for (size_t i = 0; r == -ENOENT && i < ARRAY_SIZE(files); i++) {
		_cleanup_free_ char *list = NULL;

		*ret = (struct bitmap){};
		r = file_read_attributef(&list, DEVICES "/%s/%s", sysfs, name, files[i]);
		if (r >= 0 && *list != '\0')
			r = bitmap_parse(list, BITMAP_BITS, ret);
	}
	return r;
}

static int list_optional(int dir_fd, const char *path, struct text_list *ret)
{
	const int r = file_list(dir_fd, path, ret);

	return r == -ENOENT ? 0 : r;
}

static int read_description(struct sysfs_pmu *pmu)
{
	_cleanup_close_ int fd = open(pmu->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(text_list_deinit) struct text_list formats = {};
	_cleanup_free_ char *type_text = NULL;
	uint64_t type = 0;

	if (fd < 0)
		return error_errno();

	int r = file_read_attribute(fd, "type", &type_text);

	if (r < 0)
		return r;
	if (text_to_u64(type_text, 10, &type) < 0 || type > UINT32_MAX)
		return -EBADMSG;
	pmu->type = (uint32_t)type;
	pmu->host_wide = faccessat(fd, "cpumask", F_OK, 0) == 0;

	r = list_optional(fd, "format", &formats);
	for (size_t i = 0; r >= 0 && i < formats.count; i++) {
		_cleanup_free_ char *bits = NULL;

		r = read_file(pmu, "format", formats.items[i], "", &bits);
		if (r >= 0)
			r = add_format(pmu, formats.items[i], bits);
	}
	return r < 0 ? r : list_optional(fd, "events", &pmu->aliases);
}

int sysfs_pmu_init(struct sysfs_pmu *pmu, const char *sysfs, const char *name,
                   struct pmud_error *error)
{
	pmu->name = strdup(name);
	pmu->path = text_format(DEVICES "/%s", sysfs, name);
	if (!pmu->name || !pmu->path)
		return error_oom(error);

	const int r = read_description(pmu);

	return r < 0 ? error_set(error, r, "cannot read the PMU in %s: %s", pmu->path, strerror(-r))
	             : 0;
}

static int apply_builtin_row(const struct cpu_db_row *row, void *userdata)
{
	struct sysfs_pmu *pmu = userdata;

	if (text_equal(row->key, "format"))
		return add_format(pmu, row->name, row->text);
	if (text_equal(row->key, "type"))
		pmu->type = (uint32_t)strtoul(row->name, NULL, 10);
	pmu->host_wide |= text_equal(row->key, "cpumask");
	if (!text_equal(row->key, "events"))
		return 0;

	const struct cpu_db_row **slot = ARRAY_APPEND(pmu->event_rows, pmu->n_event_rows);

	if (!slot)
		return -ENOMEM;
	*slot = row;
	return text_list_add_once(&pmu->aliases, "%s", row->name);
}

int sysfs_pmu_init_builtin(struct sysfs_pmu *pmu, const struct cpu_model *cpu, const char *name)
{
	pmu->name = strdup(name);
	pmu->type = PERF_TYPE_RAW;
	pmu->host_wide = text_after(name, "uncore_");
	return pmu->name ? cpu_db_walk_pmu(cpu, name, apply_builtin_row, pmu) : -ENOMEM;
}

int sysfs_pmu_add_usual_terms(struct sysfs_pmu *pmu, enum cpu_vendor vendor)
{
	static const char *const layouts[] = {
		[CPU_VENDOR_NOT_X86] = "other-core",
		[CPU_VENDOR_INTEL] = "intel-core",
		[CPU_VENDOR_AMD] = "amd-core",
	};
	const struct cpu_db_row *row = cpu_db_section("layout", layouts[vendor]);
	int r = 0;

	while (r >= 0 && (row = cpu_db_next(row)))
		r = add_format(pmu, row->name, row->text);
	return r;
}

void sysfs_pmu_deinit(struct sysfs_pmu *pmu)
{
	for (size_t i = 0; i < pmu->n_formats; i++)
		free(pmu->formats[i].name);
	free(pmu->formats);
	free(pmu->event_rows);
	free(pmu->name);
	free(pmu->path);
	text_list_deinit(&pmu->aliases);
	*pmu = (struct sysfs_pmu){};
}

bool sysfs_pmu_is_core(const char *sysfs, const char *name)
{
	char path[PATH_MAX];

	if (text_equal(name, "cpu") || text_after(name, "cpu_") || text_equal(name, "cpum_cf"))
		return true;

	/* Arm's core PMUs are named after the core, and have a file that lists their CPUs. */
	return snprintf(path, sizeof(path), DEVICES "/%s/cpus", sysfs, name) < (int)sizeof(path) &&
	       access(path, F_OK) == 0;
}

const char *sysfs_pmu_find_alias(const struct sysfs_pmu *pmu, const char *name)
{
	/* NAME.scale and the like are properties of an event, not events. */
	if (strchr(name, '.'))
		return NULL;
	for (size_t i = 0; i < pmu->aliases.count; i++)
		if (text_equal_fold(pmu->aliases.items[i], name))
			return pmu->aliases.items[i];
	return NULL;
}

uint64_t sysfs_pmu_config_mask(const struct sysfs_pmu *pmu)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < pmu->n_formats; i++)
		if (pmu->formats[i].word == 0)
			mask |= pmu->formats[i].mask;
	return mask;
}

static bool find_format(const struct sysfs_pmu *pmu, const char *name, struct sysfs_format *ret)
{
	const struct sysfs_format *own = own_format(pmu, name);

	if (own) {
		*ret = *own;
		return true;
	}
	for (size_t word = 0; word < ARRAY_SIZE(word_names); word++) {
		if (text_equal_fold(word_names[word], name)) {
			*ret = (struct sysfs_format){ .word = (uint8_t)word, .mask = UINT64_MAX };
			return true;
		}
	}
	return false;
}

bool sysfs_pmu_has_term(const struct sysfs_pmu *pmu, const char *name)
{
	struct sysfs_format format;

	return find_format(pmu, name, &format);
}

/* Spreads the value over the mask's bits, lowest first. False if it does not fit. */
static bool deposit(__u64 *word, uint64_t mask, uint64_t value)
{
	*word &= ~mask;
	for (; mask != 0; mask &= mask - 1, value >>= 1)
		if (value & 1)
			*word |= mask & -mask;
	return value == 0;
}

static int unknown_term(const struct sysfs_pmu *pmu, const struct syntax_term *term,
                        struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = term->key };

	suggestion_offer(&suggestion, "name");
	for (size_t i = 0; i < pmu->n_formats; i++)
		suggestion_offer(&suggestion, pmu->formats[i].name);
	suggestion_offer_all(&suggestion, &pmu->aliases);

	if (!pmu->path && !term->value && suggestion.hint[0] == '\0')
		return error_set(error, -ENODEV,
		                 "'%.80s' would come from the %s PMU's list in sysfs, and there "
		                 "is no such PMU here",
		                 term->key, pmu->name);
	return error_set(error, -ENOENT, "the %s PMU has no %s '%.80s'%s", pmu->name,
	                 term->value ? "term" : "event or term", term->key, suggestion.hint);
}

/*
 * When pmud filters IBS samples by latency in software, reports show the event with ldlat=. That
 * text must encode even if the PMU has no such term.
 */
static int apply_software_ldlat(const char *text, struct pmud_event *event,
                                struct pmud_error *error)
{
	uint64_t cycles = 0;

	if (!text || text_to_u64(text, 0, &cycles) < 0 || cycles > UINT16_MAX)
		return error_set(error, -EINVAL, "ldlat= takes a number of cycles up to %d",
		                 UINT16_MAX);
	event->min_latency = (uint16_t)cycles;
	if (event_warn(
		    event,
		    "this PMU has no ldlat=; only under [Memory] does pmud drop the faster loads") <
	    0)
		return error_oom(error);
	return 0;
}

int sysfs_pmu_apply_term(const struct sysfs_pmu *pmu, const struct syntax_term *term,
                         struct pmud_event *event, struct pmud_error *error)
{
	__u64 *words[CONFIG_WORDS] = { &event->attr.config, &event->attr.config1,
		                       &event->attr.config2 };
	struct sysfs_format format;
	uint64_t value = 1;
	int r = event_ignore_sampling_term(event, term->key, error);

	if (r != 0)
		return MIN(r, 0);

	if (!find_format(pmu, term->key, &format)) {
		if (text_equal(pmu->name, "ibs_op") && text_equal_fold(term->key, "ldlat"))
			return apply_software_ldlat(term->value, event, error);
		if (term->value || term->key[0] != 'r' ||
		    text_to_u64(term->key + 1, 16, &value) < 0)
			return unknown_term(pmu, term, error);
		event->attr.config = value;
		return 0;
	}
	if (format.word >= CONFIG_WORDS)
		return error_set(error, -EOPNOTSUPP, "%s needs %s, which pmud cannot set",
		                 term->key, word_names[format.word]);

	r = term->value ? text_to_u64(term->value, 0, &value) : 0;
	if (r == -EINVAL)
		return error_set(error, r, "%s=%.40s is not a number; write hexadecimal with 0x",
		                 term->key, term->value);
	if (r < 0 || !deposit(words[format.word], format.mask, value))
		return error_set(error, -ERANGE, "%s=%.40s does not fit in the term's %d bits",
		                 term->key, term->value ? term->value : "1",
		                 __builtin_popcountll(format.mask));
	return 0;
}

static int read_scale_and_unit(const struct sysfs_pmu *pmu, const char *alias,
                               struct pmud_event *event)
{
	_cleanup_free_ char *scale = NULL;
	_cleanup_free_ char *unit = NULL;
	int r = read_file(pmu, "events", alias, ".scale", &scale);

	if (r == 0)
		r = text_to_double(scale, NULL, &event->scale);
	if (r < 0 && r != -ENOENT)
		return r;

	r = read_file(pmu, "events", alias, ".unit", &unit);
	if (r == 0)
		snprintf(event->unit, sizeof(event->unit), "%s", unit);
	return r == -ENOENT ? 0 : r;
}

static bool has_term(const struct syntax_terms *terms, const char *key)
{
	for (size_t i = 0; i < terms->count; i++)
		if (text_equal_fold(terms->items[i].key, key))
			return true;
	return false;
}

int sysfs_pmu_apply_text(const struct sysfs_pmu *pmu, const char *text,
                         const struct syntax_terms *given, struct pmud_event *event,
                         struct pmud_error *error)
{
	_cleanup_free_ char *copy = strdup(text);
	struct syntax_terms terms;

	if (!copy)
		return error_oom(error);

	int r = syntax_terms_split(copy, &terms, error);

	for (size_t i = 0; r >= 0 && i < terms.count; i++) {
		const struct syntax_term *term = &terms.items[i];

		if (!term->value || !text_equal(term->value, "?"))
			r = sysfs_pmu_apply_term(pmu, term, event, error);
		else if (!has_term(given, term->key))
			r = error_set(error, -EINVAL, "it needs a value for %s=", term->key);
	}
	return r;
}

int sysfs_pmu_apply_alias(const struct sysfs_pmu *pmu, const char *alias,
                          const struct syntax_terms *given, struct pmud_event *event,
                          struct pmud_error *error)
{
	_cleanup_free_ char *definition = NULL;
	_cleanup_free_ char *snapshot = NULL;
	int r = read_file(pmu, "events", alias, "", &definition);

	if (r >= 0)
		r = read_scale_and_unit(pmu, alias, event);
	if (r >= 0 && (r = read_file(pmu, "events", alias, ".snapshot", &snapshot)) == -ENOENT)
		r = 0;
	if (r < 0)
		return error_set(error, r, "cannot read %s/events/%s: %s", pmu->path ?: pmu->name,
		                 alias, strerror(-r));
	if (snapshot)
		return error_set(error, -EOPNOTSUPP,
		                 "it is a level that rises and falls, not a count");
	return sysfs_pmu_apply_text(pmu, definition, given, event, error);
}
