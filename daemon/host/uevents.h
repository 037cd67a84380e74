/*
 * A netlink listener for the kernel's uevents about one part of sysfs. It only reports that
 * something has happened there, so its user must read the new state itself.
 */
#pragma once

#include <event2/event.h>

struct uevents {
	const char *prefix;
	void (*changed)(void *userdata);
	void *userdata;
	/* NULL unless it listens. Only this libevent event stores the socket's descriptor. */
	struct event *event;
};

/*
 * prefix is what the paths of the devices start with, such as "/module/kvm". changed() is called
 * once for a batch of uevents, and also when some were lost.
 */
int uevents_listen(struct uevents *uevents, struct event_base *base, const char *prefix,
                   void (*changed)(void *userdata), void *userdata);
void uevents_deinit(struct uevents *uevents);
