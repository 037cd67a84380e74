#include "daemon/host/host-watch.h"

#include "daemon/base/log.h"
#include "lib/base/loop.h"

/* Polling is for a pmud that receives no uevents, as in a user namespace. */
#define POLL_PERIOD_NS (2 * NS_PER_S)

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	const struct host_watch *watch = userdata;

	watch->check(watch->userdata);
}

int host_watch_init(struct host_watch *watch, struct event_base *base,
                    const struct pmud_encoder *encoder, struct cpus *cpus,
                    void (*check)(void *userdata), void *userdata)
{
	/* With --cpu, the core PMU is taken from the model even where the host has one. */
	const bool kvm_matters = encoder->cpu.vendor != CPU_VENDOR_NOT_X86 &&
	                         (!encoder->pmus->items[0].assumed || encoder->cpu_given);

	*watch = (struct host_watch){ .cpus = cpus, .check = check, .userdata = userdata };
	watch->timer =
		loop_add(base, -1, EV_PERSIST, kvm_matters ? POLL_PERIOD_NS : 0, on_timer, watch);
	if (!watch->timer)
		return -ENOMEM;
	cpus->after_change = watch->timer;

	const int r =
		kvm_matters ? uevents_listen(&watch->uevents, base, "/module/kvm_", check, userdata)
			    : 0;

	if (r < 0)
		log_debug("cannot hear of modules that are loaded: %s", strerror(-r));
	return 0;
}

void host_watch_deinit(struct host_watch *watch)
{
	if (watch->cpus)
		watch->cpus->after_change = NULL;
	uevents_deinit(&watch->uevents);
	loop_remove(TAKE(watch->timer));
}
