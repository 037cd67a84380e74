/*
 * Notices when the host may no longer be what the profiles were encoded for: KVM's module has been
 * loaded (see lib/event/kvm.h), or a CPU has come or gone, which can change a metric's constants.
 */
#pragma once

#include "daemon/host/cpus.h"
#include "daemon/host/uevents.h"
#include "lib/event/encoder.h"

struct host_watch {
	struct uevents uevents;
	/* It fires once after a change of the CPUs, and on a host with an x86 PMU periodically. */
	struct event *timer;
	struct cpus *cpus;
	void (*check)(void *userdata);
	void *userdata;
};

/* check() is called from the event loop. Deinitialize the watch before the CPUs. */
int host_watch_init(struct host_watch *watch, struct event_base *base,
                    const struct pmud_encoder *encoder, struct cpus *cpus,
                    void (*check)(void *userdata), void *userdata);
void host_watch_deinit(struct host_watch *watch);
