#include "daemon/sample/setup/sampler.h"

#include "lib/base/error.h"
#include "lib/base/loop.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* An event that has had no counter for this long is starved, and not just waiting its turn. */
#define STARVATION_NS (100 * NS_PER_MS)

#define STARVED_BY_OWN                                                                           \
	"the event gets no hardware counter: pmud's own events need more than the PMU has; see " \
	"'pmuctl status'"
#define STARVED_BY_OTHERS                                                                          \
	"the event gets no hardware counter: pinned events or KVM guests may hold them; stop the " \
	"other users of the PMU"

enum {
	/* The floor under a limit on locked memory: room for a few of the largest samples. */
	RING_SIZE_LEAST = 16 * 1024,
	RING_SIZE_MIN = 64 * 1024,
	RING_SIZE_MAX = 4 * 1024 * 1024,
	/* For one event on all CPUs, unless that would make them smaller than RING_SIZE_MIN. */
	RINGS_BYTES_MAX = 128 * 1024 * 1024,
	/* What to expect of one CPU, where a period leaves the rate open. */
	SOFTWARE_EVENTS_PER_SECOND = 1000 * 1000,
	HARDWARE_EVENTS_PER_SECOND = 1000 * 1000 * 1000,
	/* Records about processes, in a burst of short ones. */
	SIDEBAND_RECORDS_PER_SECOND = 8000,
};

void sampler_init(struct sampler *sampler, struct sampler_context *context, uint32_t bit)
{
	*sampler = (struct sampler){
		.context = context,
		.bit = bit,
		.slowdown = 1,
		.started_ns = clock_now_ns(CLOCK_MONOTONIC),
	};
}

static void outlet_free(struct outlet *outlet)
{
	loop_remove(outlet->readable);
	sampling_event_deinit(&outlet->tap);
	stream_unref(outlet->desc);
	free(outlet);
}

DEFINE_CLEANUP(struct outlet *, outlet_free)

void sampler_close_stopped(struct sampler *sampler)
{
	for (struct outlet *outlet = LIST_FIRST(&sampler->outlets), *next = NULL; outlet;
	     outlet = next) {
		next = LIST_NEXT(outlet, link);
		if (!outlet->stopped)
			continue;
		LIST_REMOVE(outlet, link);
		sampler->n_outlets--;
		outlet_free(outlet);
	}
}

void sampler_deinit(struct sampler *sampler)
{
	struct outlet *outlet = NULL;

	LIST_FOREACH(outlet, &sampler->outlets, link)
		outlet->stopped = true;
	sampler_close_stopped(sampler);
	for (size_t i = 0; i < SELECTED_EVENTS_MAX; i++)
		stream_unref(TAKE(sampler->descs[i]));
}

static uint64_t bytes_per_second(const struct perf_event_attr *attr)
{
	const uint64_t size = 96U + (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? 160U : 0U) +
	                      (attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? 768U : 0U);
	const bool is_rare =
		attr->type == PERF_TYPE_SOFTWARE && attr->config > PERF_COUNT_SW_TASK_CLOCK;

	if (attr->freq)
		return size * attr->sample_freq;
	if (attr->sample_period == 0)
		return size * SIDEBAND_RECORDS_PER_SECOND;
	return size * (is_rare ? SOFTWARE_EVENTS_PER_SECOND : HARDWARE_EVENTS_PER_SECOND) /
	       attr->sample_period;
}

static size_t least_ring_size(void)
{
	return MAX((size_t)getpagesize(), RING_SIZE_LEAST);
}

/* Half a second's worth. It goes by the CPUs that have ever been online, so hotplug changes none.
 */
static size_t ring_size(const struct sampler *sampler, size_t index)
{
	const uint64_t wanted = bytes_per_second(&sampler->recipe.events[index].spec.attr) / 2;
	const size_t most =
		MIN(RINGS_BYTES_MAX / MAX(sampler->context->cpus->count, 1), RING_SIZE_MAX);
	size_t size = RING_SIZE_MIN;

	while (size < wanted && 2 * size <= most)
		size *= 2;
	return MAX(size >> sampler->context->ring_shift, least_ring_size());
}

bool sampler_can_shrink(const struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->recipe.n_events; i++)
		if (ring_size(sampler, i) > least_ring_size())
			return true;
	return false;
}

