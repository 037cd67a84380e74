#include "lib/event/name-lookup.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/codec/perfevtsel.h"
#include "lib/event/generic.h"
#include "lib/event/libpfm-errata.h"
#include "lib/event/uncore-units.h"

#include <ctype.h>

/* What libpfm4 and Intel's metrics put after a name, as in :c=1 and :c1. */
static const struct attribute_row {
	const char *prefix;
	const char *term;
} attribute_rows[] = {
	{ "c", "cmask" },
	{ "i", "inv" },
	{ "e", "edge" },
	{ "t", "any" },
	{ "eq", "eq" },
	{ "amt", "any" },
	{ "ocr_msr_val", "config1" },
};

/* Intel's and libpfm4's words for perf's modifier letters. */
static const struct synonym {
	const char *word;
	const char *meaning;
} modifier_words[] = {
	{ "USER", "u" }, { "SUP", "k" },         { "u=1", "u" },    { "h=1", "h" },
	{ "mg", "G" },   { "mg=1", "G" },        { "mh", "H" },     { "mh=1", "H" },
	{ "k=1", "k" },  { "perf_metrics", "" }, { "percore", "" },
};

/* Intel's names for the fields of its metrics register, which Linux shows as events. */
static const struct synonym metric_fields[] = {
	{ "PERF_METRICS.RETIRING", "topdown-retiring" },
	{ "PERF_METRICS.BAD_SPECULATION", "topdown-bad-spec" },
	{ "PERF_METRICS.FRONTEND_BOUND", "topdown-fe-bound" },
	{ "PERF_METRICS.BACKEND_BOUND", "topdown-be-bound" },
	{ "PERF_METRICS.HEAVY_OPERATIONS", "topdown-heavy-ops" },
	{ "PERF_METRICS.BRANCH_MISPREDICTS", "topdown-br-mispredict" },
	{ "PERF_METRICS.FETCH_LATENCY", "topdown-fetch-lat" },
	{ "PERF_METRICS.MEMORY_BOUND", "topdown-mem-bound" },
};

/* A text, and its halves before and after the first colon. */
struct split_name {
	const char *text;
	const char *first;
	const char *rest;
};

static const char *meaning_of(const struct synonym *synonyms, size_t count, const char *word)
{
	for (size_t i = 0; i < count; i++)
		if (text_equal_fold(synonyms[i].word, word))
			return synonyms[i].meaning;
	return word;
}

static bool sets_threshold(const char *attributes)
{
	for (const char *p = attributes; *p != '\0'; p++)
		if ((p == attributes || p[-1] == ':') && tolower((uint8_t)*p) == 'c' &&
		    isdigit((uint8_t)p[1 + (p[1] == '=')]))
			return true;
	return false;
}

/*
 * If the event also has a threshold (:c=N), a bare e is libpfm4's edge detection. Otherwise it is
 * perf's modifier for exclusive.
 */
static int apply_attribute(struct name_lookup *lookup, char *text, bool e_is_edge)
{
	const char *letters = meaning_of(modifier_words, ARRAY_SIZE(modifier_words), text);
	struct syntax_term term = {};

	if (*letters == '\0' ||
	    (modifiers_recognise(letters) && !(e_is_edge && text_equal(text, "e"))))
		return modifiers_add(&lookup->modifiers, letters, lookup->error);
	if (text_after(text, "u0x"))
		term = (struct syntax_term){ "umask", text + 1 };

	for (size_t i = 0; !term.key && i < ARRAY_SIZE(attribute_rows); i++) {
		const char *value = text_after_fold(text, attribute_rows[i].prefix);

		if (value && *value == '\0')
			term = (struct syntax_term){ attribute_rows[i].term, NULL };
		else if (value && isdigit((uint8_t)value[*value == '=']))
			term = (struct syntax_term){ attribute_rows[i].term,
				                     value + (*value == '=') };
	}
	if (!term.key && !strchr(text, '='))
		return modifiers_add(&lookup->modifiers, text, lookup->error);
	if (!term.key) {
		term.key = strsep(&text, "=");
		term.value = text;
	}
	if (!lookup->pmu->core && text_equal(term.key, "cmask"))
		term.key = uncore_unit_term(&lookup->pmu->sysfs, term.key);
	return sysfs_pmu_apply_term(&lookup->pmu->sysfs, &term, lookup->event, lookup->error);
}

