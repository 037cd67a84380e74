/*
 * The capabilities and resource limits of the daemon and of its child processes.
 */
#pragma once

/*
 * Call it before any perf event is opened. It keeps CAP_SYS_ADMIN only where the kernel refuses
 * events without it, stops programs that pmud runs from gaining any capability, and raises the
 * limit on descriptors to the hard one.
 */
void privileges_init(void);

/* For a child that only reads files: drops the capabilities that perf events and BPF need. */
int privileges_drop_perf(void);
