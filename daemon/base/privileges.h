/* What the daemon gives up, and takes, before it opens anything. */
#pragma once

/*
 * Keeps CAP_SYS_ADMIN only where the kernel refuses events without it, passes no capability on to
 * a program that it runs, and raises the limit on descriptors as far as it goes.
 */
void privileges_init(void);

/* For a worker, which reads files and opens no event: gives up the capabilities over events. */
int privileges_drop_perf(void);
