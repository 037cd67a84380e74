/* The sockets that the exporter listens on: those that systemd passed, or those of an address. */
#pragma once

#include "cli/serve/socket-owner.h"

#include <event2/http.h>
#include <pmud/error.h>

#define LISTENERS_DEFAULT "127.0.0.1:7683"

/*
 * Adds the sockets to the server, and prints each one's address on stderr. address is HOST:PORT,
 * [IPV6]:PORT or :PORT; anything else fails with -EINVAL. If it is NULL, the sockets that systemd
 * passed are used, or LISTENERS_DEFAULT if there are none. Netlink sockets that systemd passed are
 * stored in netlink.
 */
int listeners_open(struct evhttp *http, const char *address, struct netlink_sockets *netlink,
                   struct pmud_error *error);
