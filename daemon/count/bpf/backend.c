#include "daemon/count/bpf/backend.h"

#include "daemon/count/bpf/saved.h"
#include "daemon/count/poll-timer.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/loop.h"

#include <inttypes.h>

#define CAUSE_LEFT_BEHIND \
	"some counts could not be read before a reload; missedNs is an upper bound"

enum {
	SWEEP_DUTY = 2000
};

struct shared_backend {
	struct backend backend;
	struct ledger ledger;
	struct event *notice_event;
	struct sweeper sweeper;
	/* The meters that are being attached go on from saved totals, in an adopted hook. */
	bool resuming;
	/* What the hooks before the present one have noticed. */
	uint64_t earlier_hidden_switches;
};

static struct shared_backend *shared_of(const struct backend *backend)
{
	return (struct shared_backend *)backend;
}

static void catch_up(struct ledger *ledger)
{
	ledger_sync(ledger);
	rig_flush(ledger->rig);
	ledger_drain(ledger);
}

static bool has_timed_events(const struct rig *rig)
{
	for (size_t i = rig ? rig->columns.n_plain : 0; rig && i < rig->columns.list.count; i++)
		if (rig_column_open(rig, i))
			return true;
	return false;
}

static bool poll_counters(struct backend *backend)
{
	struct ledger *ledger = &shared_of(backend)->ledger;

	if (!has_timed_events(ledger->rig))
		return false;
	cpus_check(ledger->host->cpus);
	catch_up(ledger);
	return true;
}

static void on_notices(evutil_socket_t fd, short what, void *userdata)
{
	struct ledger *ledger = userdata;

	cpus_check(ledger->host->cpus);
	ledger_sync(ledger);
	if (notices_crowded(&ledger->rig->notices))
		ledger->host->save(ledger->backend);
}

/* Edge-triggered: the ring stays readable for as long as notices are held for a restart. */
static void listen_for_notices(struct shared_backend *shared)
{
	const struct rig *rig = shared->ledger.rig;

	loop_remove(TAKE(shared->notice_event));
	if (rig)
		shared->notice_event =
			loop_add(rig->host->base, rig->hook->fds[HOOK_FD_NOTICES],
		                 EV_READ | EV_ET | EV_PERSIST, 0, on_notices, &shared->ledger);
	if (has_timed_events(rig))
		sweeper_start(&shared->sweeper);
}

static void begin_counters(struct shared_meter *meter, struct ledger *ledger)
{
	shared_meter_begin(meter, ledger->rig, ledger->drained_ns);
}

static void remap_meter(struct shared_meter *meter, struct ledger *ledger)
{
	shared_meter_remap(meter, ledger->rig);
}

/* Opens and closes events, as CPUs, holds and passing faults demand. */
static void mend(struct shared_backend *shared, bool thorough)
{
	struct ledger *ledger = &shared->ledger;
	struct rig *rig = ledger->rig;

	if (rig_grow(rig) < 0 || !rig_release(rig, thorough))
		return;
	ledger_sync(ledger);
	ledger_drain(ledger);
	rig_settle(rig);

	const bool changed = rig_reopen(rig);

	ledger_drain(ledger);
	rig_settle(rig);
	if (!changed)
		return;

	ledger_visit_meters(ledger, begin_counters);
	if (has_timed_events(rig))
		sweeper_start(&shared->sweeper);
	rig_store_events(rig);
	ledger->host->save(ledger->backend);
}

static void stop(struct shared_backend *shared)
{
	struct ledger *ledger = &shared->ledger;
	_cleanup_(rig_freep) struct rig *rig = TAKE(ledger->rig);

	listen_for_notices(shared);
	census_deinit(&ledger->census);
	if (rig) {
		shared->earlier_hidden_switches += rig->hook->losses->hidden_switches;
		rig_retire(rig);
		fd_store_remove(ledger->host->store, RIG_EVENTS);
	}
}