static struct event_desc *stream_at_rate(struct sampler *sampler,
                                         const struct selected_event *event)
{
	struct sampling_spec slowed = event->spec;

	if (slowed.attr.freq)
		slowed.attr.sample_freq = MAX(slowed.attr.sample_freq / sampler->slowdown, 1);
	else
		slowed.attr.sample_period *= sampler->slowdown;
	return stream_get(&sampler->context->descs, &sampler->event_set, event->name, &slowed);
}

static void update_streams(struct sampler *sampler)
{
	for (size_t i = 0; i < SELECTED_EVENTS_MAX; i++) {
		struct event_desc *old = sampler->descs[i];

		sampler->descs[i] = i < sampler->recipe.n_events
		                            ? stream_at_rate(sampler, &sampler->recipe.events[i])
		                            : NULL;
		stream_unref(old);
	}
}

static bool is_paused(const struct sampler *sampler)
{
	return sampler->context->paused && event_selection_uses_hardware(&sampler->recipe);
}

static bool is_wanted(const struct sampler *sampler, size_t index, size_t slot)
{
	const struct cpu *cpu = &sampler->context->cpus->slots[slot];

	return index < sampler->recipe.n_events && cpu->online && !is_paused(sampler) &&
	       bitmap_has(&sampler->recipe.events[index].cpus, cpu->id);
}

static bool fits(const struct sampler *sampler, const struct outlet *outlet)
{
	return is_wanted(sampler, outlet->index, outlet->slot) && !outlet->evicted &&
	       outlet->desc == sampler->descs[outlet->index] &&
	       outlet->epoch == sampler->context->cpus->slots[outlet->slot].epoch &&
	       outlet->tap.ring.size == ring_size(sampler, outlet->index);
}

bool sampler_stop_misfits(struct sampler *sampler)
{
	struct outlet *outlet = NULL;
	bool any = false;

	update_streams(sampler);
	LIST_FOREACH(outlet, &sampler->outlets, link) {
		if (fits(sampler, outlet))
			continue;
		sampling_event_stop(&outlet->tap);
		outlet->stopped = any = true;
	}
	return any;
}

static int open_outlet(struct sampler *sampler, size_t index, size_t slot)
{
	const struct sampler_context *context = sampler->context;
	const struct cpu *cpu = &context->cpus->slots[slot];
	struct event_desc *desc = sampler->descs[index];
	_cleanup_(outlet_freep) struct outlet *outlet = desc ? malloc(sizeof(*outlet)) : NULL;

	if (!outlet)
		return -ENOMEM;
	*outlet = (struct outlet){
		.sampler = sampler,
		.desc = stream_ref(desc),
		.index = index,
		.slot = slot,
		.epoch = cpu->epoch,
		.judged_ns = clock_now_ns(CLOCK_MONOTONIC),
	};

	const struct sampling_spec event = { desc->event.attr, desc->leader_config };
	const int r = sampling_event_init(&outlet->tap, &event,
	                                  (struct sampling_target){ -1, (int)cpu->id },
	                                  ring_size(sampler, index));

	if (r < 0)
		return r;

	/* On edges, since a pinned event that has lost its counter polls as failed for good. */
	outlet->readable = loop_add(context->base, outlet->tap.fd, EV_READ | EV_ET | EV_PERSIST, 0,
	                            context->on_readable, context->userdata);
	if (!outlet->readable)
		return -ENOMEM;
	LIST_INSERT_HEAD(&sampler->outlets, outlet, link);
	sampler->n_outlets++;
	outlet = NULL;
	return 0;
}

static void open_event(struct sampler *sampler, size_t index)
{
	const struct cpus *cpus = sampler->context->cpus;
	const struct outlet *outlet = NULL;
	struct bitmap missing;

	memset(&missing, 0xff, sizeof(missing));
	LIST_FOREACH(outlet, &sampler->outlets, link)
		if (outlet->index == index)
			bitmap_clear(&missing, (uint32_t)outlet->slot);

	for (uint32_t slot = 0; slot < cpus->count; slot++) {
		const int r = bitmap_has(&missing, slot) && is_wanted(sampler, index, slot)
		                      ? open_outlet(sampler, index, slot)
		                      : 0;

		if (r < 0 && sampler->failure == 0)
			sampler->failure = error_set(
				&sampler->reason, r,
				"cannot sample %.100s on CPU %" PRIu32 " (%s): %s",
				sampler->recipe.events[index].name, cpus->slots[slot].id,
				strerrorname_np(r == -ENOBUFS ? EPERM : -r),
				diagnose_sampling(&sampler->recipe.events[index].spec.attr, r,
			                          sampler->context->sysfs));
	}
}

