#include "daemon/api/sample-totals-reply.h"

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
	/* Only its cpu is set, to this host's processor. */
	struct record_source host;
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
	uint64_t events = 0;

	json_begin_object(out, "latency");
	write_identity(out, section, total);
	json_write_bool(out, "missesOnly", evsel_is_ibs(&section->host, &total->desc->event));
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

static void write_section(struct buffer *out, const struct sampling *sampling,
                          const struct sample_total *total, const struct sampler *sampler)
{
	const struct event_set *event_set = &sampler->event_set;
	const struct kind_total *own = &total->kinds[event_set->kind];
	/* A total that is of another event than the sampler now has counts as empty. */
	const bool is_current = own->name_key == event_set->name_key;
	struct section_sources section = { .event_set = event_set,
		                           .host.cpu = sampling->host.encoder->cpu.full_name };

	if (is_current)
		find_sources(&section, own, sampler);
	json_begin_object(out, NULL);
	json_write_string(out, "kind", sample_kinds[event_set->kind].name);
	json_write_string(out, "event", event_set->name);
	json_write_count(out, "samples", is_current ? own->samples : 0);
	json_write_count(out, "events", section.count > 0 ? section.sources[0]->sum.events : 0);
	if (needs_sources(&section))
		write_sources(out, &section);
	if (section.count > 0 && event_set->kind == SAMPLE_MEMORY)
		write_levels(out, &section);
	for (size_t i = 0; i < section.count; i++)
		if (section.sources[i]->latencies) {
			write_latency(out, &section, section.sources[i]);
			break;
		}
	json_end_object(out);
}

static void write_total(struct buffer *out, const struct sampling *sampling,
                        const struct sample_total *total)
{
	json_begin_object(out, NULL);
	json_write_string(out, "profile", total->profile);
	json_write_path(out, "cgroup", total->path);
	json_begin_array(out, "sections");
	for (size_t i = 0; i < sampling->config.n_sections; i++) {
		const struct config_section *section = &sampling->config.sections[i];
		const struct sampler *sampler =
			section->spec < SAMPLERS_MAX ? sampling->by_spec[section->spec] : NULL;

		if (sampler && sampler->selection.n_events > 0 &&
		    text_equal(section->profile->name, total->profile))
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

int sample_totals_reply(const struct call *call, struct sampling *sampling)
{
	const struct sample_totals *totals = &sampling->totals;
	const struct sample_total_list *const lists[] = { &totals->in_use, &totals->unused };
	_cleanup_(buffer_deinit) struct buffer out = {};
	const struct sample_total *total = NULL;

	sampling_catch_up(sampling);
	begin_part(&out, totals);
	/* While samples do not say which cgroup they are from, a total of 0 would be false. */
	for (size_t i = 0; !sampling->cgroup_id_problem && i < ARRAY_SIZE(lists); i++) {
		TAILQ_FOREACH(total, lists[i], link) {
			if (call->more && out.length > CALL_PART_SIZE) {
				const int r = send_part(call, &out, true);

				if (r != 0)
					return r;
				begin_part(&out, totals);
			}
			write_total(&out, sampling, total);
		}
	}
	return send_part(call, &out, false);
}