static void drain_for_good(struct ledger *ledger)
{
	const uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - ledger->rig->hook->generation;

	ledger_sync(ledger);
	ledger_drain(ledger);
	if (ledger->behind)
		ledger_lose(ledger, age_ns, CAUSE_LEFT_BEHIND);
}

/* The new hook is attached before the folders are walked, so no cgroup slips in between. */
static int replace_rig(struct shared_backend *shared, struct columns *columns,
                       const struct hook_shape *shape, struct pmud_error *error)
{
	struct ledger *ledger = &shared->ledger;
	_cleanup_(rig_freep) struct rig *spare = NULL;
	struct rig *old = ledger->rig;
	struct hook *hook = NULL;
	int r = hook_load(shape, clock_now_ns(CLOCK_MONOTONIC), &hook, error);

	if (r < 0)
		return r;
	r = rig_new(ledger->host, columns, hook, &spare);
	if (r >= 0 && !old)
		r = census_walk(&ledger->census, ledger->host->hierarchy, NULL, NULL);
	if (r < 0) {
		if (!old)
			census_deinit(&ledger->census);
		return error_set(error, r, "it cannot be set up: %s", strerror(-r));
	}

	rig_start(spare, old);
	if (old) {
		drain_for_good(ledger);
		shared->earlier_hidden_switches += old->hook->losses->hidden_switches;
	}
	ledger->rig = spare;
	spare = old;
	census_clear_accounts(&ledger->census);
	memset(&ledger->charged, 0, sizeof(ledger->charged));
	ledger_visit_meters(ledger, remap_meter);
	listen_for_notices(shared);

	hook_store(ledger->rig->hook, ledger->host->store);
	rig_store_events(ledger->rig);
	if (old) {
		ledger->host->save(ledger->backend);
		rig_retire(old);
	}
	return 0;
}

static int shared_prepare(struct backend *backend, struct profile *const *profiles, size_t count,
                          struct pmud_error *error)
{
	struct shared_backend *shared = shared_of(backend);
	const struct settings *settings = shared->ledger.host->settings;
	_cleanup_(columns_deinit) struct columns columns = {};
	const struct rig *rig = shared->ledger.rig;

	if (count == 0) {
		stop(shared);
		return 0;
	}
	if (columns_init(&columns, profiles, count) < 0)
		return error_oom(error);

	struct hook_shape shape = { .layout = HOOK_LAYOUT_VERSION,
		                    .n_plain = columns.n_plain,
		                    .n_timed = columns_timed(&columns),
		                    .faults = columns_faults(&columns) };
	int r = hook_shape_fit(&shape, settings->max_cgroups, settings->kernel_memory_max, error);

	if (rig)
		mend(shared, false);
	if (r >= 0 && !(rig && columns_equal(&rig->columns, &columns) &&
	                rig->hook->shape.layout == shape.layout &&
	                rig->hook->shape.capacity == shape.capacity))
		r = replace_rig(shared, &columns, &shape, error);
	if (r < 0)
		return r;

	/* Last, since events that have just been closed may have made room. */
	if (rig)
		mend(shared, true);
	catch_up(&shared->ledger);
	return 0;
}

static bool shared_fits(struct profile *const *profiles, size_t count)
{
	_cleanup_(columns_deinit) struct columns columns = {};

	return columns_init(&columns, profiles, count) != -E2BIG;
}

static void shared_scan(struct backend *backend)
{
	struct shared_backend *shared = shared_of(backend);
	struct ledger *ledger = &shared->ledger;

	if (ledger->rig && !shared->resuming)
		catch_up(ledger);
	for (const struct node *node = ledger->census.root; node; node = census_next(node, NULL))
		if (node->removed_ns == 0)
			backend->host->cgroup_found(
				backend, &(struct cgroup_identity){ node->path, node->id, 0 });
}

static void shared_sync(struct backend *backend)
{
	if (shared_of(backend)->ledger.rig)
		ledger_sync(&shared_of(backend)->ledger);
}

