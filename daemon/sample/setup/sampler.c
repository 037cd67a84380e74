#include "daemon/sample/setup/sampler.h"

#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/base/loop.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* An event that has had no counter for this long is starved, and not merely multiplexed. */
#define STARVATION_NS (100 * NS_PER_MS)

#define STARVED_BY_OWN                                                                           \
	"the event gets no hardware counter: pmud's own events need more than the PMU has; see " \
	"'pmuctl status'"
#define STARVED_BY_OTHERS                                                                          \
	"the event gets no hardware counter: pinned events or KVM guests may hold them; stop the " \
	"other users of the PMU"

enum {
	/* The smallest ring under a limit on locked memory. It holds a few large samples. */
	RING_SIZE_FLOOR = 16 * 1024,
	RING_SIZE_MIN = 64 * 1024,
	RING_SIZE_MAX = 4 * 1024 * 1024,
	/* The total for one event on all CPUs, unless rings would fall below RING_SIZE_MIN. */
	RINGS_BYTES_MAX = 128 * 1024 * 1024,
	/* The same for records of processes and code only, which few CPUs flood at once. */
	SIDEBAND_RINGS_BYTES_MAX = 32 * 1024 * 1024,
	/* The rates to assume for one CPU, where the event has a period and not a frequency. */
	SOFTWARE_EVENTS_PER_SECOND = 1000 * 1000,
	HARDWARE_EVENTS_PER_SECOND = 1000 * 1000 * 1000,
	/* The rate to assume for one CPU while many short-lived processes are starting. */
	SIDEBAND_RECORDS_PER_SECOND = 8000,
};

struct sampler *sampler_new(struct sampler_context *context, uint32_t bit)
{
	struct sampler *sampler = calloc(1, sizeof(*sampler));

	if (!sampler)
		return NULL;
	sampler->context = context;
	sampler->bit = bit;
	sampler->slowdown = 1;
	sampler->started_ns = clock_now_ns(CLOCK_MONOTONIC);
	return sampler;
}

static int set_offcpu_output(const struct cpu_event *cpu_event, int fd)
{
	const struct sampler_context *context = cpu_event->sampler->context;

	return offcpu_hook_set_output(context->walker_state.offcpu,
	                              context->cpus->slots[cpu_event->slot].id, fd);
}

static void cpu_event_free(struct cpu_event *cpu_event)
{
	if (cpu_event->stack_method == STACKS_OFF_CPU)
		set_offcpu_output(cpu_event, -1);
	walker_link_deinit(&cpu_event->walker_link);
	FOR_EACH_RING(ring, cpu_event)
	{
		loop_remove(ring->readable);
		sampling_event_deinit(&ring->event);
	}
	event_desc_unref(cpu_event->desc);
	free(cpu_event);
}

DEFINE_CLEANUP(struct cpu_event *, cpu_event_free)

void sampler_close_stopped(struct sampler *sampler)
{
	LIST_FOREACH_SAFE(cpu_event, &sampler->cpu_events, link) {
		if (!cpu_event->stopped)
			continue;
		LIST_REMOVE(cpu_event, link);
		sampler->n_cpu_events--;
		cpu_event_free(cpu_event);
	}
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	LIST_FOREACH_SAFE(cpu_event, &sampler->cpu_events, link)
		cpu_event_free(cpu_event);
	for (size_t i = 0; i < SELECTED_EVENTS_MAX; i++)
		event_desc_unref(sampler->descs[i]);
	free(sampler);
}

/* An estimate for one CPU, from the typical size of a sample with those fields. */
static uint64_t bytes_per_second(const struct perf_event_attr *attr, enum stack_method method)
{
	const uint64_t size = 96U + (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? 160U : 0U) +
	                      (attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? 768U : 0U) +
	                      stack_method_sample_size(method);
	const bool is_infrequent_software =
		attr->type == PERF_TYPE_SOFTWARE && attr->config > PERF_COUNT_SW_TASK_CLOCK;

	if (attr->freq)
		return size * attr->sample_freq;
	if (attr->sample_period == 0)
		return size * SIDEBAND_RECORDS_PER_SECOND;
	return size *
	       (is_infrequent_software ? SOFTWARE_EVENTS_PER_SECOND : HARDWARE_EVENTS_PER_SECOND) /
	       attr->sample_period;
}

static size_t ring_size_floor(const struct sampler *sampler)
{
	const bool has_copies = sampler->selection.stack_method != STACKS_BY_KERNEL;

	return MAX((size_t)getpagesize(), has_copies ? RING_SIZE_MIN : RING_SIZE_FLOOR);
}

/*
 * Room for half a second of records. The limit depends on the number of CPUs that have ever been
 * online, so taking a CPU offline and back resizes no ring.
 */