/*
 * Records where the name was found, and applies its attributes. Every source but libpfm4 ends with
 * this. Returns 1.
 */
static int finish_lookup(struct name_lookup *lookup, enum event_source source, const char *origin,
                         const char *attributes)
{
	_cleanup_free_ char *copy = strdup(attributes);
	int r = 0;

	lookup->event->source = source;
	lookup->event->origin = strdup(origin);
	if (!copy || !lookup->event->origin)
		return error_oom(lookup->error);
	for (char *rest = copy; r >= 0 && rest;)
		r = apply_attribute(lookup, strsep(&rest, ":"), sets_threshold(attributes));
	return r < 0 ? r : 1;
}

void name_lookup_set_pmu(const struct name_lookup *lookup)
{
	const struct pmu *pmu = lookup->pmu;
	struct pmud_event *event = lookup->event;

	event_set_pmu(event, pmu->name, pmu->sysfs.type);
	event->host_wide = pmu->sysfs.host_wide;
	event->vendor = pmu->core ? lookup->encoder->cpu.vendor : CPU_VENDOR_NOT_X86;
	event->type_unknown = pmu->assumed && pmu != lookup->encoder->pmus->items &&
	                      pmu->sysfs.type == PERF_TYPE_RAW;
}

static int apply_terms(const struct name_lookup *lookup, const char *terms)
{
	name_lookup_set_pmu(lookup);
	return sysfs_pmu_apply_text(&lookup->pmu->sysfs, terms, lookup->terms, lookup->event,
	                            lookup->error);
}

/*
 * On an x86 hybrid, a generic event has its PMU's type in the upper bits of config. On Arm the
 * kernel chooses the PMU by the CPU.
 */
static void bind_generic(const struct name_lookup *lookup)
{
	const struct pmud_encoder *encoder = lookup->encoder;
	struct pmud_event *event = lookup->event;
	const bool x86 = encoder->cpu.vendor != CPU_VENDOR_NOT_X86;
	const uint32_t type = event->attr.type;

	if (encoder->pmus->n_cores == 1 || (lookup->bare && !x86))
		return;
	name_lookup_set_pmu(lookup);
	event->vendor = CPU_VENDOR_NOT_X86;
	if (x86 && !event->type_unknown)
		event->attr.config |= (uint64_t)event->attr.type << PERF_PMU_TYPE_SHIFT;
	event->attr.type = type;
}

static int from_generic(struct name_lookup *lookup, const struct split_name *name)
{
	struct pmud_event generic = {};

	if (!lookup->pmu->core || !generic_encode(name->first, &generic) ||
	    event_is_software(&generic))
		return 0;
	generic_encode(name->first, lookup->event);
	bind_generic(lookup);
	return modifiers_add(&lookup->modifiers, name->rest, lookup->error) < 0 ? -EINVAL : 1;
}

static int from_sysfs(struct name_lookup *lookup, const struct split_name *name)
{
	const struct sysfs_pmu *pmu = &lookup->pmu->sysfs;
	const char *alias = sysfs_pmu_find_alias(pmu, name->first);

	if (!alias)
		return 0;
	name_lookup_set_pmu(lookup);

	const int r =
		sysfs_pmu_apply_alias(pmu, alias, lookup->terms, lookup->event, lookup->error);

	if (r < 0)
		return r;
	return pmu->path ? finish_lookup(lookup, EVENT_SOURCE_SYSFS, pmu->path, name->rest)
	                 : finish_lookup(lookup, EVENT_SOURCE_BUILT_IN, pmu->name, name->rest);
}

const char *name_lookup_uncore_unit(const struct pmud_encoder *encoder, const char *text)
{
	struct table_match match;

	return tables_search(encoder->tables, NULL, text, &match, NULL) > 0 ? match.event->unit
	                                                                    : NULL;
}

