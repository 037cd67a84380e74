#include "daemon/count/bpf/backend.h"

#include "daemon/count/bpf/cgroup-sync.h"
#include "daemon/count/bpf/flush.h"
#include "daemon/count/bpf/saved-hook.h"
#include "daemon/count/bpf/wait-table.h"
#include "daemon/count/poll-timer.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/loop.h"

#include <inttypes.h>

#define CAUSE_UNDRAINED "some counts could not be read before a reload; missedNs is an upper bound"

/* The waits map is drained at least this often. */
#define WAITS_PERIOD_NS (15 * NS_PER_S)

enum {
	POLL_DUTY = 2000,
	/* The waits map is drained when one of its slots in this many has been claimed anew. */
	WAITS_SHARE = 8,
};

struct shared_backend {
	struct backend backend;
	struct drain drain;
	struct event *ringbuf_event;
	struct poll_timer poll_timer;
	/* Frees the entries that have been retired. */
	struct event *reclaim_timer;
	/* The meters that are being attached continue from saved totals, in an adopted hook. */
	bool resuming;
	/* When the waits map was last drained: CLOCK_MONOTONIC, and hook_losses.waits_claimed. */
	uint64_t waits_drained_ns;
	uint64_t waits_claimed;
	/* The hidden switches that earlier hooks have counted. */
	uint64_t earlier_hidden_switches;
};

static struct shared_backend *shared_of(const struct backend *backend)
{
	return (struct shared_backend *)backend;
}

static void drain_waits(struct drain *drain)
{
	struct shared_backend *shared = shared_of(drain->backend);

	shared->waits_drained_ns = clock_now_ns(CLOCK_MONOTONIC);
	shared->waits_claimed = drain->state->hook->losses->waits_claimed;
	wait_table_drain(drain->state->hook, &drain->table);
}

static bool are_waits_due(const struct shared_backend *shared)
{
	const struct hook *hook = shared->drain.state->hook;

	return hook->losses->waits_claimed - shared->waits_claimed >
	               hook->config.n_waits / WAITS_SHARE ||
	       clock_now_ns(CLOCK_MONOTONIC) - shared->waits_drained_ns > WAITS_PERIOD_NS;
}

static void catch_up_quietly(struct drain *drain)
{
	cgroup_sync(drain);
	flush_for_meters(drain, NULL, 0, FLUSH_QUIET);
	drain_all(drain);
}

/* For when meters are about to begin, which must get nothing from before, on any CPU. */
static void catch_up_everywhere(struct drain *drain)
{
	cgroup_sync(drain);
	flush_all(drain);
	drain_all(drain);
	drain_waits(drain);
}

static bool has_timed_events(const struct bpf_state *state)
{
	for (size_t slot = 0; state && slot < state->n_rows; slot++)
		if (columns_timed(&state->columns) > 0 &&
		    state->rows[slot].live >> state->columns.n_plain != 0)
			return true;
	return false;
}

static bool poll_counters(struct backend *backend)
{
	struct drain *drain = &shared_of(backend)->drain;

	if (!has_timed_events(drain->state))
		return false;
	cpus_check(drain->host->cpus);
	catch_up_quietly(drain);
	return true;
}

static void on_reclaim_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct drain *drain = userdata;

	if (!drain->state)
		return;
	cpus_check(drain->host->cpus);
	cgroup_sync(drain);
	drain_all(drain);
	drain->host->save(drain->backend);
}

static void on_ringbuf(evutil_socket_t fd, short what, void *userdata)
{
	struct drain *drain = userdata;

	cpus_check(drain->host->cpus);
	cgroup_sync(drain);
	if (ringbuf_needs_release(&drain->state->ringbuf))
		drain->host->save(drain->backend);
}

/* Edge-triggered, since the ring buffer stays readable while it keeps records for a restart. */
static void watch_ringbuf(struct shared_backend *shared)
{
	const struct bpf_state *state = shared->drain.state;

	cpus_follow(shared->drain.host->cpus, state && state->hook->config.layout > 1
	                                              ? &state->hook->losses->hotplug_steps
	                                              : NULL);
	loop_remove(TAKE(shared->ringbuf_event));
	if (state)
		shared->ringbuf_event =
			loop_add(state->host->base, state->hook->fds[HOOK_FD_RINGBUF],
		                 EV_READ | EV_ET | EV_PERSIST, 0, on_ringbuf, &shared->drain);
	if (has_timed_events(state))
		poll_timer_start(&shared->poll_timer);
}

