#include "daemon/sample/query/sum-samples.h"

#include "daemon/sample/query/replay.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/history/blocks.h"
#include "lib/history/sample-aggregator.h"
#include "lib/history/sample-resolver.h"

/* What the samples of one stream have in common. The key is its address. */
struct stream_labels {
	struct hash_key key;
	uint32_t set;
	uint32_t event;
	/* One branch stack in so many is taken: that which brings the count to a multiple. */
	uint32_t stride;
	uint32_t count;
	/* That of the last sample. */
	struct pull_span span;
};

struct summation {
	struct sample_sums *sums;
	struct sampling *sampling;
	const struct sum_params *params;
	struct store_query query;
	struct replay replay;
	struct sample_aggregator aggregator;
	struct hashmap labels;
	/* The most entries of branch stacks to take from one stream. */
	uint64_t branches_each;
};

static void summation_deinit(struct summation *summation)
{
	hashmap_deinit(&summation->labels);
	sample_aggregator_deinit(&summation->aggregator);
	replay_deinit(&summation->replay);
	store_query_deinit(&summation->query);
}

void sample_sums_deinit(struct sample_sums *sums)
{
	for (size_t i = 0; i < sums->blocks.count; i++)
		sample_block_deinit(&((struct cgroup_sum *)hashmap_at(&sums->blocks, i))->block);
	hashmap_deinit(&sums->blocks);
	sample_names_deinit(&sums->names);
}

static struct sample_block *ensure_block(struct sample_sums *sums,
                                         const struct store_cgroup *cgroup, enum sample_kind kind)
{
	struct cgroup_sum *sum =
		hashmap_ensure(&sums->blocks, cgroup ? cgroup->account.id : HISTORY_HOST, kind);

	if (sum && !sum->block.names) {
		sum->cgroup = cgroup;
		sample_block_init(&sum->block, &sums->names);
	}
	return sum ? &sum->block : NULL;
}

/* The last window takes the rest of the time, so none is much shorter than the others. */
static struct sample_window window_at(const struct sum_params *params, uint64_t time_ns)
{
	const uint64_t count = MAX((params->to_ns - params->from_ns) / params->width_ns, 1);
	const uint64_t index =
		MIN((time_ns - MIN(time_ns, params->from_ns)) / params->width_ns, count - 1);
	const uint64_t from_ns = params->from_ns + index * params->width_ns;

	return (struct sample_window){ .from_ns = from_ns,
		                       .to_ns = index + 1 < count ? from_ns + params->width_ns
		                                                  : params->to_ns };
}

static const struct sampler *find_sampler(const struct sampling *sampling, uint64_t identity)
{
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (sampler->event_set.identity == identity)
			return sampler;
	return NULL;
}

/* Lists the profiles that sample the cgroup with those events, and returns kept_set.subtree_length.
 */
static size_t list_profiles(const struct sampling *sampling, const char *path, uint64_t identity,
                            struct buffer *out)
{
	const struct sampler *sampler = find_sampler(sampling, identity);
	size_t length = strlen(path);

	for (size_t i = 0; sampler && i < sampling->coverage.count; i++) {
		struct coverage_rule *rule = &sampling->coverage.rules[i];
		const struct cgroup_coverage covered =
			coverage_of(&(struct coverage){ rule, 1 }, path);

		if (!(covered.samplers & sampler->bit))
			continue;
		buffer_printf(out, "%s/", rule->profile->name);
		length = MIN(length, covered.subtree_length);
	}
	return length;
}

/* path is NULL for the host. */
static uint32_t add_set(struct summation *summation, const struct event_set *events,
                        const char *path)
{
	struct sample_names *names = &summation->sums->names;
	const struct record_source *source = &summation->replay.source;
	_cleanup_(buffer_deinit) struct buffer profiles = {};
	const size_t length =
		path ? list_profiles(summation->sampling, path, events->identity, &profiles) : 0;
	const struct kept_set set = {
		.name = sample_names_text(names, events->name),
		.description = sample_names_text(names, events->description ?: ""),
		.profiles = sample_names_text(names, buffer_text(&profiles)),
		.subtree_length = length,
		.cpu = sample_names_text(names, source->cpu),
		.architecture = sample_names_text(names, source->architecture),
		.kernel_release = sample_names_text(names, source->kernel_release),
		.hostname = sample_names_text(names, source->hostname),
	};

	names->failed |= profiles.failed;
	return sample_names_add_set(names, &set);
}

/* About how many entries of branch stacks it has that are not summed yet. */
static uint64_t count_branches(const struct store_query *query, const struct store_stream *stream)
{
	uint64_t bytes = 0;

	if (!evsel_has_branch_stack(&stream->desc->event))
		return 0;
	for (const struct store_chunk *chunk = stream->oldest; chunk; chunk = chunk->next)
		bytes += chunk->generation >= query->first_generation ? chunk->used : 0;
	return bytes / BRANCH_ENTRY_SIZE;
}