/* Without these bits the same code is another event, and the kernel would drop them silently. */
static int check_newer_fields(const struct name_lookup *lookup)
{
	const uint64_t newer = perfevtsel_mask(PMUD_SEL_EQ) | perfevtsel_mask(PMUD_SEL_UNIT_MASK2);
	const struct pmu *pmu = lookup->pmu;

	if (!pmu->core || pmu->assumed ||
	    !(lookup->event->attr.config & newer & ~sysfs_pmu_config_mask(&pmu->sysfs)))
		return 0;
	return error_set(lookup->error, -EOPNOTSUPP,
	                 "it needs the EQ flag or the second unit mask, which the %s PMU lacks "
	                 "here; they came with Linux 6.11",
	                 pmu->name);
}

static int from_tables(struct name_lookup *lookup, const struct split_name *name)
{
	const struct pmu *pmu = lookup->pmu;
	struct table_match match;
	int r = tables_search(lookup->encoder->tables, pmu->core ? pmu->name : NULL, name->text,
	                      &match, lookup->error);

	if (r <= 0)
		return r;
	if (match.event->unit &&
	    !pmu_is_instance_of(pmu,
	                        uncore_unit_pmu(lookup->encoder->pmus, match.event->unit).name))
		return 0;
	if (!match.event->terms)
		return error_set(lookup->error, -EOPNOTSUPP,
		                 "it is a free-running counter, which goes by the name that sysfs "
		                 "gives it; try 'pmuctl list free_running'");

	name_lookup_set_pmu(lookup);
	r = match.event->unit ? uncore_unit_apply(&pmu->sysfs, match.event->terms, lookup->event,
	                                          lookup->error)
	                      : apply_terms(lookup, match.event->terms);
	if (r >= 0)
		r = check_newer_fields(lookup);
	if (r < 0)
		return r;
	lookup->event->counters = match.event->counters;
	return finish_lookup(lookup, EVENT_SOURCE_TABLES, match.file->path, match.rest);
}

static int from_row(struct name_lookup *lookup, const struct cpu_db_row *row, const char *origin,
                    const char *attributes)
{
	if (!row)
		return 0;

	const int r = apply_terms(lookup, row->text);

	return r < 0 ? r : finish_lookup(lookup, EVENT_SOURCE_BUILT_IN, origin, attributes);
}

static int from_built_in(struct name_lookup *lookup, const struct split_name *name)
{
	const struct pmu *pmu = lookup->pmu;
	const struct cpu_db_row *row = cpu_db_find(pmu->core, "event", name->first);

	if (!row && pmu->assumed)
		row = cpu_db_find(pmu->core, "alias", name->first);
	return row ? from_row(lookup, row, pmu->core->name, name->rest) : 0;
}

/*
 * Intel's architectural events. libpfm4 fills its model of these from the host's CPUID, so it has
 * none for another host.
 */
static int from_architectural(struct name_lookup *lookup, const struct split_name *name)
{
	const char *prefixed = text_after_fold(name->text, LIBPFM_ARCHITECTURAL "::");
	const char *text = prefixed ?: name->text;
	const struct cpu_db_row *core = lookup->pmu->core;
	const bool intel = lookup->encoder->cpu.vendor == CPU_VENDOR_INTEL;
	const int length = (int)strcspn(text, ":");
	char first[64];

	snprintf(first, sizeof(first), "%.*s", length, text);
	if (core && prefixed)
		core = cpu_db_section("core", "intel");

	const int r = from_row(lookup, cpu_db_find(core, "architectural", first),
	                       LIBPFM_ARCHITECTURAL, text + length);

	if (r > 0 && !intel) {
		lookup->event->vendor = CPU_VENDOR_INTEL;
		lookup->event->foreign = true;
	}
	return r;
}

/* Intel's :c1 and :SUP are libpfm4's :c=1 and :k, so a name works alike without the tables. */
static void spell_for_libpfm(const struct split_name *name, struct buffer *out)
{
	_cleanup_free_ char *copy = strdup(name->text);

	out->failed |= !copy;
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ":");

		if (word != copy && strchr("ciet", word[0]) && word[0] != '\0' && word[1] != '\0' &&
		    word[1 + strspn(word + 1, "0123456789")] == '\0')
			buffer_printf(out, "%c=%s", word[0], word + 1);
		else if (text_equal(word, "SUP"))
			buffer_putc(out, 'k');
		else
			buffer_puts(out, word);
		buffer_puts(out, rest ? ":" : "");
	}
}