size_t sampler_open_missing(struct sampler *sampler)
{
	const size_t before = sampler->n_outlets;

	if (sampler->recipe.n_events > 0)
		sampler->failure = 0;
	for (size_t i = 0; i < sampler->recipe.n_events; i++)
		open_event(sampler, i);
	return sampler->n_outlets - before;
}

size_t sampler_descriptors(const struct sampler *sampler)
{
	const struct outlet *outlet = NULL;
	size_t count = 0;

	LIST_FOREACH(outlet, &sampler->outlets, link)
		count += outlet->tap.leader_fd >= 0 ? 2 : 1;
	return count;
}

bool sampler_takes_turns(const struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->recipe.n_events; i++)
		if (sampler->recipe.events[i].core_pmu[0] != '\0')
			return sampler->context->contention.reason.message[0] != '\0';
	return false;
}

/* Returns how long it has newly waited for a counter, beyond what its periods make up for. */
static uint64_t judge(struct outlet *outlet, uint64_t now_ns)
{
	struct sampling_totals totals = outlet->judged;

	/* It then reads as empty, and its clocks stand still. */
	outlet->evicted = sampling_event_read(&outlet->tap, &totals) == -ENODATA;
	if (outlet->evicted)
		totals.enabled_ns += now_ns - outlet->judged_ns;

	const struct sampling_totals stretch = {
		.enabled_ns = totals.enabled_ns - MIN(totals.enabled_ns, outlet->judged.enabled_ns),
		.running_ns = totals.running_ns - MIN(totals.running_ns, outlet->judged.running_ns),
	};
	const bool is_telling = stretch.enabled_ns > STARVATION_NS;

	if (is_telling || outlet->judged.enabled_ns == 0)
		outlet->stretch = stretch;
	if (!is_telling)
		return 0;
	outlet->judged = totals;
	outlet->judged_ns = now_ns;

	const uint64_t waited_ns = totals.enabled_ns - MIN(totals.enabled_ns, totals.running_ns);
	const uint64_t booked_ns = outlet->tap.ring.scale.scaled_ns + outlet->missed_ns;

	/* A short wait may be one for a turn, which the periods have yet to make up for. */
	if (waited_ns < booked_ns + STARVATION_NS)
		return 0;
	outlet->missed_ns += waited_ns - booked_ns;
	return waited_ns - booked_ns;
}

uint64_t sampler_check_health(struct sampler *sampler)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct sampler_health health = { .running = NAN };
	struct outlet *outlet = NULL;
	struct sampling_totals sum = {};
	uint64_t longest_ns = 0;
	size_t n_starved = 0;

	LIST_FOREACH(outlet, &sampler->outlets, link) {
		const uint64_t waited_ns = judge(outlet, now_ns);
		const struct sampling_totals *stretch = &outlet->stretch;

		longest_ns = MAX(longest_ns, waited_ns);
		n_starved += outlet->evicted ||
		             (stretch->running_ns == 0 && stretch->enabled_ns > STARVATION_NS);
		sum.enabled_ns += stretch->enabled_ns;
		sum.running_ns += stretch->running_ns;
		health.evicted |= outlet->evicted;
		health.ring_bytes += outlet->tap.ring.size;
	}
	if (sum.enabled_ns > 0)
		health.running = (double)sum.running_ns / (double)sum.enabled_ns;

	if (is_paused(sampler)) {
		health.state = SAMPLER_PAUSED;
		health.reason = "the hardware is lent to another tool; see 'pmuctl status'";
	} else if (sampler->failure != 0) {
		health.state = sampler->n_outlets > 0 ? SAMPLER_PARTIAL : SAMPLER_UNSUPPORTED;
		health.reason = sampler->reason.message;
	} else if (n_starved > 0) {
		health.state =
			n_starved < sampler->n_outlets ? SAMPLER_PARTIAL : SAMPLER_NOT_SCHEDULED;
		health.reason =
			sampler_takes_turns(sampler) && sampler->context->contention.caused_by_pmud
				? STARVED_BY_OWN
				: STARVED_BY_OTHERS;
	}
	sampler->health = health;
	return longest_ns;
}

const char *sampler_state_name(enum sampler_state state)
{
	static const char *const names[] = {
		[SAMPLER_SAMPLING] = "sampling",
		[SAMPLER_PARTIAL] = "partial",
		[SAMPLER_NOT_SCHEDULED] = "notScheduled",
		[SAMPLER_UNSUPPORTED] = "unsupported",
		[SAMPLER_PAUSED] = "paused",
	};

	return names[state];
}