static void shared_detach(struct meter *base)
{
	struct shared_meter *meter = (struct shared_meter *)base;

	if (meter->node)
		LIST_REMOVE(meter, link);
	shared_meter_deinit(meter);
}

static int shared_attach(struct meter *base, struct profile *profile,
                         const struct cgroup_identity *cgroup)
{
	struct shared_meter *meter = (struct shared_meter *)base;
	struct shared_backend *shared = shared_of(base->backend);
	struct ledger *ledger = &shared->ledger;
	struct node *node = id_map_get(&ledger->census.nodes, cgroup->id);

	if (!node || node->removed_ns != 0)
		return -ENOENT;

	/* It would be given what the cgroup did before it began. The next survey tries again. */
	if (ledger->behind && cgroup->created_ns == 0 && !shared->resuming)
		return -ENOMEM;

	meter->node = node;
	LIST_INSERT_HEAD(&node->meters, meter, link);
	if (shared_meter_set_profile(meter, profile, ledger->rig) < 0)
		return -ENOMEM;
	if (cgroup->created_ns != 0 || !shared->resuming)
		shared_meter_begin(meter, ledger->rig,
		                   cgroup->created_ns != 0 ? cgroup->created_ns
		                                           : ledger->drained_ns);
	return 0;
}

static int shared_resume(struct meter *meter, const struct resume_point *from)
{
	struct ledger *ledger = &shared_of(meter->backend)->ledger;
	const int r = shared_meter_resume((struct shared_meter *)meter, from, ledger->host->cpus);

	return r < 0 ? r : rig_grow(ledger->rig);
}

static int shared_set_profile(struct meter *base, struct profile *profile)
{
	struct ledger *ledger = &shared_of(base->backend)->ledger;
	struct shared_meter *meter = (struct shared_meter *)base;
	const int r = shared_meter_set_profile(meter, profile, ledger->rig);

	if (r >= 0)
		begin_counters(meter, ledger);
	return r;
}

static bool few_look_ups(const struct ledger *ledger, struct meter *const *meters, size_t count)
{
	size_t room = ledger_look_ups_max(ledger) / ledger->host->cpus->count;

	for (size_t i = 0; count <= room && i < count; i++) {
		const struct node *top = ((const struct shared_meter *)meters[i])->node;

		for (const struct node *node = census_next(top, top); node && count <= room;
		     node = census_next(node, top))
			room--;
	}
	return count <= room;
}

static void shared_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	struct ledger *ledger = &shared_of(backend)->ledger;

	if (count == 0 || ledger->ending)
		return;

	rig_flush(ledger->rig);
	if (!few_look_ups(ledger, meters, count)) {
		ledger_drain(ledger);
		return;
	}
	for (size_t i = 0; i < count; i++)
		ledger_drain_subtree(ledger, ((struct shared_meter *)meters[i])->node);
}

static void shared_totals(const struct meter *meter, bool per_cpu, struct totals *ret)
{
	shared_meter_totals((const struct shared_meter *)meter,
	                    shared_of(meter->backend)->ledger.rig, per_cpu, ret);
}

static void shared_maintain(struct backend *backend)
{
	struct shared_backend *shared = shared_of(backend);

	if (!shared->ledger.rig)
		return;
	mend(shared, false);
	ledger_sync(&shared->ledger);
	rig_settle_tasks(shared->ledger.rig);
	if (shared->ledger.behind || ledger_crowded(&shared->ledger)) {
		ledger_drain(&shared->ledger);
		backend->host->save(backend);
	}
}

static void shared_report(struct backend *backend, struct backend_health *health,
                          struct diagnostics *problems)
{
	const struct ledger *ledger = &shared_of(backend)->ledger;

	health->overflows += ledger->overflows;
	health->hidden_switches += shared_of(backend)->earlier_hidden_switches;
	if (!ledger->rig)
		return;

