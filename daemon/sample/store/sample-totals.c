#include "daemon/sample/store/sample-totals.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/list.h"

void sample_totals_init(struct sample_totals *totals)
{
	*totals = (struct sample_totals){};
	TAILQ_INIT(&totals->in_use);
	TAILQ_INIT(&totals->unused);
}

static void source_total_deinit(struct source_total *total)
{
	event_desc_unref(total->desc);
	free(total->levels);
	free(total->latencies);
}

static void kind_total_deinit(struct kind_total *total)
{
	for (size_t i = 0; i < total->n_sources; i++)
		source_total_deinit(&total->sources[i]);
	free(total->sources);
	*total = (struct kind_total){};
}

static void total_free(struct sample_total *total)
{
	for (size_t i = 0; total && i < N_SAMPLE_KINDS; i++)
		kind_total_deinit(&total->kinds[i]);
	free(total);
}

void sample_totals_deinit(struct sample_totals *totals)
{
	for (size_t i = 0; i < id_map_count(&totals->by_key); i++)
		total_free(id_map_at(&totals->by_key, i));
	id_map_deinit(&totals->by_key);
	sample_totals_init(totals);
}

static void drop_unused(struct sample_totals *totals, struct sample_total *total)
{
	id_map_remove(&totals->by_key, total->key);
	TAILQ_REMOVE(&totals->unused, total, link);
	total_free(total);
}

/* The new total is unused. NULL if there is no room. */
static struct sample_total *total_new(struct sample_totals *totals, uint64_t key,
                                      const char *profile, const char *path)
{
	if (id_map_count(&totals->by_key) >= SAMPLE_TOTALS_MAX && TAILQ_EMPTY(&totals->unused))
		return NULL;
	if (id_map_count(&totals->by_key) >= SAMPLE_TOTALS_MAX)
		drop_unused(totals, TAILQ_FIRST(&totals->unused));

	const size_t path_size = strlen(path) + 1;
	const size_t profile_size = strlen(profile) + 1;
	struct sample_total *total = calloc(1, sizeof(*total) + path_size + profile_size);

	if (!total || id_map_put(&totals->by_key, key, total) < 0) {
		free(total);
		return NULL;
	}
	total->key = key;
	total->serial = ++totals->last_serial;
	total->profile = memcpy(mempcpy(total->path, path, path_size), profile, profile_size);
	TAILQ_INSERT_TAIL(&totals->unused, total, link);
	return total;
}

static struct sample_total *ensure_total(struct sample_totals *totals, const char *profile,
                                         const char *path)
{
	const uint64_t key =
		hash_add_text(hash_add_text(0, profile, strlen(profile) + 1), path, strlen(path));
	struct sample_total *total = id_map_get(&totals->by_key, key);

	if (!total)
		return total_new(totals, key, profile, path);
	/*
	 * After a hash collision the cgroup is left out, so that it adds nothing to another's
	 * total.
	 */
	return text_equal(total->path, path) && text_equal(total->profile, profile) ? total : NULL;
}

static void add_ref(struct sample_totals *totals, const struct coverage_rule *rule,
                    const char *path, struct total_refs *refs)
{
	struct sample_total *total = ensure_total(totals, rule->profile->name, path);

	if (!total || !ARRAY_APPEND(refs->items, refs->count)) {
		refs->incomplete = true;
		return;
	}
	refs->items[refs->count - 1] = total;
	total->samplers = rule->samplers;
	if (total->references++ == 0) {
		TAILQ_REMOVE(&totals->unused, total, link);
		TAILQ_INSERT_TAIL(&totals->in_use, total, link);
	}
}

void sample_totals_acquire(struct sample_totals *totals, const struct coverage *coverage,
                           const char *path, struct total_refs *refs)
{
	struct total_refs before = *refs;

	*refs = (struct total_refs){};
	for (size_t i = 0; i < coverage->count; i++) {
		struct coverage_rule *rule = &coverage->rules[i];

		if (coverage_of(&(struct coverage){ rule, 1 }, path).kinds == 0)
			continue;
		for (struct ancestor_iter iter = { .path = path }; ancestor_iter_next(&iter);)
			if (match_cgroup(&rule->profile->match, iter.text) & PATTERN_MATCHES)
				add_ref(totals, rule, iter.text, refs);
	}
	totals->n_left_out += refs->incomplete;
	sample_totals_release(totals, &before);
}

