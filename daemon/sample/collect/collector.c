#include "daemon/sample/collect/collector.h"

#include "lib/base/clock.h"
#include "lib/base/prioq.h"
#include "lib/codec/data-src.h"

#include <limits.h>

/* A record from further in the future than this would block its ring, and is taken at once. */
#define CLOCK_DISAGREEMENT_NS NS_PER_S
/* Reports say that periods were scaled once it is by more than this. */
#define NOTABLE_WAIT_RATIO 0.01
/* And once it has waited this long in all: a new event may wait a turn, and never again. */
#define NOTABLE_WAIT_NS (10 * NS_PER_MS)

void collector_doubt(const struct collector *collector)
{
	collector->processes->epoch++;
	collector->filter->stale = true;
}

static void book_loss(const struct collector *collector, struct sampler *sampler, uint64_t count,
                      uint64_t time_ns)
{
	if (count == 0)
		return;
	sampler->counts.lost += count;
	gaps_add(collector->gaps, sampler->event_set.identity, time_ns,
	         (struct gap_counts){ .lost = count });
	if (sampler->bit == 0)
		collector_doubt(collector);
}

/* The kernel tells of the same losses twice: in a later record, and when the event is read. */
static void book_ring_loss(const struct collector *collector, struct outlet *outlet, uint64_t total,
                           uint64_t time_ns)
{
	if (total <= outlet->lost_booked)
		return;
	book_loss(collector, outlet->sampler, total - outlet->lost_booked, time_ns);
	outlet->lost_booked = total;
}

static bool passes(const struct software_filter *software_filter, const struct record *record)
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

static void take_sample(const struct collector *collector, struct outlet *outlet)
{
	struct record *record = &outlet->record;
	const struct sampled_cgroup *cgroup =
		cgroup_filter_find(collector->filter, record->sample.cgroup_id);
	struct sampler *sampler = outlet->sampler;

	if (!cgroup || !(cgroup->cover.samplers & sampler->bit) ||
	    !passes(&sampler->recipe.software_filter, record))
		return;
	record->sample.period = period_scale_apply(&outlet->tap.ring.scale, record->sample.period);
	sample_totals_add(&cgroup->totals, sampler->bit, outlet->desc, &record->sample);
	if (archive_add(collector->archive, cgroup, outlet->desc, record) < 0)
		book_loss(collector, sampler, 1, record->time_ns);
	else
		sampler->counts.stored++;
}

/*
 * Some kernels leave the build-id flag set for every event once another tool has asked for
 * build-ids, although what follows is the inode that we asked for.
 */
static void take_mislabelled_mmap(const struct collector *collector, const struct record *record)
{
	_cleanup_free_ struct perf_event_header *copy = malloc(record->size);
	struct record mended;

	if (!copy)
		return;
	memcpy(copy, record->bytes, record->size);
	copy->misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	if (record_decode(record->event, copy, record->size, &mended, NULL) == 0)
		processes_update(collector->processes, &mended);
}

static void take(const struct collector *collector, struct outlet *outlet)
{
	const struct record *record = &outlet->record;
	struct sampler *sampler = outlet->sampler;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		sampler->counts.received++;
		take_sample(collector, outlet);
		break;
	case PERF_RECORD_LOST:
		outlet->lost_announced += record->lost;
		book_ring_loss(collector, outlet, outlet->lost_announced, record->time_ns);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		book_loss(collector, sampler, record->lost, record->time_ns);
		break;
	case PERF_RECORD_THROTTLE:
		sampler->counts.throttled++;
		gaps_add(collector->gaps, sampler->event_set.identity, record->time_ns,
		         (struct gap_counts){ .throttled = 1 });
		break;
	case PERF_RECORD_CGROUP:
		cgroup_filter_announce(collector->filter, record->new_cgroup.id,
		                       record->new_cgroup.path);
		break;
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		sampler->counts.received++;
		if (record->type == PERF_RECORD_MMAP2 &&
		    (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
			take_mislabelled_mmap(collector, record);
		else
			processes_update(collector->processes, record);
		break;
	default:
		break;
	}
}

/* Decodes the outlet's next record. False if it has none for this round. */
static bool load(const struct collector *collector, struct outlet *outlet, uint64_t horizon_ns)
{
	struct ring *ring = &outlet->tap.ring;
	struct record *record = &outlet->record;

	for (const struct perf_event_header *header = NULL; (header = ring_peek(ring));) {
		if (record_decode(&outlet->desc->event, header, header->size, record, NULL) == 0)
			return record->time_ns <= horizon_ns ||
			       record->time_ns > horizon_ns + CLOCK_DISAGREEMENT_NS;
		book_loss(collector, outlet->sampler, 1, horizon_ns);
		ring_advance(ring, header);
	}
	return false;
}

/* Returns whether the outlet has a record for this round. */
static bool begin(const struct collector *collector, struct outlet *outlet, uint64_t horizon_ns)
{
	struct ring *ring = &outlet->tap.ring;
	const bool has_records = ring_begin(ring) > 0;

	ring_update_scale(ring, horizon_ns);
	if (has_records && ring->scale.wait_ratio > NOTABLE_WAIT_RATIO &&
	    ring->scale.scaled_ns > NOTABLE_WAIT_NS)
		gaps_add(collector->gaps, outlet->sampler->event_set.identity, horizon_ns,
		         (struct gap_counts){ .multiplexed = true });
	return has_records && load(collector, outlet, horizon_ns);
}

static void finish(const struct collector *collector, struct outlet *outlet, uint64_t horizon_ns)
{
	struct ring *ring = &outlet->tap.ring;
	const bool was_crowded = ring->head - ring->control->data_tail > ring->size / 2;
	struct sampling_totals totals;

	ring_end(ring);
	book_loss(collector, outlet->sampler, ring->damaged - outlet->damage_booked, horizon_ns);
	outlet->damage_booked = ring->damaged;

	/* The record that tells of a loss comes only with the next one, which may be never. */
	if ((was_crowded || outlet->stopped) && sampling_event_read(&outlet->tap, &totals) == 0)
		book_ring_loss(collector, outlet, totals.lost, horizon_ns);
}

void collector_run(const struct collector *collector, struct sampler *const *samplers, size_t count)
{
	const uint64_t horizon_ns = clock_now_ns(CLOCK_MONOTONIC);
	_cleanup_(prioq_deinit) struct prioq merge = {};
	struct outlet *outlet = NULL;

	/* Without memory for its place in the merge, a ring waits for the next round. */
	for (size_t i = 0; i < count; i++)
		for (outlet = samplers[i] ? LIST_FIRST(&samplers[i]->outlets) : NULL; outlet;
		     outlet = LIST_NEXT(outlet, link))
			if (begin(collector, outlet, horizon_ns))
				prioq_put(&merge, outlet->record.time_ns, outlet, NULL);

	while ((outlet = prioq_peek(&merge))) {
		take(collector, outlet);
		ring_advance(&outlet->tap.ring, outlet->record.bytes);
		if (load(collector, outlet, horizon_ns))
			prioq_update(&merge, 0, outlet->record.time_ns);
		else
			prioq_remove(&merge, 0);
	}

	for (size_t i = 0; i < count; i++)
		for (outlet = samplers[i] ? LIST_FIRST(&samplers[i]->outlets) : NULL; outlet;
		     outlet = LIST_NEXT(outlet, link))
			finish(collector, outlet, horizon_ns);
}
