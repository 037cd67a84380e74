/*
 * Maps the 16 bytes of registers that a profile's [Hermon] section names, and no other page. An
 * access after the card has been removed does not crash the daemon.
 */
#pragma once

#include "daemon/count/hermon/monitor.h"
#include "lib/config/profile.h"

#include <sys/types.h>

struct hermon_mmio {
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

/* Opens, locks and maps the block. It accesses no register. */
int hermon_mmio_init(struct hermon_mmio *mmio, const struct profile *profile,
                     struct pmud_error *error);
void hermon_mmio_deinit(struct hermon_mmio *mmio);

/* False once the file has gone or shrunk. */
bool hermon_mmio_is_present(const struct hermon_mmio *mmio, const struct profile *profile);
