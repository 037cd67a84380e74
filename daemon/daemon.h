/* The process: it owns everything with a lifetime, and keeps systemd informed. */
#pragma once

#include "configuration.h"
#include "count/counting.h"
#include "service/listener.h"
#include "service/server.h"

/* Each may be NULL for its default. */
struct daemon_options {
	const char *config;
	const char *profiles;
	const char *socket;
	const char *sysfs;
};

struct daemon {
	struct event_base *base;
	struct event *signals[3];
	struct event *watchdog;
	struct pmud_encoder *encoder;
	struct configuration configuration;
	struct counting *counting;
	struct access_group group;
	struct listener listener;
	struct server *server;
	/* CLOCK_REALTIME. */
	uint64_t started_ns;
};

/* Returns when the daemon is told to stop. */
int daemon_run(const struct daemon_options *options, struct pmud_error *error);

/* Whatever is wrong with the files is logged, and shown in the status. */
void daemon_reload(struct daemon *daemon);
