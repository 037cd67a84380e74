#include "daemon/sample/collect/collector.h"

#include "daemon/sample/collect/offcpu-sample.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/prioq.h"
#include "lib/codec/data-src.h"

/* A record from further in the future than this would block its ring, and is taken at once. */
#define CLOCK_DISAGREEMENT_NS NS_PER_S
/* Reports mention multiplexing once periods are scaled up by more than this. */
#define NOTABLE_WAIT_RATIO 0.01
/*
 * The event must also have waited this long in total for a counter, since a new event may wait once
 * and never again.
 */
#define NOTABLE_WAIT_NS (10 * NS_PER_MS)

/* The kinds of sample that the walker may take. It ignores a cgroup that is covered for none. */
#define WALKED_KINDS sample_kind_mask(SAMPLE_STACKS)

void collector_invalidate(const struct collector *collector)
{
	collector->processes->epoch++;
	collector->filter->stale = true;
}

void collector_count_loss(const struct collector *collector, struct sampler *sampler,
                          uint64_t count, uint64_t time_ns)
{
	if (count == 0)
		return;
	sampler->counts.lost += count;
	gaps_add(collector->gaps, sampler->event_set.identity, time_ns,
	         (struct gap_counts){ .lost = count });
	if (sampler_is_sideband(sampler))
		collector_invalidate(collector);
}

/* The kernel reports the same losses twice: in PERF_RECORD_LOST, and when the event is read. */
static void count_ring_loss(const struct collector *collector, struct event_ring *source,
                            uint64_t total, uint64_t time_ns)
{
	if (total <= source->lost_counted)
		return;
	collector_count_loss(collector, source->owner->sampler, total - source->lost_counted,
	                     time_ns);
	source->lost_counted = total;
}

static bool passes_filter(const struct software_filter *software_filter,
                          const struct record *record)
{
	const bool in_kernel =
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;

	if (in_kernel ? software_filter->kernel : software_filter->user)
		return false;
	if (!software_filter->other_operations)
		return true;

	const enum memory_operation operation =
		data_src_classify(record->sample.data_src).operation;

	return operation == MEMORY_STORE ||
	       (operation == MEMORY_LOAD && record->sample.weight >= software_filter->loads_below);
}

static bool is_from_walker(const struct event_ring *source)
{
	return source != source->owner->rings;
}

/* Fails if the sample is lost. */
static int store_sample(const struct collector *collector, struct event_ring *source,
                        const struct sampled_cgroup *cgroup)
{
	const struct cpu_event *cpu_event = source->owner;
	const struct stack_destination destination = { cgroup->key, cgroup->path, cpu_event->desc };
	const bool has_copy = cpu_event->stack_method == STACKS_BY_COPIES;
	struct record *record = &source->record;
	struct raw_stack stack;

	if (is_from_walker(source)) {
		if (raw_stack_from_walker(&stack, record, &cpu_event->desc->event.attr) < 0)
			return -EBADMSG;
		record->sample.period = stack.period;
	} else if (has_copy) {
		raw_stack_from_copy(&stack, record);
	}
	stack.period = record->sample.period =
		period_scale_apply(&cpu_event->rings->event.ring.scale, record->sample.period);
	sample_totals_add(&cgroup->totals, cpu_event->sampler->bit, cpu_event->desc,
	                  &record->sample);
	if (is_from_walker(source) || has_copy)
		return live_unwinder_add(collector->unwinder, &destination, &stack);
	return sample_store_add(collector->store, cgroup->key, cgroup->path, cpu_event->desc,
	                        record);
}

static void handle_sample(const struct collector *collector, struct event_ring *source)
{
	const struct record *record = &source->record;
	const struct sampled_cgroup *cgroup =
		cgroup_filter_find(collector->filter, record->sample.cgroup_id);
	struct sampler *sampler = source->owner->sampler;

	if (is_from_walker(source) && !(cgroup && (cgroup->covered.kinds & WALKED_KINDS)))
		walker_ignore(source->owner->walker_link.walker, record->sample.cgroup_id);
	if (!cgroup || !(cgroup->covered.samplers & sampler->bit) ||
	    !passes_filter(&sampler->selection.software_filter, record))
		return;
	if (store_sample(collector, source, cgroup) < 0)
		collector_count_loss(collector, sampler, 1, record->time_ns);
	else
		sampler->counts.stored++;
}

static void handle_offcpu_sample(const struct collector *collector, const struct event_ring *source)
{
	const struct record *record = &source->record;
	struct cursor cursor = raw_stack_data_of(record);

	if (offcpu_sample_store(collector, source->owner->sampler, &cursor, record) < 0)
		collector_count_loss(collector, source->owner->sampler, 1, record->time_ns);
}

/*
 * Some kernels leave the build-id flag set for every event once another tool has asked for
 * build-ids, although what follows is the inode that pmud asked for.
 */
static void handle_mislabelled_mmap(const struct collector *collector, const struct record *record)
{
	_cleanup_free_ struct perf_event_header *copy = malloc(record->size);
	struct record corrected;

	if (!copy)
		return;
	memcpy(copy, record->bytes, record->size);
	copy->misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	if (record_decode(record->event, copy, record->size, &corrected, NULL) == 0)
		processes_update(collector->processes, &corrected);
}