	health->hidden_switches += ledger->rig->hook->losses->hidden_switches;
	health->kernel_memory += hook_memory(&ledger->rig->hook->shape);
	health->entries += id_map_count(&ledger->census.accounts);
	health->entries_max += ledger->rig->hook->shape.capacity;
	if (ledger->charged.bookings > 0)
		diagnostics_add(problems, SEVERITY_ERROR, 0,
		                "the BPF map has been full at %" PRIu64
		                " switches, so some totals are partial; raise KernelMemoryMax=",
		                (uint64_t)ledger->charged.bookings);

	for (const struct node *node = ledger->census.root; ledger->census.n_opaque > 0 && node;
	     node = census_next(node, NULL)) {
		if (node->opaque) {
			diagnostics_add(problems, SEVERITY_WARNING, 0,
			                "cannot list the cgroup %.200s, so cgroups that were in it "
			                "before pmud started are not found",
			                escape_path_label(node->path).text);
			break;
		}
	}
}

static void shared_deinit(struct backend *backend)
{
	struct shared_backend *shared = shared_of(backend);

	loop_remove(shared->notice_event);
	sweeper_deinit(&shared->sweeper);
	census_deinit(&shared->ledger.census);
	rig_free(shared->ledger.rig);
}

static int shared_init(struct backend *backend, struct pmud_error *error)
{
	struct shared_backend *shared = shared_of(backend);

	shared->ledger.backend = backend;
	shared->ledger.host = backend->host;
	census_init(&shared->ledger.census);
	return sweeper_init(&shared->sweeper, backend, poll_counters, SWEEP_DUTY) < 0
	               ? error_oom(error)
	               : 0;
}

static bool shared_is_exact(const struct backend *backend)
{
	return !shared_of(backend)->ledger.multiplexed;
}

static bool shared_needs_save(const struct backend *backend)
{
	const struct ledger *ledger = &shared_of(backend)->ledger;

	return ledger->rig && (ledger->changed || !TAILQ_EMPTY(&ledger->census.removed) ||
	                       notices_crowded(&ledger->rig->notices));
}

static void shared_save(const struct backend *backend, struct buffer *out)
{
	if (shared_of(backend)->ledger.rig)
		ledger_save(&shared_of(backend)->ledger, out);
}

static void shared_commit(struct backend *backend)
{
	if (shared_of(backend)->ledger.rig)
		ledger_reclaim(&shared_of(backend)->ledger);
}

static int shared_adopt(struct backend *backend, struct deserializer *in, uint64_t saved_ns,
                        struct pmud_error *error)
{
	struct shared_backend *shared = shared_of(backend);
	struct ledger *ledger = &shared->ledger;
	const int r = ledger_adopt(ledger, in, error);

	if (r < 0 && !error_is_shortage(r))
		stop(shared);
	if (r < 0)
		return r;

	/* A saved total may include a wait for a counter that has yet to be scaled. */
	ledger->multiplexed = has_timed_events(ledger->rig);
	shared->resuming = true;
	shared_scan(backend);

	/* The hook is stopped only if the last daemon died while it was replacing it. */
	if (rig_restart(ledger->rig))
		ledger_lose(ledger, clock_now_ns(CLOCK_MONOTONIC) - saved_ns, CAUSE_DOWNTIME);
	catch_up(ledger);
	shared->resuming = false;
	listen_for_notices(shared);
	return 0;
}

const struct backend_ops shared_backend_ops = {
	.backend_size = sizeof(struct shared_backend),
	.meter_size = sizeof(struct shared_meter),
	.init = shared_init,
	.deinit = shared_deinit,
	.maintain = shared_maintain,
	.report = shared_report,
	.attach = shared_attach,
	.detach = shared_detach,
	.resume = shared_resume,
	.set_profile = shared_set_profile,
	.refresh = shared_refresh,
	.totals = shared_totals,
	.fits = shared_fits,
	.prepare = shared_prepare,
	.scan = shared_scan,
	.sync = shared_sync,
	.save = shared_save,
	.commit = shared_commit,
	.needs_save = shared_needs_save,
	.is_exact = shared_is_exact,
	.adopt = shared_adopt,
};
