/*
 * The varlink interfaces that pmud serves. Each has a file that is named for it, with a table of
 * methods. Its handlers get a context as their userdata, and the context has only what they use.
 */
#pragma once

#include "daemon/api/shared-read.h"
#include "daemon/api/worker-calls.h"
#include "daemon/config/configuration.h"
#include "daemon/count/counting.h"
#include "daemon/history/sample-recorder.h"
#include "daemon/sample/sampling.h"
#include "daemon/varlink/server.h"

/* What only the daemon object can do. */
struct api_callbacks {
	/* Reads the files again, and applies them. */
	int (*reload)(void *userdata);
	/* Applies the configuration as it is in memory. */
	int (*apply)(void *userdata, struct pmud_error *error);
	/* The same, after parsing each profile's text again to group its events anew. */
	int (*replan)(void *userdata, struct pmud_error *error);
	void *userdata;
};

struct counters_context {
	struct event_base *base;
	struct counting *counting;
	const struct server *server;
	struct shared_read shared;
	/* Tells this run of the daemon from others. */
	uint64_t run_id;
};

extern const struct method counters_methods[];

/* The context is the struct planner. */
extern const struct method events_methods[];

struct reports_context {
	struct sample_recorder *samples;
	struct worker_calls *workers;
	struct name_table *names;
	/* As in struct counters_context. */
	uint64_t run_id;
};

extern const struct method reports_methods[];
extern const struct method exports_methods[];

/* Has a worker answer the call from the samples. The handler's userdata is context->samples. */
int reports_run_in_worker(const struct reports_context *context, const struct call *call,
                          call_handler handler);

/* The descriptors that a worker needs to read samples. See struct worker_hooks. */
size_t reports_list_descriptors(void *samples, int *fds);

struct history_context {
	struct recorder *recorder;
	const struct cgroupfs *hierarchy;
	struct sample_recorder *samples;
	struct worker_calls *workers;
};

extern const struct method history_methods[];

struct hardware_context {
	struct counting *counting;
	struct sampling *sampling;
	struct fd_store *store;
	/* NULL once the daemon is stopping, when the holds must be left as they are. */
	const struct api_callbacks *callbacks;
	TAILQ_HEAD(, hold) holds;
};

extern const struct method hardware_methods[];

/* Takes over the holds that the last daemon left in systemd's descriptor store. */
void hardware_restore_holds(struct hardware_context *context, struct server *server);

/* Writes the JSON member "holders" of io.pmud.status. */
void hardware_write_holders(const struct hardware_context *context, struct buffer *out);

struct profiles_context {
	struct configuration *configuration;
	const struct pmud_encoder *encoder;
	const struct counting *counting;
	/* NULL once the daemon is stopping, when there is no point in applying changes. */
	const struct api_callbacks *callbacks;
	size_t n_live;
	uint64_t last_number;
};

extern const struct method profiles_methods[];

struct status_context {
	const struct configuration *configuration;
	struct counting *counting;
	struct sampling *sampling;
	const struct recorder *recorder;
	const struct hardware_context *hardware;
	/* CLOCK_REALTIME. */
	uint64_t started_ns;
};

extern const struct method status_methods[];

struct service_context {
	const struct api_callbacks *callbacks;
	const struct counting *counting;
};

extern const struct method systemd_service_methods[];

/* These methods have no context. */
extern const struct method varlink_service_methods[];

/* The .varlink files, which embed.sh compiles in. The list ends with an empty one. */
extern const struct interface_description {
	const char *name;
	const char *text;
} interface_descriptions[];