static void handle_record(const struct collector *collector, struct event_ring *source)
{
	const struct record *record = &source->record;
	struct sampler *sampler = source->owner->sampler;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		sampler->counts.received++;
		if (source->owner->stack_method == STACKS_OFF_CPU)
			handle_offcpu_sample(collector, source);
		else
			handle_sample(collector, source);
		break;
	case PERF_RECORD_LOST:
		source->lost_in_records += record->lost;
		count_ring_loss(collector, source, source->lost_in_records, record->time_ns);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		collector_count_loss(collector, sampler, record->lost, record->time_ns);
		break;
	case PERF_RECORD_THROTTLE:
		sampler->counts.throttled++;
		gaps_add(collector->gaps, sampler->event_set.identity, record->time_ns,
		         (struct gap_counts){ .throttled = 1 });
		break;
	case PERF_RECORD_CGROUP:
		cgroup_filter_add_new(collector->filter, record->new_cgroup.id,
		                      record->new_cgroup.path);
		break;
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		sampler->counts.received++;
		if (record->type == PERF_RECORD_MMAP2 &&
		    (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
			handle_mislabelled_mmap(collector, record);
		else
			processes_update(collector->processes, record);
		break;
	default:
		break;
	}
}

/* Decodes the ring's next record. Returns false if it has none for this round. */
static bool peek_record(const struct collector *collector, struct event_ring *source,
                        uint64_t horizon_ns)
{
	struct ring *ring = &source->event.ring;
	struct record *record = &source->record;

	for (const struct perf_event_header *header = NULL; (header = ring_peek(ring));) {
		if (record_decode(&source->format, header, header->size, record, NULL) == 0)
			return record->time_ns <= horizon_ns ||
			       record->time_ns > horizon_ns + CLOCK_DISAGREEMENT_NS;
		collector_count_loss(collector, source->owner->sampler, 1, horizon_ns);
		ring_advance(ring, header);
	}
	return false;
}

/* Returns whether the ring has a record for this round. */
static bool begin_round(const struct collector *collector, struct event_ring *source,
                        uint64_t horizon_ns)
{
	struct ring *ring = &source->event.ring;
	const struct period_scale *scale = &source->owner->rings->event.ring.scale;
	const bool has_records = ring_begin(ring) > 0;

	if (!is_from_walker(source))
		ring_update_scale(ring, horizon_ns);
	if (has_records && scale->wait_ratio > NOTABLE_WAIT_RATIO &&
	    scale->scaled_ns > NOTABLE_WAIT_NS)
		gaps_add(collector->gaps, source->owner->sampler->event_set.identity, horizon_ns,
		         (struct gap_counts){ .multiplexed = true });
	return has_records && peek_record(collector, source, horizon_ns);
}

static void end_round(const struct collector *collector, struct event_ring *source,
                      uint64_t horizon_ns)
{
	struct ring *ring = &source->event.ring;
	const bool was_half_full = ring->head - ring->control->data_tail > ring->size / 2;
	struct sampling_totals totals;

	ring_end(ring);
	collector_count_loss(collector, source->owner->sampler,
	                     ring->damaged - source->damaged_counted, horizon_ns);
	source->damaged_counted = ring->damaged;

	/* The kernel writes PERF_RECORD_LOST only before the next record, which may never come. */
	if ((was_half_full || source->owner->stopped) &&
	    sampling_event_read(&source->event, &totals) == 0)
		count_ring_loss(collector, source, totals.lost, horizon_ns);
}

void collector_run(const struct collector *collector,
                   struct sampler *const samplers[static SAMPLER_SLOTS])
{
	const uint64_t horizon_ns = clock_now_ns(CLOCK_MONOTONIC);
	_cleanup_(prioq_deinit) struct prioq merge = {};
	struct cpu_event *cpu_event = NULL;

	/* If there is no memory to add a ring to the merge, the ring is left for the next round. */
	FOR_EACH_SAMPLER(sampler, samplers)
		LIST_FOREACH(cpu_event, &sampler->cpu_events, link)
			FOR_EACH_RING(source, cpu_event)
	if (begin_round(collector, source, horizon_ns))
		prioq_put(&merge, source->record.time_ns, source, NULL);

	for (struct event_ring *source = NULL; (source = prioq_peek(&merge));) {
		handle_record(collector, source);
		ring_advance(&source->event.ring, source->record.bytes);
		if (peek_record(collector, source, horizon_ns))
			prioq_update(&merge, 0, source->record.time_ns);
		else
			prioq_remove(&merge, 0);
	}

	FOR_EACH_SAMPLER(sampler, samplers)
		LIST_FOREACH(cpu_event, &sampler->cpu_events, link)
			FOR_EACH_RING(source, cpu_event)
	end_round(collector, source, horizon_ns);
	if (collector->unwinder->bindings.walker)
		walker_note_drain(collector->unwinder->bindings.walker);
	live_unwinder_retry(collector->unwinder);
}
