#include "daemon/daemon.h"

#include "daemon/api/api.h"
#include "daemon/backends.h"
#include "daemon/base/log.h"
#include "daemon/base/privileges.h"
#include "daemon/config/last-good.h"
#include "daemon/history/removed-cgroups.h"
#include "daemon/name-follower.h"
#include "daemon/varlink/listener.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/event/kvm.h"

#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

struct daemon {
	const struct daemon_options *options;
	struct fd_store store;
	struct event_base *base;
	struct event *signals[3];
	struct event *watchdog;
	struct pmud_encoder *encoder;
	struct uevents kvm_uevents;
	/*
	 * It fires after each change of the CPUs. Where KVM matters it also follows counting's
	 * upkeep, in case pmud gets no uevents, as in a user namespace.
	 */
	struct event *host_timer;
	/* What cpus.n_changes was when the metrics' constants were last checked. */
	uint64_t constants_checked;
	struct configuration configuration;
	struct saved_file last_good;
	struct counting *counting;
	struct sampling *sampling;
	struct name_follower names;
	struct recorder *recorder;
	struct sample_recorder *samples;
	struct listener listener;
	struct api api;
};

static void daemon_deinit(struct daemon *daemon)
{
	api_deinit(&daemon->api);
	recorder_free(daemon->recorder);
	sample_recorder_free(daemon->samples);
	sampling_free(daemon->sampling);
	listener_deinit(&daemon->listener);
	counting_free(daemon->counting);
	uevents_deinit(&daemon->kvm_uevents);
	loop_remove(daemon->host_timer);
	saved_file_deinit(&daemon->last_good);
	configuration_deinit(&daemon->configuration);
	pmud_encoder_free(daemon->encoder);
	fd_store_deinit(&daemon->store);
	loop_remove(daemon->watchdog);
	for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++)
		loop_remove(daemon->signals[i]);
	if (daemon->base)
		event_base_free(daemon->base);
}

/* Logs a summary of the configuration, and tells systemd that the daemon is ready. */
static void notify_ready(struct daemon *daemon)
{
	const struct profile_files *files = &daemon->configuration.files;
	_cleanup_(diagnostics_deinit) struct diagnostics host = {};
	size_t n_running = 0;
	size_t n_broken = 0;
	char summary[128];

	counting_report(daemon->counting, &(struct backend_health){}, &host);
	for (size_t i = 0; i < host.count; i++)
		log_warning("%s", host.items[i].message);
	if (daemon->counting->plan.refusal.message[0] != '\0' &&
	    daemon->counting->settings.backend == BACKEND_AUTO)
		log_info("%s", daemon->counting->plan.refusal.message);
	for (size_t i = 0; i < files->count; i++) {
		n_running += files->items[i].profile != NULL;
		n_broken += diagnostics_fatal(&files->items[i].diagnostics);
	}

	snprintf(summary, sizeof(summary), "profiles: %zu running, %zu with an unusable file",
	         n_running, n_broken);
	log_with(LOG_INFO, &(struct log_fields){ .message_id = LOG_ID_CONFIGURATION_APPLIED },
	         "%s; cgroups: %zu counted", summary,
	         id_map_count(&daemon->counting->registry.by_cgroup));
	sd_notifyf(false, "READY=1\nSTATUS=%s", summary);
}

/* Makes counting and sampling follow the configuration as it is in memory. */
static int apply_configuration(void *userdata, struct pmud_error *error)
{
	struct daemon *daemon = userdata;
	const struct profile_files *files = &daemon->configuration.files;
	const struct settings *settings = &daemon->configuration.settings;
	_cleanup_free_ struct profile **profiles =
		calloc(files->count + 1, sizeof(struct profile *));
	size_t count = 0;

	name_follower_add_profiles(&daemon->names, &daemon->configuration);
	api_configuration_changed(&daemon->api);
	if (!profiles)
		return error_oom(error);
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].profile)
			profiles[count++] = files->items[i].profile;

	sample_recorder_flush(daemon->samples);
	/* Samplers need few descriptors, and counters take what is left. */
	sampling_apply(daemon->sampling, settings, profiles, count);
	sample_recorder_apply(daemon->samples);

	const int r = counting_apply(daemon->counting, settings, profiles, count, error);

	daemon->sampling->context.contention = daemon->counting->plan.contention;
	return r;
}

static int replan(void *userdata, struct pmud_error *error)
{
	struct daemon *daemon = userdata;

	configuration_reparse(&daemon->configuration, daemon->encoder);
	return apply_configuration(daemon, error);
}

/* Returns whether the profiles have changed. */
static bool follow_kvm(struct daemon *daemon)
{
	if (!encoder_refresh_kvm(daemon->encoder))
		return false;
	if (daemon->encoder->kvm_mediated)
		log_warning(KVM_GUESTS_LEFT_OUT);
	else
		log_info("KVM's mediated PMU is off, so hardware events count guests again");
	configuration_reparse(&daemon->configuration, daemon->encoder);
	return true;
}

