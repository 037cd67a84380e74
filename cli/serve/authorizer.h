/*
 * Decides who may read from the exporter. The exporter may read everything from the daemon, so it
 * serves only users who could do the same, and callers whom the administrator has allowed:
 *
 * - on this host, root and the members of the group pmud;
 * - anyone who sends the bearer token, if one is set;
 * - callers from other hosts, unless a token is set.
 *
 * A caller who cannot be identified as one of these is refused.
 */
#pragma once

#include "cli/serve/http.h"
#include "cli/serve/socket-owner.h"

#include <pmud/error.h>

struct authorizer {
	struct netlink_sockets netlink;
	/* The bearer token, or NULL if none is set. */
	char *token;
};

int authorizer_load_token(struct authorizer *authorizer, const char *path,
                          struct pmud_error *error);
void authorizer_deinit(struct authorizer *authorizer);

/* If the caller may not read, this answers the request with the reason, and returns false. */
bool authorizer_allows(const struct authorizer *authorizer, struct http_client *client);