static size_t ring_size(const struct sampler *sampler, size_t index)
{
	const struct event_selection *selection = &sampler->selection;
	const uint64_t wanted =
		bytes_per_second(&selection->events[index].spec.attr, selection->stack_method) / 2;
	const bool is_light =
		sampler_is_sideband(sampler) && !selection->events->spec.attr.mmap_data;
	const size_t total = is_light ? SIDEBAND_RINGS_BYTES_MAX : RINGS_BYTES_MAX;
	const size_t most = MIN(total / MAX(sampler->context->cpus->count, 1), RING_SIZE_MAX);
	size_t size = RING_SIZE_MIN;

	while (size < wanted && 2 * size <= most)
		size *= 2;
	return MAX(size >> sampler->context->ring_shift, ring_size_floor(sampler));
}

bool sampler_can_shrink(const struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->selection.n_events; i++)
		if (ring_size(sampler, i) > ring_size_floor(sampler))
			return true;
	return false;
}

static struct event_desc *desc_at_rate(struct sampler *sampler, const struct selected_event *event)
{
	struct sampling_spec slowed = event->spec;

	if (slowed.attr.freq)
		slowed.attr.sample_freq = MAX(slowed.attr.sample_freq / sampler->slowdown, 1);
	else
		slowed.attr.sample_period *= sampler->slowdown;
	return event_desc_get(&sampler->context->descs, &sampler->event_set, event->name, &slowed);
}

static void update_descs(struct sampler *sampler)
{
	for (size_t i = 0; i < SELECTED_EVENTS_MAX; i++) {
		struct event_desc *old = sampler->descs[i];

		sampler->descs[i] = NULL;
		if (i < sampler->selection.n_events)
			sampler->descs[i] = desc_at_rate(sampler, &sampler->selection.events[i]);
		event_desc_unref(old);
	}
}

static bool is_paused(const struct sampler *sampler)
{
	return sampler->context->paused && event_selection_uses_hardware(&sampler->selection);
}

static bool is_wanted(const struct sampler *sampler, size_t index, size_t slot)
{
	const struct cpu *cpu = &sampler->context->cpus->slots[slot];

	return index < sampler->selection.n_events && cpu->online && !is_paused(sampler) &&
	       bitmap_has(&sampler->selection.events[index].cpus, cpu->id);
}

static bool is_up_to_date(const struct sampler *sampler, const struct cpu_event *cpu_event)
{
	return is_wanted(sampler, cpu_event->index, cpu_event->slot) && !cpu_event->evicted &&
	       cpu_event->desc == sampler->descs[cpu_event->index] &&
	       cpu_event->epoch == sampler->context->cpus->slots[cpu_event->slot].epoch &&
	       cpu_event->stack_method == sampler->selection.stack_method &&
	       cpu_event->rings[cpu_event->n_rings - 1].event.ring.size ==
	               ring_size(sampler, cpu_event->index);
}

bool sampler_stop_outdated(struct sampler *sampler)
{
	struct cpu_event *cpu_event = NULL;
	bool any = false;

	update_descs(sampler);
	LIST_FOREACH(cpu_event, &sampler->cpu_events, link) {
		if (is_up_to_date(sampler, cpu_event))
			continue;
		sampling_event_stop(&cpu_event->rings->event);
		cpu_event->stopped = any = true;
	}
	return any;
}

static int add_ring(struct cpu_event *cpu_event, const struct sampling_spec *spec, size_t size)
{
	const struct sampler_context *context = cpu_event->sampler->context;
	const struct sampling_target target = { -1, (int)context->cpus->slots[cpu_event->slot].id };
	struct event_ring *ring = &cpu_event->rings[cpu_event->n_rings++];
	const int r = sampling_event_init_stopped(&ring->event, spec, target, size);

	if (r < 0)
		return r;
	ring->owner = cpu_event;
	ring->format = (struct evsel){ .attr = spec->attr, .name = cpu_event->desc->name };

	/* Edge-triggered, since a pinned event that has lost its counter always polls as ready. */
	ring->readable = loop_add(context->base, ring->event.fd, EV_READ | EV_ET | EV_PERSIST, 0,
	                          context->on_readable, context->userdata);
	return ring->readable ? 0 : -ENOMEM;
}

static int add_offcpu_ring(struct cpu_event *cpu_event, const struct sampling_spec *spec,
                           size_t size)
{
	int r = offcpu_hook_set_limits(cpu_event->sampler->context->walker_state.offcpu,
	                               cpu_event->desc->event.attr.sample_freq, size);

	if (r >= 0)
		r = add_ring(cpu_event, spec, size);
	return r < 0 ? r : set_offcpu_output(cpu_event, cpu_event->rings->event.fd);
}

