#include "daemon/api/sample-totals-reply.h"

#include "daemon/api/compact-reply.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"

static void write_sum(struct buffer *out, const struct sample_sum *sum)
{
	json_write_count(out, "samples", sum->samples);
	json_write_count(out, "events", sum->events);
}

/*
 * The sources (each one event and operation) of a total that its sampler still samples, in the
 * order of the sampler's events.
 */
struct section_sources {
	const struct source_total *sources[SOURCE_TOTALS_MAX];
	size_t count;
	const struct event_set *event_set;
	/* Of all sources, and of the first. */
	uint64_t samples;
	uint64_t events;
	/* The name of this host's processor. */
	const char *cpu;
};

/* Loads come before stores, and the unknown operation last. */
static void find_sources(struct section_sources *section, const struct kind_total *total,
                         const struct sampler *sampler)
{
	bool is_taken[SOURCE_TOTALS_MAX] = {};

	for (uint32_t operation = 1; operation <= MEMORY_OPERATION_COUNT; operation++)
		for (size_t e = 0; e < sampler->selection.n_events; e++)
			for (size_t i = 0; sampler->descs[e] && i < total->n_sources; i++) {
				const struct source_total *source = &total->sources[i];

				if (is_taken[i] ||
				    source->operation != operation % MEMORY_OPERATION_COUNT ||
				    !evsel_counts_same(&source->desc->event,
				                       &sampler->descs[e]->event))
					continue;
				is_taken[i] = true;
				section->sources[section->count++] = source;
			}
}

/*
 * Writes the members that distinguish a source from the others, unless the section's event name is
 * enough.
 */
static void write_identity(struct buffer *out, const struct section_sources *section,
                           const struct source_total *source)
{
	const struct evsel *event = &source->desc->event;
	const struct evsel_name common = evsel_base_name(event);
	const char *rest = common.text + common.length;
	const char *modifiers = rest + (*rest == '/');
	const uint32_t min_latency = evsel_min_latency(event);
	char name[SELECTION_NAME_MAX + 1];

	snprintf(name, sizeof(name), "%.*s%s%s", (int)common.length, common.text,
	         *modifiers != '\0' ? ":" : "", modifiers);
	if (!text_equal(name, section->event_set->name))
		json_write_string(out, "source", name);
	if (min_latency > 0 && source->operation == MEMORY_LOAD)
		json_write_count(out, "minLatency", min_latency);
}

/* Whether the sources say more than the section's own event and sum do. */
static bool needs_sources(const struct section_sources *section)
{
	if (section->count != 1)
		return section->count > 1;

	const struct source_total *source = section->sources[0];

	return source->operation != MEMORY_OPERATION_UNKNOWN ||
	       !text_equal(source->desc->event.name, section->event_set->name);
}

