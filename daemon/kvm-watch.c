#include "kvm-watch.h"

#include "log.h"
#include "loop.h"

/* For a pmud that hears no device events, as in a user namespace. */
#define POLL_PERIOD_NS (2 * NS_PER_S)

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	const struct kvm_watch *watch = userdata;

	watch->uevents.changed(watch->uevents.userdata);
}

int kvm_watch_init(struct kvm_watch *watch, struct event_base *base,
                   const struct pmud_encoder *encoder, void (*check)(void *userdata),
                   void *userdata)
{
	if (encoder->cpu.vendor == CPU_VENDOR_NOT_X86 || encoder->pmus->items[0].supposed)
		return 0;

	watch->uevents = (struct uevents){ .prefix = "/module/kvm_",
		                           .changed = check,
		                           .userdata = userdata };

	const int r = uevents_listen(&watch->uevents, base);

	if (r < 0)
		log_debug("cannot hear of modules that are loaded: %s", strerror(-r));
	watch->timer = loop_add(base, -1, EV_PERSIST, POLL_PERIOD_NS, on_timer, watch);
	return watch->timer ? 0 : -ENOMEM;
}

void kvm_watch_deinit(struct kvm_watch *watch)
{
	uevents_deinit(&watch->uevents);
	loop_remove(TAKE(watch->timer));
}