static int add_rings(struct cpu_event *cpu_event, size_t size)
{
	const struct event_desc *desc = cpu_event->desc;
	const struct sampling_spec spec = {
		stack_method_attr(cpu_event->stack_method, desc->event.attr), desc->leader_config
	};

	if (cpu_event->stack_method == STACKS_OFF_CPU)
		return add_offcpu_ring(cpu_event, &spec, size);
	if (cpu_event->stack_method != STACKS_BY_WALKER)
		return add_ring(cpu_event, &spec, size);

	int r = add_ring(cpu_event, &spec, (size_t)getpagesize());

	if (r >= 0)
		r = add_ring(cpu_event, &(struct sampling_spec){ walker_output_attr(), 0 }, size);
	if (r < 0)
		return r;
	return walker_link_init(&cpu_event->walker_link,
	                        cpu_event->sampler->context->walker_state.walker,
	                        cpu_event->rings[0].event.fd, &cpu_event->rings[1].event);
}

static int open_cpu_event(struct sampler *sampler, size_t index, size_t slot)
{
	const struct cpu *cpu = &sampler->context->cpus->slots[slot];
	struct event_desc *desc = sampler->descs[index];
	_cleanup_(cpu_event_freep) struct cpu_event *cpu_event =
		desc ? malloc(sizeof(*cpu_event)) : NULL;

	if (!cpu_event)
		return -ENOMEM;
	*cpu_event = (struct cpu_event){
		.sampler = sampler,
		.desc = event_desc_ref(desc),
		.index = index,
		.slot = slot,
		.epoch = cpu->epoch,
		.stack_method = sampler->selection.stack_method,
		.checked_ns = clock_now_ns(CLOCK_MONOTONIC),
	};

	int r = add_rings(cpu_event, ring_size(sampler, index));

	/* The sampling event starts last, when the walker and its output are ready. */
	for (size_t i = cpu_event->n_rings; r >= 0 && i-- > 0;)
		r = sampling_event_start(&cpu_event->rings[i].event);
	if (r < 0)
		return r;
	LIST_INSERT_HEAD(&sampler->cpu_events, cpu_event, link);
	sampler->n_cpu_events++;
	cpu_event = NULL;
	return 0;
}

static void open_on_missing_cpus(struct sampler *sampler, size_t index)
{
	const struct cpus *cpus = sampler->context->cpus;
	const struct selected_event *event = &sampler->selection.events[index];
	const struct cpu_event *cpu_event = NULL;
	struct bitmap open = {};

	LIST_FOREACH(cpu_event, &sampler->cpu_events, link)
		if (cpu_event->index == index)
			bitmap_set(&open, (uint32_t)cpu_event->slot);

	for (uint32_t slot = 0; slot < cpus->count; slot++) {
		if (bitmap_has(&open, slot) || !is_wanted(sampler, index, slot))
			continue;

		const int r = open_cpu_event(sampler, index, slot);

		if (r >= 0 || sampler->failure != 0)
			continue;
		sampler->failure = r;
		error_format(&sampler->reason, "cannot sample %.100s on CPU %" PRIu32 " (%s): %s",
		             event->name, cpus->slots[slot].id,
		             strerrorname_np(r == -ENOBUFS ? EPERM : -r),
		             diagnose_sampling(&event->spec.attr, r, sampler->context->sysfs));
	}
}

size_t sampler_open_missing(struct sampler *sampler)
{
	const size_t before = sampler->n_cpu_events;

	if (sampler->selection.n_events > 0)
		sampler->failure = 0;
	for (size_t i = 0; i < sampler->selection.n_events; i++)
		open_on_missing_cpus(sampler, i);
	return sampler->n_cpu_events - before;
}

size_t sampler_descriptors(const struct sampler *sampler)
{
	const struct cpu_event *cpu_event = NULL;
	size_t count = 0;

	LIST_FOREACH(cpu_event, &sampler->cpu_events, link)
		count += cpu_event->n_rings + (cpu_event->rings->event.leader_fd >= 0) +
		         (cpu_event->walker_link.walker != NULL);
	return count;
}

bool sampler_is_multiplexed(const struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->selection.n_events; i++)
		if (sampler->selection.events[i].core_pmu[0] != '\0')
			return sampler->context->contention.reason.message[0] != '\0';
	return false;
}

/*
 * Reading an event interrupts its CPU if the event is on the PMU. Where the control page says that
 * it is, it has not waited since the page was written, so its times follow without that. A software
 * event never waits.
 */
