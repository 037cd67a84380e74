/*
 * The daemon object. It owns the event loop, the configuration, counting, sampling and the varlink
 * service, applies the configuration to them, and keeps systemd informed.
 */
#pragma once

#include "lib/config/settings.h"

/* Each string may be NULL for its default. */
struct daemon_options {
	const char *config;
	const char *profiles;
	const char *socket;
	/* The history's directory. NULL for none. */
	const char *state;
	/* A directory on a BPF file system, for the totals. NULL for none. */
	const char *pin;
	const char *sysfs;
	const char *tables;
	const char *cpu;
	bool has_backend;
	enum backend_choice backend;
};

/* Returns when the daemon is told to stop. */
int daemon_run(const struct daemon_options *options, struct pmud_error *error);
