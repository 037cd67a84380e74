/* The mapping of the 16 bytes that a profile's [Hermon] names, and of no other page. */
#pragma once

#include "daemon/count/hermon/monitor.h"
#include "lib/config/profile.h"

#include <sys/types.h>

struct hermon_window {
	struct hermon_registers registers;
	/* It holds a lock on the block, against other profiles and other daemons. */
	int fd;
	ino_t inode;
	void *mapping;
	size_t mapping_size;
	volatile uint32_t *words;
	/* An access has raised SIGBUS, so the mapping is not touched again. */
	bool revoked;
};

#define HERMON_WINDOW_EMPTY \
	{                   \
		.fd = -1    \
	}

/* It touches no register. */
int hermon_window_init(struct hermon_window *window, const struct profile *part,
                       struct pmud_error *error);
void hermon_window_deinit(struct hermon_window *window);

/* False once the file has gone or shrunk. */
bool hermon_window_is_there(const struct hermon_window *window, const struct profile *part);