/* Opens and closes events after CPU hotplug, for holds, and to retry after transient faults. */
static void update_events(struct shared_backend *shared, bool retry_all)
{
	struct drain *drain = &shared->drain;
	struct bpf_state *state = drain->state;
	struct meter *meter = NULL;

	if (bpf_state_grow(state) < 0 || !bpf_state_release(state, retry_all))
		return;
	cgroup_sync(drain);
	drain_all(drain);
	bpf_state_commit(state);

	const bool changed = bpf_state_reopen(state);

	drain_all(drain);
	bpf_state_commit(state);
	if (!changed)
		return;

	LIST_FOREACH(meter, &shared->backend.meters, link)
		shared_meter_begin((struct shared_meter *)meter, state, drain->drained_ns);
	if (has_timed_events(state))
		poll_timer_start(&shared->poll_timer);
	bpf_state_store_events(state);
	drain->host->save(drain->backend);
}

static void stop_hook(struct shared_backend *shared)
{
	struct drain *drain = &shared->drain;
	_cleanup_(bpf_state_freep) struct bpf_state *state = TAKE(drain->state);

	watch_ringbuf(shared);
	drain_clear(drain);
	if (state) {
		shared->earlier_hidden_switches += state->hook->losses->hidden_switches;
		bpf_state_stop(state);
		bpf_state_unstore_events(drain->host);
		fd_store_remove(drain->host->store, STORED_EVENT_NAME);
	}
}

static void drain_old_hook(struct drain *drain)
{
	const uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - drain->state->hook->generation;

	cgroup_sync(drain);
	drain_all(drain);
	wait_table_drain(drain->state->hook, &drain->table);
	if (drain->behind)
		drain_charge_all(drain, age_ns, CAUSE_UNDRAINED);
}

/* The new hook is attached before the directories are scanned, so that no cgroup is missed. */
static int replace_hook(struct shared_backend *shared, struct columns *columns,
                        const struct hook_config *config, struct pmud_error *error)
{
	struct drain *drain = &shared->drain;
	_cleanup_(bpf_state_freep) struct bpf_state *spare = NULL;
	struct bpf_state *old = drain->state;
	struct meter *meter = NULL;
	struct hook *hook = NULL;

	/* Otherwise a daemon that is killed at each start would pin one hook after another. */
	if (drain->host->store->pins)
		pin_directory_drop_unclaimed(drain->host->store->pins, HOOK_STORE_PREFIX);

	int r = hook_load(config, clock_now_ns(CLOCK_MONOTONIC), &hook, error);

	if (r < 0)
		return r;
	r = bpf_state_new(drain->host, columns, hook, &spare);
	if (r >= 0 && !old)
		r = cgroup_table_scan(&drain->table, drain->host->hierarchy, NULL, NULL);
	if (r < 0) {
		if (!old)
			drain_clear(drain);
		return error_set(error, r, "it cannot be set up: %s", strerror(-r));
	}

	bpf_state_start(spare, old);
	if (old) {
		drain_old_hook(drain);
		shared->earlier_hidden_switches += old->hook->losses->hidden_switches;
	}
	drain->state = spare;
	spare = old;
	drain_clear_snapshots(drain);
	memset(&drain->charged, 0, sizeof(drain->charged));
	LIST_FOREACH(meter, &shared->backend.meters, link)
		shared_meter_remap((struct shared_meter *)meter, drain->state);
	watch_ringbuf(shared);

	hook_store(drain->state->hook, drain->host->store);
	bpf_state_store_events(drain->state);
	if (old) {
		drain->host->save(drain->backend);
		bpf_state_stop(old);
	}
	return 0;
}

static int shared_prepare(struct backend *backend, struct profile *const *profiles, size_t count,
                          struct pmud_error *error)
{
	struct shared_backend *shared = shared_of(backend);
	const struct settings *settings = shared->drain.host->settings;
	_cleanup_(columns_deinit) struct columns columns = {};
	const struct bpf_state *state = shared->drain.state;

	if (count == 0) {
		stop_hook(shared);
		return 0;
	}
	if (columns_init(&columns, profiles, count) < 0)
		return error_oom(error);

	struct hook_config config = { .layout = HOOK_LAYOUT_VERSION,
		                      .n_plain = columns.n_plain,
		                      .n_timed = columns_timed(&columns),
		                      .faults = columns_faults(&columns),
		                      .n_waits = columns.run_delay };
	int r = hook_config_fit(&config, settings->max_cgroups, settings->kernel_memory_max, error);

	if (state)
		update_events(shared, false);
	if (r >= 0 && !(state && columns_equal(&state->columns, &columns) &&
	                state->hook->config.layout == config.layout &&
	                state->hook->config.capacity == config.capacity))
		r = replace_hook(shared, &columns, &config, error);
	if (r < 0)
		return r;

