/*
 * pmud's varlink service as a whole. It owns the server, the workers and the context of each
 * interface, and sets the limits on callers. Handlers reach the daemon object only by callback.
 */
#pragma once

#include "daemon/api/access.h"
#include "daemon/api/interfaces.h"

/* Its members point to each other, so it must not move. */
struct api {
	struct api_callbacks callbacks;
	struct access_policy policy;
	struct server *server;
	struct counters_context counters;
	struct reports_context reports;
	struct history_context history;
	struct hardware_context hardware;
	struct profiles_context profiles;
	struct status_context status;
	struct service_context service;
	struct interface interfaces[11];
};

/*
 * Call it before any counter is opened, since a client may still hold the hardware counters from
 * before a restart. It copies the callbacks, and the other arguments must outlive the service.
 */
int api_init(struct api *api, int listen_fd, struct fd_store *store,
             struct configuration *configuration, struct counting *counting,
             struct sample_recorder *samples, const struct api_callbacks *callbacks);
void api_deinit(struct api *api);

/* Ends the streams of callers that have lost access, and forgets readings of the old profiles. */
void api_configuration_changed(struct api *api);