static void write_sources(struct buffer *out, const struct section_sources *section)
{
	json_begin_array(out, "sources");
	for (size_t i = 0; i < section->count; i++) {
		const struct source_total *source = section->sources[i];

		json_begin_object(out, NULL);
		if (source->operation != MEMORY_OPERATION_UNKNOWN)
			json_write_string(out, "operation",
			                  memory_operation_name(source->operation));
		write_identity(out, section, source);
		write_sum(out, &source->sum);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_levels(struct buffer *out, const struct section_sources *section)
{
	json_begin_array(out, "levels");
	for (size_t i = 0; i < section->count; i++) {
		const struct source_total *source = section->sources[i];

		for (size_t l = 0; l < source->n_levels; l++) {
			json_begin_object(out, NULL);
			json_write_string(out, "operation",
			                  memory_operation_name(source->operation));
			json_write_string(out, "level", memory_level_name(source->levels[l].level));
			write_identity(out, section, source);
			write_sum(out, &source->levels[l].sum);
			json_write_bool(
				out, "countsAccesses",
				evsel_counts_accesses(&source->desc->event, source->operation));
			json_end_object(out);
		}
	}
	json_end_array(out);
}

static void write_latency(struct buffer *out, const struct section_sources *section,
                          const struct source_total *total)
{
	const struct record_source host = { .cpu = section->cpu };
	uint64_t events = 0;

	json_begin_object(out, "latency");
	write_identity(out, section, total);
	json_write_bool(out, "missesOnly", evsel_is_ibs(&host, &total->desc->event));
	json_begin_array(out, "buckets");
	for (size_t i = 0; i < LATENCY_BUCKETS - 1; i++) {
		events += total->latencies[i];
		json_begin_object(out, NULL);
		json_write_count(out, "atMost", (uint64_t)LATENCY_BOUND_FIRST << i);
		json_write_count(out, "events", events);
		json_end_object(out);
	}
	json_end_array(out);
	json_write_count(out, "events", events + total->latencies[LATENCY_BUCKETS - 1]);
	json_write_count(out, "cycles", total->latency_sum);
	json_end_object(out);
}

static void section_init(struct section_sources *section, const struct sampling *sampling,
                         const struct sample_total *total, const struct sampler *sampler)
{
	const struct kind_total *own = &total->kinds[sampler->event_set.kind];

	section->count = 0;
	section->event_set = &sampler->event_set;
	section->samples = 0;
	section->events = 0;
	section->cpu = sampling->host.encoder->cpu.full_name;
	/* A total that is of another event than the sampler now has counts as empty. */
	if (own->name_key != sampler->event_set.name_key)
		return;
	find_sources(section, own, sampler);
	section->samples = own->samples;
	section->events = section->count > 0 ? section->sources[0]->sum.events : 0;
}

static bool has_levels(const struct section_sources *section)
{
	return section->count > 0 && section->event_set->kind == SAMPLE_MEMORY;
}

/* Only a section with levels has latencies. */
static void write_details(struct buffer *out, const struct section_sources *section)
{
	if (needs_sources(section))
		write_sources(out, section);
	if (has_levels(section))
		write_levels(out, section);
	for (size_t i = 0; i < section->count; i++)
		if (section->sources[i]->latencies) {
			write_latency(out, section, section->sources[i]);
			break;
		}
}

static void write_section(struct buffer *out, const struct sampling *sampling,
                          const struct sample_total *total, const struct sampler *sampler)
{
	struct section_sources section;

	section_init(&section, sampling, total, sampler);
	json_begin_object(out, NULL);
	json_write_string(out, "kind", sample_kinds[section.event_set->kind].name);
	json_write_string(out, "event", section.event_set->name);
	json_write_count(out, "samples", section.samples);
	json_write_count(out, "events", section.events);
	write_details(out, &section);
	json_end_object(out);
}

/* NULL if this host cannot sample the section. */
static const struct sampler *sampler_of(const struct sampling *sampling,
                                        const struct config_section *section)
{
	const struct sampler *sampler =
		section->spec < SAMPLERS_MAX ? sampling->by_spec[section->spec] : NULL;

	return sampler && sampler->selection.n_events > 0 ? sampler : NULL;
}

static void write_cgroup(struct buffer *out, struct name_table *names,
                         const struct sample_total *total)
{
	json_write_path(out, "cgroup", total->path);
	container_names_write_brief_json(out, name_table_get(names, total->path));
}

static void write_total(struct buffer *out, const struct sampling *sampling,
                        struct name_table *names, const struct sample_total *total)
{
	json_begin_object(out, NULL);
	json_write_string(out, "profile", total->profile);
	write_cgroup(out, names, total);
	json_begin_array(out, "sections");
	for (size_t i = 0; i < sampling->config.n_sections; i++) {
		const struct config_section *section = &sampling->config.sections[i];
		const struct sampler *sampler = sampler_of(sampling, section);

		if (sampler && text_equal(section->profile->name, total->profile))
			write_section(out, sampling, total, sampler);
	}
	json_end_array(out);
	json_end_object(out);
}

static void begin_part(struct buffer *out, const struct sample_totals *totals)
{
	buffer_clear(out);
	json_begin_object(out, NULL);
	json_write_count(out, "leftOut", totals->n_left_out);
	json_begin_array(out, "totals");
}

static int send_part(const struct call *call, struct buffer *out, bool continues)
{
	json_end_array(out);
	json_end_object(out);
	return call_reply(call, out, continues);
}

/* Those in use come first. While samples do not say which cgroup they are from, 0 would be false.
 */
static const struct sample_total *first_total(const struct sampling *sampling)
{
	const struct sample_totals *totals = &sampling->totals;

	if (sampling->cgroup_id_problem)
		return NULL;
	return TAILQ_FIRST(TAILQ_EMPTY(&totals->in_use) ? &totals->unused : &totals->in_use);
}

static const struct sample_total *next_total(const struct sampling *sampling,
                                             const struct sample_total *total)
{
	if (!TAILQ_NEXT(total, link) && total->references > 0)
		return TAILQ_FIRST(&sampling->totals.unused);
	return TAILQ_NEXT(total, link);
}

int sample_totals_reply(const struct call *call, struct sampling *sampling,
                        struct name_table *names)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	sampling_catch_up(sampling);
	begin_part(&out, &sampling->totals);
	for (const struct sample_total *total = first_total(sampling); total;
	     total = next_total(sampling, total)) {
		if (call->more && out.length > CALL_PART_SIZE) {
			const int r = send_part(call, &out, true);

			if (r != 0)
				return r;
			begin_part(&out, &sampling->totals);
		}
		write_total(&out, sampling, names, total);
	}
	return send_part(call, &out, false);
}

/* A profile that samples, and the samplers of those sections that this host can sample. */
struct compact_profile {
	const char *name;
	const struct sampler *samplers[N_SAMPLE_KINDS];
	size_t n_samplers;
};

struct compact_totals {
	struct compact_reply reply;
	struct name_table *names;
	struct compact_profile *profiles;
	size_t n_profiles;
	/* Where the last total's profile was found. */
	size_t last_index;
};

static void compact_totals_deinit(struct compact_totals *compact)
{
	compact_reply_deinit(&compact->reply);
	free(compact->profiles);
}

static int list_profiles(struct compact_totals *compact, const struct sampling *sampling)
{
	struct compact_profile *profile = NULL;

	for (size_t i = 0; i < sampling->config.n_sections; i++) {
		const struct config_section *section = &sampling->config.sections[i];
		const struct sampler *sampler = sampler_of(sampling, section);

		if (!sampler)
			continue;
		if (!profile || profile->name != section->profile->name)
			profile = ARRAY_APPEND(compact->profiles, compact->n_profiles);
		if (!profile)
			return -ENOMEM;
		profile->name = section->profile->name;
		profile->samplers[profile->n_samplers++] = sampler;
	}
	return 0;
}

static void describe_profile(struct buffer *out, const struct compact_profile *profile)
{
	json_begin_object(out, NULL);
	json_write_string(out, "name", profile->name);
	json_begin_array(out, "columns");
	for (size_t i = 0; i < profile->n_samplers; i++) {
		const struct event_set *event_set = &profile->samplers[i]->event_set;

		json_begin_object(out, NULL);
		json_write_string(out, "event", event_set->name);
		json_write_string(out, "kind", sample_kinds[event_set->kind].name);
		json_end_object(out);
	}
	json_end_array(out);
	json_end_object(out);
}

/* Sets last_index, unless the total's profile samples nothing. */
static bool find_profile(struct compact_totals *compact, const struct sample_total *total)
{
	for (size_t i = 0; i < compact->n_profiles; i++) {
		if (text_equal(compact->profiles[compact->last_index].name, total->profile))
			return true;
		compact->last_index = (compact->last_index + 1) % compact->n_profiles;
	}
	return false;
}

static void add_total(struct compact_totals *compact, const struct sampling *sampling,
                      const struct sample_total *total)
{
	const struct compact_profile *profile = &compact->profiles[compact->last_index];
	struct compact_reply *reply = &compact->reply;
	struct section_sources section;

	if (reply->describes) {
		json_begin_object(&reply->series, NULL);
		json_write_count(&reply->series, "profile", compact->last_index);
		write_cgroup(&reply->series, compact->names, total);
		json_end_object(&reply->series);
	}
	for (size_t i = 0; i < profile->n_samplers; i++) {
		section_init(&section, sampling, total, profile->samplers[i]);

		const size_t index = compact_reply_add_value(reply, section.samples, true);

		compact_reply_add_value(reply, section.events, true);
		if (!needs_sources(&section) && !has_levels(&section))
			continue;
		json_begin_object(&reply->details, NULL);
		json_write_count(&reply->details, "index", index);
		write_details(&reply->details, &section);
		json_end_object(&reply->details);
	}
}

/* A walk of the list waits for memory at each step, so it may as well fetch what the next needs. */
static inline __attribute__((always_inline)) void prefetch_total(const struct sample_total *total)
{
	enum {
		CACHE_LINE = 64
	};

	for (size_t i = CACHE_LINE; i < sizeof(*total) + 2 * (size_t)CACHE_LINE; i += CACHE_LINE)
		__builtin_prefetch((const char *)total + i);
}

int sample_totals_reply_compact(const struct call *call, struct sampling *sampling,
                                struct name_table *names, uint64_t run_id)
{
	_cleanup_(compact_totals_deinit) struct compact_totals compact = { .reply.call = call,
		                                                           .names = names };
	const struct sample_total *total = NULL;
	uint64_t hash = hash_add(run_id, name_table_generation(names));

	sampling_catch_up(sampling);

	int r = list_profiles(&compact, sampling);

	for (size_t i = 0; i < compact.n_profiles; i++)
		describe_profile(&compact.reply.profiles, &compact.profiles[i]);
	for (total = first_total(sampling); total; total = next_total(sampling, total)) {
		hash = hash_add(hash, total->serial);
		prefetch_total(total);
	}
	compact_reply_set_layout(&compact.reply, hash);

	for (total = first_total(sampling); r == 0 && total; total = next_total(sampling, total)) {
		r = compact_reply_send_if_full(&compact.reply);
		if (find_profile(&compact, total))
			add_total(&compact, sampling, total);
	}
	return r != 0 ? r
	              : compact_reply_finish(&compact.reply, "leftOut",
	                                     sampling->totals.n_left_out);
}