/* Returns whether the profiles have changed. */
static bool follow_constants(struct daemon *daemon)
{
	const struct profile_files *files = &daemon->configuration.files;

	if (daemon->constants_checked == daemon->counting->cpus.n_changes)
		return false;
	daemon->constants_checked = daemon->counting->cpus.n_changes;

	for (struct profile_file *file = files->items; file < files->items + files->count; file++) {
		if (!file->profile || file->state == PROFILE_LIVE ||
		    !constants_are_stale(&file->profile->constants, daemon->encoder))
			continue;
		log_info("the CPUs have changed a constant in a metric of profile %s", file->name);
		configuration_reparse(&daemon->configuration, daemon->encoder);
		return true;
	}
	return false;
}

/*
 * The host may no longer be what the profiles were encoded for: KVM's module has been loaded (see
 * lib/event/kvm.h), or a CPU has come or gone, which can change a metric's constants.
 */
static void on_host_change(void *userdata)
{
	struct daemon *daemon = userdata;
	struct pmud_error error;

	if ((follow_kvm(daemon) || follow_constants(daemon)) &&
	    apply_configuration(daemon, &error) < 0)
		log_error("cannot open the events anew: %s", error.message);
	sampling_follow_cpus(daemon->sampling);
}

static void on_host_timer(evutil_socket_t fd, short what, void *userdata)
{
	on_host_change(userdata);
}

static int init_host_watch(struct daemon *daemon)
{
	const struct pmud_encoder *encoder = daemon->encoder;
	/* With --cpu, the core PMU is taken from the model even where the host has one. */
	const bool kvm_matters = encoder->cpu.vendor != CPU_VENDOR_NOT_X86 &&
	                         (!encoder->pmus->items[0].assumed || encoder->cpu_given);
	int r = 0;

	daemon->host_timer = evtimer_new(daemon->base, on_host_timer, daemon);
	daemon->counting->cpus.after_change = daemon->host_timer;
	if (kvm_matters) {
		daemon->counting->after_upkeep = daemon->host_timer;
		r = uevents_listen(&daemon->kvm_uevents, daemon->base, "/module/kvm_",
		                   on_host_change, daemon);
	}
	if (r < 0)
		log_debug("cannot hear of modules that are loaded: %s", strerror(-r));
	return daemon->host_timer ? 0 : -ENOMEM;
}

static void load_files(struct daemon *daemon)
{
	follow_kvm(daemon);
	configuration_load(&daemon->configuration, daemon->encoder);
	if (daemon->options->has_backend)
		daemon->configuration.settings.backend = daemon->options->backend;
}

static int apply_loaded_files(struct daemon *daemon, struct pmud_error *error)
{
	const int r = apply_configuration(daemon, error);

	if (r >= 0 || recorder_is_on(daemon->recorder))
		recorder_apply(daemon->recorder);
	sample_recorder_apply(daemon->samples);
	return r;
}

static int apply_files(struct daemon *daemon, struct pmud_error *error)
{
	recorder_flush(daemon->recorder);
	if (removed_cgroups_renew(&daemon->configuration.removed, &daemon->configuration,
	                          daemon->counting, daemon->samples) < 0)
		return error_oom(error);
	load_files(daemon);
	last_good_save(&daemon->last_good, &daemon->configuration);
	return apply_loaded_files(daemon, error);
}

/*
 * The cgroups that the last daemon leaves behind are known only once the new profiles run. Until
 * then its profiles stay saved, since they say who may read those cgroups.
 */
static int apply_first_files(struct daemon *daemon, struct pmud_error *error)
{
	_cleanup_(configuration_deinit) struct configuration last = {};

	if (configuration_copy_profiles(&daemon->configuration, &last) < 0)
		return error_oom(error);
	last.removed = daemon->configuration.removed;
	removed_cgroups_init(&daemon->configuration.removed);
	load_files(daemon);

	const int r = apply_loaded_files(daemon, error);

	if (r < 0)
		return r;
	name_table_settle(daemon->counting->registry.names);
	if (removed_cgroups_renew(&daemon->configuration.removed, &last, daemon->counting,
	                          daemon->samples) < 0)
		return error_oom(error);
	last_good_save(&daemon->last_good, &daemon->configuration);
	return r;
}

/* Problems in the files do not make the reload fail: they are logged, and shown in the status. */
static int reload(void *userdata)
{
	struct daemon *daemon = userdata;
	struct pmud_error error;

	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
	           clock_now_ns(CLOCK_MONOTONIC) / NS_PER_US);

	access_policy_find_group(&daemon->api.policy);

	const int r = apply_files(daemon, &error);

	if (r < 0)
		log_error("cannot reload: %s", error.message);
	notify_ready(daemon);
	return r;
}

