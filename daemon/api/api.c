#include "daemon/api/api.h"

#include "daemon/api/read-query.h"

/*
 * docs/varlink.md lists these limits. A tenant's limit on watched counters equals the most that one
 * answer can have.
 */
static const struct quota_config quota_config = {
	.error = "io.pmud.counters.LimitExceeded",
	.tenant.stream_items = { "watchedCounters", READ_QUERY_COUNTERS_MAX },
	.tenant.rates = {
		[QUOTA_CALLS] = { { "readsPerSecond", 20 }, NS_PER_S / 20, 50 * NS_PER_S / 20 },
		[QUOTA_WORKER_CALLS] = { { "reportsPerSecond", 2 }, NS_PER_S / 2, 15 * NS_PER_S },
		[QUOTA_CPU_TIME] = { { "cpuPercent", 10 }, 100 / 10, 5 * NS_PER_S },
	},
	.all_tenants.stream_items = { "watchedCounters", UINT64_C(4) * READ_QUERY_COUNTERS_MAX },
	.all_tenants.rates = {
		[QUOTA_WORKER_CALLS] = { { "reportsPerSecond", 8 }, NS_PER_S / 8, 15 * NS_PER_S },
		[QUOTA_CPU_TIME] = { { "cpuPercent", 25 }, 100 / 25, 5 * NS_PER_S },
	},
	.reader.stream_items = { "watchedCounters", UINT64_C(4) * READ_QUERY_COUNTERS_MAX },
	.reader.rates[QUOTA_CPU_TIME] = { { "cpuPercent", 50 }, 100 / 50, 5 * NS_PER_S },
};

int api_init(struct api *api, int listen_fd, struct fd_store *store,
             struct configuration *configuration, struct counting *counting,
             struct sample_recorder *samples, const struct api_callbacks *callbacks)
{
	struct sampling *sampling = samples->sampling;
	struct recorder *recorder = samples->recorder;
	struct event_base *base = sampling->host.base;
	const struct pmud_encoder *encoder = counting->planner.encoder;
	const uint64_t started_ns = clock_now_ns(CLOCK_REALTIME);

	*api = (struct api){
		.callbacks = *callbacks,
		.policy = { .configuration = configuration, .hierarchy = &counting->hierarchy, .names = counting->registry.names },
		.counters = { .base = base, .counting = counting, .run_id = started_ns },
		.reports = { .samples = samples, .names = counting->registry.names, .run_id = started_ns },
		.history = { recorder, &counting->hierarchy, samples },
		.hardware = { counting, sampling, store, .callbacks = &api->callbacks },
		.profiles = { configuration, encoder, counting, .callbacks = &api->callbacks },
		.status = { configuration, counting, sampling, recorder, &api->hardware, started_ns },
		.service = { &api->callbacks, counting },
		.interfaces = {
			{ "io.pmud.counters", counters_methods, &api->counters },
			{ "io.pmud.events", events_methods, &counting->planner },
			{ "io.pmud.exports", exports_methods, &api->reports },
			{ "io.pmud.hardware", hardware_methods, &api->hardware },
			{ "io.pmud.history", history_methods, &api->history },
			{ "io.pmud.profiles", profiles_methods, &api->profiles },
			{ "io.pmud.reports", reports_methods, &api->reports },
			{ "io.pmud.status", status_methods, &api->status },
			{ "io.systemd.service", systemd_service_methods, &api->service },
			{ "org.varlink.service", varlink_service_methods, NULL },
			{},
		},
	};

	const struct server_options server_options = {
		.listen_fd = listen_fd,
		.connections_max = fd_budget_connections(&counting->budget),
		.quota_config = &quota_config,
		.hierarchy = &counting->hierarchy,
		.access_ops = &access_ops,
		.policy = &api->policy,
		.interfaces = api->interfaces,
	};

	TAILQ_INIT(&api->hardware.holds);
	access_policy_find_group(&api->policy);
	if (worker_calls_new(base, &api->reports.workers) < 0 ||
	    server_new(base, &server_options, &api->server) < 0 ||
	    shared_read_init(&api->counters.shared, base) < 0)
		return -ENOMEM;
	api->history.workers = api->reports.workers;
	api->counters.server = api->server;
	hardware_restore_holds(&api->hardware, api->server);
	return 0;
}

void api_deinit(struct api *api)
{
	api->hardware.callbacks = NULL;
	api->profiles.callbacks = NULL;
	shared_read_deinit(&api->counters.shared);
	server_free(api->server);
	worker_calls_free(api->reports.workers);
}

void api_configuration_changed(struct api *api)
{
	server_check_stream_access(api->server);
	shared_read_clear(&api->counters.shared);
}