static int read_times(const struct cpu_event *cpu_event, uint64_t now_ns,
                      struct sampling_totals *totals)
{
	if (!event_selection_uses_hardware(&cpu_event->sampler->selection)) {
		totals->enabled_ns += now_ns - cpu_event->checked_ns;
		totals->running_ns = totals->enabled_ns;
		return 0;
	}

	const volatile struct perf_event_mmap_page *page = cpu_event->rings->event.ring.control;
	const uint32_t sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
	const uint64_t waited_ns = page->time_enabled - page->time_running;
	const bool is_on_pmu = page->index != 0;
	const bool page_says = page->cap_user_rdpmc;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);

	const bool is_stable = sequence % 2 == 0 && sequence == page->lock;
	const bool nohz_full = cpu_event->sampler->context->cpus->slots[cpu_event->slot].nohz_full;
	const uint64_t waited_before_ns = totals->enabled_ns - totals->running_ns;

	if (!(is_stable && is_on_pmu) && (!nohz_full || (is_stable && page_says)))
		return sampling_event_read(&cpu_event->rings->event, totals);
	totals->enabled_ns += now_ns - cpu_event->checked_ns;
	totals->running_ns = totals->enabled_ns -
	                     MIN(is_stable ? waited_ns : waited_before_ns, totals->enabled_ns);
	return 0;
}

/* Returns the new time without a counter, less what the scaled periods make up for. */
static uint64_t check_times(struct cpu_event *cpu_event, uint64_t now_ns)
{
	struct sampling_totals totals = cpu_event->checked;

	/* An evicted event reads as empty, and its times no longer advance. */
	cpu_event->evicted = read_times(cpu_event, now_ns, &totals) == -ENODATA;
	if (cpu_event->evicted)
		totals.enabled_ns += now_ns - cpu_event->checked_ns;

	const struct sampling_totals before = cpu_event->checked;
	const struct sampling_totals interval = {
		.enabled_ns = totals.enabled_ns - MIN(totals.enabled_ns, before.enabled_ns),
		.running_ns = totals.running_ns - MIN(totals.running_ns, before.running_ns),
	};
	const bool is_long_enough = interval.enabled_ns > STARVATION_NS;

	if (is_long_enough || before.enabled_ns == 0)
		cpu_event->interval = interval;
	if (!is_long_enough)
		return 0;
	cpu_event->checked = totals;
	cpu_event->checked_ns = now_ns;

	const uint64_t waited_ns = totals.enabled_ns - MIN(totals.enabled_ns, totals.running_ns);
	const uint64_t counted_ns =
		cpu_event->rings->event.ring.scale.scaled_ns + cpu_event->missed_ns;

	/* A short wait may be normal multiplexing, for which later periods will be scaled. */
	if (waited_ns < counted_ns + STARVATION_NS)
		return 0;
	cpu_event->missed_ns += waited_ns - counted_ns;
	return waited_ns - counted_ns;
}

uint64_t sampler_check_health(struct sampler *sampler)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct sampler_health health = { .running = NAN };
	struct cpu_event *cpu_event = NULL;
	struct sampling_totals sum = {};
	uint64_t longest_ns = 0;
	size_t n_starved = 0;

	LIST_FOREACH(cpu_event, &sampler->cpu_events, link) {
		const uint64_t waited_ns = check_times(cpu_event, now_ns);
		const struct sampling_totals *interval = &cpu_event->interval;

		longest_ns = MAX(longest_ns, waited_ns);
		n_starved += cpu_event->evicted ||
		             (interval->running_ns == 0 && interval->enabled_ns > STARVATION_NS);
		sum.enabled_ns += interval->enabled_ns;
		sum.running_ns += interval->running_ns;
		health.evicted |= cpu_event->evicted;
		FOR_EACH_RING(ring, cpu_event)
		health.ring_bytes += ring->event.ring.size;
	}
	if (sum.enabled_ns > 0)
		health.running = (double)sum.running_ns / (double)sum.enabled_ns;

	if (is_paused(sampler)) {
		health.state = SAMPLER_PAUSED;
		health.reason = "the hardware is held for another tool; see 'pmuctl status'";
	} else if (sampler->failure != 0) {
		health.state = sampler->n_cpu_events > 0 ? SAMPLER_PARTIAL : SAMPLER_UNSUPPORTED;
		health.reason = sampler->reason.message;
	} else if (n_starved > 0) {
		health.state =
			n_starved < sampler->n_cpu_events ? SAMPLER_PARTIAL : SAMPLER_NOT_SCHEDULED;
		health.reason = STARVED_BY_OTHERS;
		if (sampler_is_multiplexed(sampler) && sampler->context->contention.caused_by_pmud)
			health.reason = STARVED_BY_OWN;
	}
	sampler->health = health;
	return longest_ns;
}
