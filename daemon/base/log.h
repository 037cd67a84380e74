/*
 * The daemon's log. Messages go to the journal, with fields, if stderr is connected to it, and
 * otherwise to stderr. Control characters are escaped, so a message may hold untrusted names.
 */
#pragma once

#include <stdint.h>
#include <syslog.h>

/* What a message is about. Any member may be left out. */
struct log_fields {
	const char *message_id;
	const char *profile;
	const char *cgroup;
	const char *event;
	const char *file;
	uint32_t line;
	/* A negative errno. */
	int code;
};

/* For journalctl MESSAGE_ID=. pmud(8) lists them, and they never change. */
#define LOG_ID_CONFIGURATION_PROBLEM "43c73260b84244b78f5f6b355527bd2f"
#define LOG_ID_CONFIGURATION_APPLIED "d9c31a6327e2494fab487e9bf4392e1b"
#define LOG_ID_COUNTER_FAULT "63606465d18f481ca1c9a285abd100a1"
#define LOG_ID_CPU_CHANGE "91f8bfeefa40420cb5aec358a323a20f"
#define LOG_ID_STATE_DROPPED "bac77e3897ed4e7aa6f4029a0cbd6af2"

void log_open(void);
void log_set_level(int level);

void log_with(int level, const struct log_fields *fields, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define log_error(...) log_with(LOG_ERR, &(struct log_fields){}, __VA_ARGS__)
#define log_warning(...) log_with(LOG_WARNING, &(struct log_fields){}, __VA_ARGS__)
#define log_info(...) log_with(LOG_INFO, &(struct log_fields){}, __VA_ARGS__)
#define log_debug(...) log_with(LOG_DEBUG, &(struct log_fields){}, __VA_ARGS__)
