#include "daemon/daemon.h"

#include "daemon/api/api.h"
#include "daemon/backends.h"
#include "daemon/base/log.h"
#include "daemon/base/privileges.h"
#include "daemon/config/last-good.h"
#include "daemon/host/host-watch.h"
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
	struct host_watch host_watch;
	/* What cpus.n_changes was when the metrics' constants were last checked. */
	uint64_t constants_checked;
	struct configuration configuration;
	struct last_good last_good;
	struct counting *counting;
	struct sampling *sampling;
	struct listener listener;
	struct api *api;
};

static void daemon_deinit(struct daemon *daemon)
{
	host_watch_deinit(&daemon->host_watch);
	api_free(daemon->api);
	sampling_free(daemon->sampling);
	listener_deinit(&daemon->listener);
	counting_free(daemon->counting);
	last_good_deinit(&daemon->last_good);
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

	api_configuration_changed(daemon->api);
	if (!profiles)
		return error_oom(error);
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].profile)
			profiles[count++] = files->items[i].profile;

	/* Samplers need few descriptors, and counters take what is left. */
	sampling_apply(daemon->sampling, settings, profiles, count);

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
	if (!encoder_follow_kvm(daemon->encoder))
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

static void on_host_change(void *userdata)
{
	struct pmud_error error;

	if ((follow_kvm(userdata) || follow_constants(userdata)) &&
	    apply_configuration(userdata, &error) < 0)
		log_error("cannot open the events anew: %s", error.message);
}

static int apply_files(struct daemon *daemon, struct pmud_error *error)
{
	follow_kvm(daemon);
	configuration_load(&daemon->configuration, daemon->encoder);
	last_good_save(&daemon->last_good, &daemon->configuration);
	if (daemon->options->has_backend)
		daemon->configuration.settings.backend = daemon->options->backend;

	return apply_configuration(daemon, error);
}

/* Problems in the files are no failure: they are logged, and shown in the status. */
static int reload(void *userdata)
{
	struct daemon *daemon = userdata;
	struct pmud_error error;

	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
	           clock_now_ns(CLOCK_MONOTONIC) / NS_PER_US);

	api_reload_group(daemon->api);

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
		.cpus = &daemon->counting->cpus,
		.budget = &daemon->counting->budget,
	};

	return sampling_new(&host, &daemon->sampling);
}

static int init_api(struct daemon *daemon, uint64_t started_ns)
{
	const struct api_options options = {
		.base = daemon->base,
		.listen_fd = daemon->listener.fd,
		.store = &daemon->store,
		.configuration = &daemon->configuration,
		.counting = daemon->counting,
		.sampling = daemon->sampling,
		.callbacks = { reload, apply_configuration, replan, daemon },
		.started_ns = started_ns,
	};

	return api_new(&options, &daemon->api);
}

int daemon_run(const struct daemon_options *options, struct pmud_error *error)
{
	_cleanup_(daemon_deinit) struct daemon daemon = { .options = options,
		                                          .last_good.fd = -1,
		                                          .listener.fd = -1 };
	const uint64_t started_ns = clock_now_ns(CLOCK_REALTIME);
	int r = pmud_encoder_new(options->cpu, options->sysfs, &daemon.encoder, error);

	if (r >= 0)
		r = configuration_init(&daemon.configuration, options->config, options->profiles,
		                       options->tables, error);
	if (r >= 0)
		r = init_loop(&daemon, error);
	if (r >= 0 && fd_store_init(&daemon.store) < 0)
		r = error_set(error, -EBADF, "cannot take the descriptors that systemd has passed");
	if (r >= 0)
		r = listener_init(&daemon.listener, &daemon.store, options->socket, error);
	if (r < 0)
		return r;

	privileges_init();
	r = counting_new(daemon.base, daemon.encoder, &daemon.store, backends, &daemon.counting,
	                 error);
	if (r < 0)
		return r;
	if (init_sampling(&daemon) < 0 ||
	    host_watch_init(&daemon.host_watch, daemon.base, daemon.encoder, &daemon.counting->cpus,
	                    on_host_change, &daemon) < 0 ||
	    init_api(&daemon, started_ns) < 0)
		return error_oom(error);

	last_good_init(&daemon.last_good, &daemon.store, &daemon.configuration, daemon.encoder);
	r = apply_files(&daemon, error);
	if (r < 0)
		return r;

	/* Only now, so that a start that fails leaves the saved state to the next one. */
	fd_store_drop_unclaimed(&daemon.store);
	notify_ready(&daemon);

	if (event_base_dispatch(daemon.base) < 0)
		return error_set(error, error_errno(), "the event loop failed: %m");
	sd_notify(false, "STOPPING=1");
	counting_save(daemon.counting);
	return 0;
}