void sample_totals_release(struct sample_totals *totals, struct total_refs *refs)
{
	for (size_t i = 0; i < refs->count; i++) {
		struct sample_total *total = refs->items[i];

		if (--total->references > 0)
			continue;
		total->released_ns = clock_now_ns(CLOCK_MONOTONIC);
		TAILQ_REMOVE(&totals->in_use, total, link);
		TAILQ_INSERT_TAIL(&totals->unused, total, link);
	}
	totals->n_left_out -= refs->incomplete;
	free(refs->items);
	*refs = (struct total_refs){};
}

static void sum_add(struct sample_sum *sum, const struct record_sample *sample)
{
	sum->samples++;
	sum->events += sample->period;
}

/* A processor reports few of the levels, so a short list is smaller than a table, and as fast. */
static void add_level(struct source_total *total, enum memory_level level,
                      const struct record_sample *sample)
{
	struct level_total *row = NULL;

	for (size_t i = 0; !row && i < total->n_levels; i++)
		if (total->levels[i].level == level)
			row = &total->levels[i];
	if (!row)
		row = ARRAY_APPEND(total->levels, total->n_levels);
	if (!row)
		return;
	row->level = level;
	sum_add(&row->sum, sample);
}

static void add_latency(struct source_total *total, const struct record_sample *sample)
{
	uint64_t bound = LATENCY_BOUND_FIRST;
	size_t bucket = 0;

	if (!total->latencies)
		total->latencies = calloc(LATENCY_BUCKETS, sizeof(*total->latencies));
	if (!total->latencies)
		return;
	for (; bucket < LATENCY_BUCKETS - 1 && sample->weight > bound; bucket++)
		bound *= 2;
	total->latencies[bucket] += sample->period;
	total->latency_sum += sample->period * sample->weight;
}

/* Returns NULL if out of memory. */
static struct source_total *source_for(struct kind_total *total, struct event_desc *desc,
                                       enum memory_operation operation)
{
	for (size_t i = 0; i < total->n_sources; i++) {
		struct source_total *source = &total->sources[i];

		if (source->operation == operation &&
		    (source->desc == desc || evsel_counts_same(&source->desc->event, &desc->event)))
			return source;
	}
	if (total->n_sources == SOURCE_TOTALS_MAX) {
		source_total_deinit(total->sources);
		memmove(total->sources, total->sources + 1,
		        --total->n_sources * sizeof(*total->sources));
	}

	struct source_total *source = ARRAY_APPEND(total->sources, total->n_sources);

	if (source)
		*source = (struct source_total){ .desc = event_desc_ref(desc),
			                         .operation = operation };
	return source;
}

void sample_totals_add(const struct total_refs *refs, uint32_t sampler_bit, struct event_desc *desc,
                       const struct record_sample *sample)
{
	const struct event_set *event_set = &desc->event_set;
	const bool of_memory = event_set->kind == SAMPLE_MEMORY;
	const struct memory_access access =
		of_memory ? evsel_classify_access(&desc->event, sample->data_src)
			  : (struct memory_access){};

	for (size_t i = 0; i < refs->count; i++) {
		struct kind_total *total = &refs->items[i]->kinds[event_set->kind];

		if (!(refs->items[i]->samplers & sampler_bit))
			continue;
		if (total->name_key != event_set->name_key) {
			kind_total_deinit(total);
			total->name_key = event_set->name_key;
		}

		struct source_total *source = source_for(total, desc, access.operation);

		if (!source)
			continue;
		total->samples++;
		sum_add(&source->sum, sample);
		if (of_memory)
			add_level(source, access.level, sample);
		/* As in the memory report: a weight of 0 is unknown, and a store has no latency. */
		if (of_memory && sample->weight > 0 && access.operation != MEMORY_STORE)
			add_latency(source, sample);
	}
}

void sample_totals_expire(struct sample_totals *totals, uint64_t now_ns)
{
	TAILQ_FOREACH_SAFE(total, &totals->unused, link) {
		if (now_ns - MIN(now_ns, total->released_ns) <= totals->keep_ns)
			break;
		drop_unused(totals, total);
	}
}

static bool is_matched(const struct sample_total *total, const struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->count; i++) {
		const struct profile *profile = coverage->rules[i].profile;

		if (text_equal(profile->name, total->profile))
			return match_cgroup(&profile->match, total->path) & PATTERN_MATCHES;
	}
	return false;
}

void sample_totals_restrict(struct sample_totals *totals, const struct coverage *coverage)
{
	TAILQ_FOREACH_SAFE(total, &totals->unused, link)
		if (!is_matched(total, coverage))
			drop_unused(totals, total);
}
