/* The sockets that the exporter listens on: those that systemd passed, or those of an address. */
#pragma once

#include "cli/serve/socket-owner.h"

#include <event2/http.h>
#include <pmud/error.h>

#define LISTENERS_DEFAULT "127.0.0.1:7683"

/*
 * Hands the sockets to the server, and says on stderr where each is. address is HOST:PORT,
 * [IPV6]:PORT or :PORT, or NULL for systemd's sockets and then the default. Fails with -EINVAL
 * where it is none of these. The netlink sockets that systemd passed go into netlink.
 */
int listeners_open(struct evhttp *http, const char *address, struct netlink_sockets *netlink,
                   struct pmud_error *error);
