/*
 * pmud's varlink service as a whole. It owns the server, the workers and the context of each
 * interface, and sets the limits on callers. Handlers reach the daemon object only by callback.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/count/counting.h"
#include "daemon/sample/sampling.h"

struct api_callbacks {
	/* Reads the files again, and applies them. */
	int (*reload)(void *userdata);
	/* Applies the configuration as it is in memory. */
	int (*apply)(void *userdata, struct pmud_error *error);
	/* The same, after parsing each profile's text again, so that its events are grouped anew.
	 */
	int (*replan)(void *userdata, struct pmud_error *error);
	void *userdata;
};

/* All that these point to must outlive the service. */
struct api_options {
	struct event_base *base;
	int listen_fd;
	struct fd_store *store;
	struct configuration *configuration;
	struct counting *counting;
	struct sampling *sampling;
	struct api_callbacks callbacks;
	/* CLOCK_REALTIME. */
	uint64_t started_ns;
};

struct api;

/* Call it before any counter is opened, since the last daemon may have left a hold. */
int api_new(const struct api_options *options, struct api **ret);
void api_free(struct api *api);

/* Looks up the group pmud again. */
void api_reload_group(struct api *api);

/* Ends the streams of callers that have lost access, and forgets readings of the old profiles. */
void api_configuration_changed(struct api *api);