	/* Last, since events that have just been closed may have made room. */
	if (state)
		update_events(shared, true);
	catch_up_everywhere(&shared->drain);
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
	struct drain *drain = &shared->drain;

	if (drain->state && !shared->resuming)
		catch_up_everywhere(drain);
	CGROUP_TABLE_FOREACH(node, &drain->table)
		if (node->removed_ns == 0)
			backend->host->cgroup_found(
				backend, &(struct cgroup_identity){ node->path, node->id, 0 });
}

static void shared_sync(struct backend *backend)
{
	if (shared_of(backend)->drain.state)
		cgroup_sync(&shared_of(backend)->drain);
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
	struct drain *drain = &shared->drain;
	struct cgroup_node *node = cgroup_table_find(&drain->table, cgroup->id);

	if (!node || node->removed_ns != 0)
		return -ENOENT;

	/* The meter would get counts from before it began. The next scan tries again. */
	if (drain->behind && cgroup->created_ns == 0 && !shared->resuming)
		return -ENOMEM;

	meter->node = node;
	LIST_INSERT_HEAD(&shared_cgroup_of(node)->meters, meter, link);
	if (shared_meter_set_profile(meter, profile, drain->state) < 0)
		return -ENOMEM;
	if (cgroup->created_ns != 0)
		shared_meter_begin(meter, drain->state, cgroup->created_ns);
	else if (!shared->resuming)
		shared_meter_begin(meter, drain->state, drain->drained_ns);
	return 0;
}

static int shared_resume(struct meter *meter, const struct resume_point *from)
{
	struct drain *drain = &shared_of(meter->backend)->drain;
	const int r = shared_meter_resume((struct shared_meter *)meter, from, drain->host->cpus);

	return r < 0 ? r : bpf_state_grow(drain->state);
}

static int shared_set_profile(struct meter *base, struct profile *profile)
{
	struct drain *drain = &shared_of(base->backend)->drain;
	struct shared_meter *meter = (struct shared_meter *)base;
	const int r = shared_meter_set_profile(meter, profile, drain->state);

	if (r >= 0)
		shared_meter_begin(meter, drain->state, drain->drained_ns);
	return r;
}

/* Whether the meters' cgroups and their descendants are few enough to be drained one by one. */
static bool are_few(const struct drain *drain, struct meter *const *meters, size_t count)
{
	size_t room = drain_cgroups_max(drain);

	for (size_t i = 0; count <= room && i < count; i++) {
		const struct cgroup_node *top = ((const struct shared_meter *)meters[i])->node;

		for (const struct cgroup_node *node = cgroup_table_next(top, top);
		     node && count <= room; node = cgroup_table_next(node, top))
			room--;
	}
	return count <= room;
}

static void refresh_meters(struct backend *backend, struct meter *const *meters, size_t count,
                           enum flush_mode mode)
{
	struct drain *drain = &shared_of(backend)->drain;

	if (count == 0 || drain->ending)
		return;

	flush_for_meters(drain, count < backend->n_meters ? meters : NULL, count, mode);
	if (are_few(drain, meters, count))
		drain_subtrees(drain, meters, count);
	else
		drain_all(drain);
}

static void shared_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	refresh_meters(backend, meters, count, FLUSH_FRESH);
}

static void shared_refresh_quietly(struct backend *backend, struct meter *const *meters,
                                   size_t count)
{
	refresh_meters(backend, meters, count, FLUSH_QUIET);
}

static void shared_refresh_waits(struct backend *backend)
{
	struct drain *drain = &shared_of(backend)->drain;

	if (!drain->state)
		return;
	hook_record_blocked(drain->state->hook);
	drain_waits(drain);
}

static int shared_lock_waits_fd(const struct backend *backend)
{
	const struct bpf_state *state = shared_of(backend)->drain.state;

	return state ? state->hook->fds[HOOK_FD_LOCK_WAITS] : -1;
}

static void shared_totals(const struct meter *base, bool per_cpu, struct totals *ret)
{
	const struct shared_meter *meter = (const struct shared_meter *)base;
	const struct drain *drain = &shared_of(base->backend)->drain;

	shared_meter_totals(meter, drain->state, flush_fault_of(drain, meter->node), per_cpu, ret);
}

static bool shared_exact_sums(const struct meter *base, struct counter_value *ret)
{
	const struct shared_meter *meter = (const struct shared_meter *)base;
	const struct drain *drain = &shared_of(base->backend)->drain;

	return !flush_fault_of(drain, meter->node) &&
	       shared_meter_exact_sums(meter, drain->state, ret);
}