static uint64_t share_branches(const struct store_query *query, uint64_t branches_max)
{
	uint64_t total = 0;
	uint64_t n_streams = 0;

	for (size_t i = 0; i < query->n_streams; i++) {
		const uint64_t count = count_branches(query, query->streams[i]);

		total += count;
		n_streams += count > 0;
	}
	return branches_max == 0 || total <= branches_max ? UINT64_MAX
	                                                  : branches_max / n_streams + 1;
}

/* Returns the sample's WINDOW_PART_NS. */
static uint64_t find_part(const struct summation *summation, struct pull_span *span,
                          const struct sample_window *window, uint64_t time_ns)
{
	time_ns = MIN(MAX(time_ns, window->from_ns), window->to_ns - 1);
	if (time_ns < span->from_ns || time_ns >= span->to_ns)
		*span = pull_ends_around(summation->params->pull_ends,
		                         summation->replay.stream->cgroup->path, time_ns);

	const uint64_t from_ns = MAX(span->from_ns, window->from_ns);
	const uint64_t length_ns = MIN(span->to_ns, window->to_ns) - from_ns;

	if (length_ns == window->to_ns - window->from_ns)
		return 0;
	return from_ns - window->from_ns + length_ns / 2;
}

static int add_sample(struct summation *summation, const struct record *record)
{
	const struct store_stream *stream = summation->replay.stream;
	const size_t n_known = summation->labels.count;
	struct stream_labels *labels = hashmap_ensure(&summation->labels, (uintptr_t)stream, 0);
	struct sample_block *block =
		ensure_block(summation->sums, stream->cgroup, stream->desc->event_set.kind);
	struct sample_window window = window_at(summation->params, record->time_ns);

	if (!labels || !block)
		return -ENOMEM;
	if (summation->labels.count > n_known) {
		labels->set = add_set(summation, &stream->desc->event_set, stream->cgroup->path);
		labels->event = sample_names_add_evsel(block->names, record->event);
		labels->stride = 1 + (uint32_t)(count_branches(&summation->query, stream) /
		                                summation->branches_each);
		labels->count =
			(uint32_t)(hash_add(summation->params->from_ns, n_known) % labels->stride);
	}
	if (labels->stride > 1)
		window.flags |= WINDOW_THINNED;
	summation->aggregator.branch_weight =
		++labels->count % labels->stride == 0 ? labels->stride : 0;
	window.sums[WINDOW_PART_NS] = find_part(summation, &labels->span, &window, record->time_ns);

	const uint32_t index = sample_block_add_window(block, labels->set,
	                                               sample_window_part_middle(&window), &window);

	return sample_aggregator_add(&summation->aggregator, record, block, index, labels->event);
}

static int add_record(void *context, const struct record *record, struct pmud_error *error)
{
	struct summation *summation = context;

	return record->type == PERF_RECORD_SAMPLE ? add_sample(summation, record)
	                                          : maps_update(summation->aggregator.maps, record);
}

static uint64_t find_symbols(void *userdata, const struct dso *dso, uint64_t *ret_digest)
{
	const struct summation *summation = userdata;
	const struct sum_params *params = summation->params;
	const struct symbol_entry *entry = replay_files_find_extract(&summation->replay.files, dso);

	if (dso->kind == DSO_KERNEL && params->keeps_symbols(params->userdata, NULL))
		return symbols_key_of_kernel();
	if (!entry)
		return KEPT_SYMBOLS_NOW;
	*ret_digest = entry->digest;
	return params->keeps_symbols(params->userdata, entry) ? symbols_key(entry->serial)
	                                                      : KEPT_SYMBOLS_NOW;
}

