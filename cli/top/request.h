/* A call whose replies are taken as they come, so that waiting for one never stops the screen. */
#pragma once

#include "lib/client/varlink.h"

/* Connects and sends. After a failure the link is closed. */
int request_start(struct varlink *link, const char *socket, const char *method,
                  const struct buffer *parameters, bool more, struct pmud_error *error);

/*
 * Takes in what has come. True once varlink_receive() would not wait: the input starts with a whole
 * reply, or there is a failure for it to report.
 */
bool request_is_ready(struct varlink *link);
