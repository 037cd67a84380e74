/* The kernel's device events, for one part of sysfs. */
#pragma once

#include <event2/event.h>

struct uevents {
	/* What the paths start with, such as "/module/kvm". */
	const char *prefix;
	/* Called once for a batch of events, and when some were lost. */
	void (*changed)(void *userdata);
	void *userdata;
	/* NULL unless it listens. It owns its socket. */
	struct event *event;
};

/* The first three members must be set. */
int uevents_listen(struct uevents *uevents, struct event_base *base);
void uevents_deinit(struct uevents *uevents);