static int from_libpfm(struct name_lookup *lookup, const struct split_name *name)
{
	const struct pmud_encoder *encoder = lookup->encoder;
	const struct pmu *pmu = lookup->pmu;
	const struct libpfm_target target = { libpfm_model_for(&encoder->cpu), encoder->for_host,
		                              pmu };
	struct pmud_event *event = lookup->event;
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct libpfm_parse parse = {};

	spell_for_libpfm(name, &text);

	int r = text.failed ? error_oom(lookup->error)
	                    : libpfm_encode(&target, buffer_text(&text), event, &lookup->modifiers,
	                                    &parse, lookup->error);

	if (r > 0 && !event_is_software(event))
		r = libpfm_errata_apply(event, &parse, encoder->tables, lookup->error) ?: 1;
	text_list_deinit(&parse.names);
	if (r <= 0 || event_is_software(event))
		return r;

	if (!pmu->core) {
		name_lookup_set_pmu(lookup);
	} else if (event->attr.type == PERF_TYPE_HARDWARE ||
	           event->attr.type == PERF_TYPE_HW_CACHE) {
		bind_generic(lookup);
	} else if (encoder->pmus->n_cores > 1 && encoder->cpu.vendor != CPU_VENDOR_NOT_X86) {
		const bool own = pmu->assumed ? pmu == encoder->pmus->items
		                              : pmu->sysfs.type == event->attr.type;

		/*
		 * A libpfm4 model's code is valid on only one core type, unless the event is
		 * architectural.
		 */
		if (!own && !text_equal(event->origin, LIBPFM_ARCHITECTURAL))
			return 0;
		name_lookup_set_pmu(lookup);
	}
	return 1;
}

/*
 * libpfm4's EVENT:UMASK is Intel's EVENT.UMASK, so look that up in the tables and the built-in
 * events, for processors that libpfm4 lacks.
 */
static int from_libpfm_form(struct name_lookup *lookup, const struct split_name *name)
{
	const int length = (int)strcspn(name->rest, ":");
	_cleanup_free_ char *text = text_format("%s.%s", name->first, name->rest);
	_cleanup_free_ char *first = text_format("%s.%.*s", name->first, length, name->rest);
	const struct split_name dotted = { text, first, name->rest + length };

	if (!text || !first)
		return error_oom(lookup->error);
	if (length == 0)
		return 0;

	const int r = from_tables(lookup, &dotted);

	return r != 0 ? r : from_built_in(lookup, &dotted);
}

int name_lookup_encode(struct name_lookup *lookup, const char *text)
{
	int (*const sources[])(struct name_lookup *, const struct split_name *) = {
		lookup->bare ? from_generic : from_sysfs,
		lookup->bare ? from_sysfs : from_generic,
		from_tables,
		from_built_in,
		from_libpfm,
		from_libpfm_form,
		from_architectural,
	};
	const size_t length = strcspn(text, ":");
	_cleanup_free_ char *first = strndup(text, length);
	int failure = 0;

	if (!first)
		return error_oom(lookup->error);

	const struct split_name name = {
		text, meaning_of(metric_fields, ARRAY_SIZE(metric_fields), first),
		text + length + (text[length] == ':')
	};

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		/* Only these two sources accept MODEL::EVENT. */
		if (strstr(text, "::") && sources[i] != from_libpfm &&
		    sources[i] != from_architectural)
			continue;

		const int r = sources[i](lookup, &name);

		/* A unit mask that libpfm4 lacks may be in the tables. */
		if (r == -ENOENT && sources[i] == from_libpfm)
			failure = r;
		else if (r != 0)
			return r;
		event_deinit(lookup->event);
		lookup->event->scale = 1;
		lookup->modifiers = (struct modifiers){};
	}
	return failure;
}
