/* The process: it owns everything with a lifetime, and keeps systemd informed. */
#pragma once

#include "daemon/api/holds.h"
#include "daemon/api/live-profiles.h"
#include "daemon/api/recent-answer.h"
#include "daemon/base/workers.h"
#include "daemon/config/configuration.h"
#include "daemon/config/last-good.h"
#include "daemon/count/counting.h"
#include "daemon/host/host-watch.h"
#include "daemon/varlink/listener.h"
#include "daemon/varlink/server.h"

/* Each string may be NULL for its default. */
struct daemon_options {
	const char *config;
	const char *profiles;
	const char *socket;
	const char *sysfs;
	const char *tables;
	const char *cpu;
	bool has_backend;
	enum backend_choice backend;
};

struct daemon {
	const struct daemon_options *options;
	struct fd_store store;
	struct event_base *base;
	struct event *signals[3];
	struct event *watchdog;
	struct pmud_encoder *encoder;
	struct host_watch host_watch;
	/* The number of changes of the CPUs after which the metrics' constants were last checked.
	 */
	uint64_t constants_checked;
	struct configuration configuration;
	struct last_good last_good;
	struct counting *counting;
	struct sampling *sampling;
	struct workers *workers;
	struct access_policy policy;
	struct listener listener;
	struct server *server;
	struct holds holds;
	struct live_profiles live_profiles;
	struct recent_answer recent;
	/* CLOCK_REALTIME. */
	uint64_t started_ns;
};

/* Returns when the daemon is told to stop. */
int daemon_run(const struct daemon_options *options, struct pmud_error *error);

/* Whatever is wrong with the files is logged, and shown in the status. */
int daemon_reload(struct daemon *daemon);

/* Brings counting and sampling into line with the configuration as it stands. */
int daemon_apply(struct daemon *daemon, struct pmud_error *error);