static void shared_maintain(struct backend *backend)
{
	struct shared_backend *shared = shared_of(backend);

	if (!shared->drain.state)
		return;
	update_events(shared, false);
	cgroup_sync(&shared->drain);
	bpf_state_reconcile_tasks(shared->drain.state);
	if (are_waits_due(shared))
		drain_waits(&shared->drain);
	if (drain_make_room(&shared->drain))
		loop_schedule(shared->reclaim_timer, DRAIN_GRACE_NS + NS_PER_MS);
}

static void shared_report(struct backend *backend, struct backend_health *health,
                          struct diagnostics *problems)
{
	const struct drain *drain = &shared_of(backend)->drain;

	health->overflows += drain->overflows;
	health->hidden_switches += shared_of(backend)->earlier_hidden_switches;
	if (!drain->state)
		return;

	health->hidden_switches += drain->state->hook->losses->hidden_switches;
	health->kernel_memory += hook_memory(&drain->state->hook->config);
	health->entries += drain->snapshots.n_used;
	health->entries_max += drain->state->hook->config.capacity;
	if (drain->charged.map_full > 0)
		diagnostics_add(problems, SEVERITY_ERROR, 0,
		                "the BPF map has been full at %" PRIu64
		                " switches, so some totals are partial; raise KernelMemoryMax=",
		                (uint64_t)drain->charged.map_full);

	if (drain->state->hook->config.n_waits > 0 && drain->state->hook->losses->waits_ns > 0)
		diagnostics_add(problems, SEVERITY_WARNING, 0,
		                "the table of waits has been full, so the causes of %" PRIu64
		                " ms of waiting are not known; raise KernelMemoryMax=",
		                (uint64_t)(drain->state->hook->losses->waits_ns / NS_PER_MS + 1));

	for (const struct cgroup_node *node = drain->table.root;
	     drain->table.n_unlistable > 0 && node; node = cgroup_table_next(node, NULL)) {
		if (node->unlistable) {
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

	cpus_follow(backend->host->cpus, NULL);
	loop_remove(shared->ringbuf_event);
	loop_remove(shared->reclaim_timer);
	poll_timer_deinit(&shared->poll_timer);
	drain_clear(&shared->drain);
	bpf_state_free(shared->drain.state);
}

static int shared_init(struct backend *backend, struct pmud_error *error)
{
	struct shared_backend *shared = shared_of(backend);

	shared->drain.backend = backend;
	shared->drain.host = backend->host;
	cgroup_table_init(&shared->drain.table, sizeof(struct shared_cgroup));
	shared->reclaim_timer = evtimer_new(backend->host->base, on_reclaim_timer, &shared->drain);
	if (!shared->reclaim_timer ||
	    poll_timer_init(&shared->poll_timer, backend, poll_counters, POLL_DUTY) < 0)
		return error_oom(error);
	return 0;
}

static bool shared_is_exact(const struct backend *backend)
{
	return !shared_of(backend)->drain.multiplexed;
}

static bool shared_needs_save(const struct backend *backend)
{
	const struct drain *drain = &shared_of(backend)->drain;

	return drain->state && (drain->changed || !TAILQ_EMPTY(&drain->table.removed) ||
	                        ringbuf_needs_release(&drain->state->ringbuf));
}

static void shared_save(const struct backend *backend, struct buffer *out)
{
	if (shared_of(backend)->drain.state)
		saved_hook_write(&shared_of(backend)->drain, out);
}

static void shared_commit(struct backend *backend)
{
	if (shared_of(backend)->drain.state)
		drain_reclaim(&shared_of(backend)->drain);
}

static int shared_adopt(struct backend *backend, struct deserializer *in, uint64_t saved_ns,
                        struct pmud_error *error)
{
	struct shared_backend *shared = shared_of(backend);
	struct drain *drain = &shared->drain;
	const int r = saved_hook_adopt(drain, in, error);

	if (r < 0 && !error_is_shortage(r))
		stop_hook(shared);
	if (r < 0)
		return r;

	/* A saved total may include a wait for a counter that has yet to be scaled. */
	drain->multiplexed = has_timed_events(drain->state);
	shared->resuming = true;
	shared_scan(backend);

	/* The hook is found stopped only if the previous daemon died while replacing it. */
	if (bpf_state_restart(drain->state))
		drain_charge_all(drain, clock_now_ns(CLOCK_MONOTONIC) - saved_ns, CAUSE_DOWNTIME);
	catch_up_everywhere(drain);
	shared->resuming = false;
	watch_ringbuf(shared);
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
	.refresh_quietly = shared_refresh_quietly,
	.refresh_waits = shared_refresh_waits,
	.lock_waits_fd = shared_lock_waits_fd,
	.totals = shared_totals,
	.exact_sums = shared_exact_sums,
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