static uint64_t overlap(const struct sample_window *window, uint64_t from_ns, uint64_t to_ns)
{
	from_ns = MAX(from_ns, window->from_ns);
	to_ns = MIN(to_ns, window->to_ns);
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

/* A gap counts to the window in which it was first seen, but a hold to all that it lasted for. */
static void add_gaps(const struct sampling *sampling, uint64_t identity,
                     struct sample_window *window)
{
	for (size_t i = 0; i < sampling->gaps.count; i++) {
		const struct gap *gap = &sampling->gaps.items[i];
		const struct gap_counts *counts = &gap->counts;

		if (gap->identity == identity)
			window->sums[WINDOW_PAUSED_NS] +=
				overlap(window, gap->last_ns - counts->paused_ns, gap->last_ns);
		if (gap->first_ns <= window->from_ns || gap->first_ns > window->to_ns)
			continue;
		if (gap->identity == 0)
			window->sums[WINDOW_LOST_RECORDS] += counts->lost;
		if (gap->identity != identity)
			continue;
		window->sums[WINDOW_LOST] += counts->lost;
		window->sums[WINDOW_THROTTLED] += counts->throttled;
		window->sums[WINDOW_WAITED_NS] += counts->waited_ns;
		if (counts->multiplexed)
			window->flags |= WINDOW_MULTIPLEXED;
	}
}

static const char *problem_of(const struct sampling *sampling, const struct sampler *sampler)
{
	const struct sampler *sideband = sampling_sideband(sampling);

	if (sampler->health.reason && sampler->health.state != SAMPLER_PAUSED)
		return sampler->health.reason;
	return sideband && sideband->failure != 0 ? sideband->reason.message
	                                          : sampling->cgroup_id_problem;
}

static int add_host_windows(struct summation *summation, const struct sampler *sampler)
{
	const struct sampling *sampling = summation->sampling;
	const struct sum_params *params = summation->params;
	const bool is_paused =
		sampling->context.paused && event_selection_uses_hardware(&sampler->selection);
	struct sample_block *block = ensure_block(summation->sums, NULL, sampler->event_set.kind);
	const uint32_t set = add_set(summation, &sampler->event_set, NULL);

	if (!block)
		return -ENOMEM;
	for (uint64_t time_ns = MAX(params->from_ns, sampler->started_ns);
	     time_ns < params->to_ns;) {
		struct sample_window window = window_at(params, time_ns);

		window.sums[WINDOW_SAMPLED_NS] = overlap(&window, sampler->started_ns, UINT64_MAX);
		window.sums[WINDOW_PAUSED_NS] =
			is_paused ? overlap(&window, sampling->paused_ns, UINT64_MAX) : 0;
		window.slowdown = sampler->slowdown;
		window.problem = sample_names_text(block->names, problem_of(sampling, sampler));
		add_gaps(sampling, sampler->event_set.identity, &window);
		sample_block_add_window(block, set, window.from_ns, &window);
		time_ns = window.to_ns;
	}
	return 0;
}

static int gather_streams(struct summation *summation)
{
	const struct sum_params *params = summation->params;
	struct store_query *query = &summation->query;
	const struct store_cgroup *cgroup = NULL;
	const struct store_stream *stream = NULL;

	LIST_FOREACH(cgroup, &summation->sampling->store.cgroups, link) {
		if (params->takes_cgroup &&
		    !params->takes_cgroup(params->userdata, cgroup->path, cgroup->account.id))
			continue;
		LIST_FOREACH(stream, &cgroup->streams, link) {
			const struct event_set *set = &stream->desc->event_set;

			if (!(params->kinds & sample_kind_mask(set->kind)) ||
			    stream->newest->generation < query->first_generation)
				continue;
			if (!ARRAY_APPEND(query->streams, query->n_streams))
				return -ENOMEM;
			query->streams[query->n_streams - 1] = stream;
			query->event_sets[set->kind] = set;
		}
	}
	return 0;
}

/* Names the files whose symbols are not kept, and lets the blocks use those names. */
static int name_files(struct summation *summation)
{
	struct sample_sums *sums = summation->sums;
	const size_t n_unnamed = sums->names.locations.count;
	int r = sample_names_resolve_now(&sums->names, &summation->replay.source,
	                                 &(struct resolver_options){ .is_public = true });

	for (size_t i = 0;
	     r >= 0 && sums->names.locations.count > n_unnamed && i < sums->blocks.count; i++)
		r = sample_block_rewrite(
			&((struct cgroup_sum *)hashmap_at(&sums->blocks, i))->block,
			&(struct block_transform){});
	return r;
}

int sample_sums_init(struct sample_sums *sums, struct sampling *sampling,
                     const struct sum_params *params)
{
	const struct sample_store *store = &sampling->store;
	_cleanup_(summation_deinit) struct summation summation = {
		.sums = sums,
		.sampling = sampling,
		.params = params,
		.query = { .sampling = sampling,
		           .name = "",
		           /* What has expired in part is left out, unless it is all kept for this.
		            */
		           .from_ns = store->keeps_unsummed
		                              ? 0
		                              : params->to_ns - MIN(params->to_ns, store->span_ns),
		           .to_ns = UINT64_MAX,
		           .first_generation = store->first_unsummed,
		           .wait_ns = params->wait_ns },
		.labels = HASHMAP_OF(struct stream_labels),
	};
	struct pmud_error error;

	sample_names_init(&sums->names);
	sums->blocks = (struct hashmap)HASHMAP_OF(struct cgroup_sum);
	if (gather_streams(&summation) < 0 ||
	    sample_aggregator_init(&summation.aggregator, &sums->names) < 0 ||
	    replay_init(&summation.replay, &summation.query, &error) < 0)
		return -ENOMEM;
	summation.branches_each = share_branches(&summation.query, params->branches_max);
	summation.aggregator.find_symbols = find_symbols;
	summation.aggregator.userdata = &summation;

	int r = summation.replay.source.replay(&summation.replay.source, add_record, &summation,
	                                       &error);

	if (r >= 0)
		r = name_files(&summation);
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (r >= 0 && !sampler_is_sideband(sampler) && sampler->selection.n_events > 0 &&
		    sampler->started_ns < params->to_ns &&
		    (params->kinds & sample_kind_mask(sampler->event_set.kind)))
			r = add_host_windows(&summation, sampler);
	return sums->names.failed ? -ENOMEM : r;
}
