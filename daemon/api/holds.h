/*
 * The clients to which the processor's counters are lent. A hold is a connection: it lasts until
 * the client closes that, and through a restart, because systemd keeps our end of it.
 */
#pragma once

#include "daemon/varlink/server.h"

struct daemon;

/* So that it fits in the name under which systemd keeps the connection. */
enum {
	HOLD_PURPOSE_MAX = 100
};

struct hold {
	TAILQ_ENTRY(hold) link;
	/* NULL once the daemon is stopping, when the hold must be left as it is. */
	struct holds *holds;
	pid_t pid;
	/* CLOCK_REALTIME. */
	uint64_t since_ns;
	char purpose[HOLD_PURPOSE_MAX + 1];
};

struct holds {
	TAILQ_HEAD(, hold) list;
	struct daemon *daemon;
};

/* Takes up the holds that the last daemon left. */
void holds_init(struct holds *holds, struct daemon *daemon);
void holds_deinit(struct holds *holds);

/* When it returns, the counters are free. The connection owns the hold. */
int holds_add(struct holds *holds, struct connection *connection, const char *purpose);