static void on_signal(evutil_socket_t number, short what, void *userdata)
{
	struct daemon *daemon = userdata;

	if (number == SIGHUP)
		reload(daemon);
	else
		event_base_loopbreak(daemon->base);
}

static void on_watchdog(evutil_socket_t fd, short what, void *userdata)
{
	sd_notify(false, "WATCHDOG=1");
}

static int init_loop(struct daemon *daemon, struct pmud_error *error)
{
	static const int numbers[ARRAY_SIZE(daemon->signals)] = { SIGHUP, SIGINT, SIGTERM };
	struct event_config *config = event_config_new();
	uint64_t watchdog_us = 0;

	/* The coarse clock would put up to a tick of jitter on a Watch interval. */
	if (config) {
		event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER |
		                                      EVENT_BASE_FLAG_NO_CACHE_TIME |
		                                      EVENT_BASE_FLAG_IGNORE_ENV);
		daemon->base = event_base_new_with_config(config);
		event_config_free(config);
	}
	if (!daemon->base)
		return error_set(error, error_errno(), "cannot make the event loop: %m");

	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		daemon->signals[i] = loop_add(daemon->base, numbers[i], EV_SIGNAL | EV_PERSIST, 0,
		                              on_signal, daemon);
		if (!daemon->signals[i])
			return error_oom(error);
	}

	if (sd_watchdog_enabled(false, &watchdog_us) > 0) {
		daemon->watchdog = loop_add(daemon->base, -1, EV_PERSIST,
		                            watchdog_us * NS_PER_US / 3, on_watchdog, daemon);
		if (!daemon->watchdog)
			return error_oom(error);
	}
	return 0;
}

static int init_sampling(struct daemon *daemon)
{
	const struct sampling_host host = {
		.base = daemon->base,
		.encoder = daemon->encoder,
		.hierarchy = &daemon->counting->hierarchy,
		.names = daemon->counting->registry.names,
		.cpus = &daemon->counting->cpus,
		.budget = &daemon->counting->budget,
		.shared = daemon->counting->backends[BACKEND_ID_SHARED],
	};

	return sampling_new(&host, &daemon->sampling);
}

int daemon_run(const struct daemon_options *options, struct pmud_error *error)
{
	_cleanup_(daemon_deinit) struct daemon daemon = { .options = options,
		                                          .last_good.fd = -1,
		                                          .listener.fd = -1 };
	const struct api_callbacks callbacks = { reload, apply_configuration, replan, &daemon };
	int r = pmud_encoder_new(options->cpu, options->sysfs, &daemon.encoder, error);

	if (r >= 0)
		r = configuration_init(&daemon.configuration, options->config, options->profiles,
		                       options->tables, error);
	if (r >= 0)
		r = init_loop(&daemon, error);
	if (r >= 0)
		r = fd_store_init(&daemon.store, options->pin, error);
	if (r >= 0)
		r = listener_init(&daemon.listener, &daemon.store, options->socket, error);
	if (r < 0)
		return r;

	privileges_init();
	r = counting_new(daemon.base, daemon.encoder, &daemon.store, backends, &daemon.counting,
	                 error);
	if (r < 0)
		return r;
	if (init_sampling(&daemon) < 0 || init_host_watch(&daemon) < 0 ||
	    recorder_new(options->state, &daemon.configuration, daemon.counting, &daemon.recorder) <
	            0 ||
	    sample_recorder_new(daemon.sampling, daemon.recorder, &daemon.configuration.settings,
	                        &daemon.samples) < 0 ||
	    api_init(&daemon.api, daemon.listener.fd, &daemon.store, &daemon.configuration,
	             daemon.counting, daemon.samples, &callbacks) < 0)
		return error_oom(error);

	daemon.names = (struct name_follower){ daemon.counting, daemon.sampling, &daemon.store };
	name_follower_start(&daemon.names);
	last_good_restore(&daemon.last_good, &daemon.store, &daemon.configuration, daemon.encoder);
	name_follower_add_profiles(&daemon.names, &daemon.configuration);
	r = apply_first_files(&daemon, error);
	if (r < 0)
		return r;

	/* This comes last, so that a failed start leaves the saved state for the next daemon. */
	fd_store_drop_unclaimed(&daemon.store);
	notify_ready(&daemon);

	if (event_base_dispatch(daemon.base) < 0)
		return error_set(error, error_errno(), "the event loop failed: %m");
	sd_notify(false, "STOPPING=1");
	counting_save(daemon.counting);
	name_follower_save(&daemon.names);
	recorder_stop(daemon.recorder);
	return 0;
}
