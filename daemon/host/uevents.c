#include "daemon/host/uevents.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

#include <linux/netlink.h>
#include <sys/socket.h>

enum {
	KERNEL_UEVENT_GROUP = 1,
	UEVENTS_PER_TURN = 64
};

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	const struct uevents *uevents = userdata;
	bool relevant = false;

	for (size_t i = 0; i < UEVENTS_PER_TURN; i++) {
		/* A uevent starts with ACTION@DEVPATH, and the rest may be cut off. */
		char header[128] = {};

		if (recv(fd, header, sizeof(header) - 1, 0) < 0) {
			relevant = relevant || errno == ENOBUFS;
			break;
		}

		const char *at = strchr(header, '@');

		relevant = relevant || (at && text_after(at + 1, uevents->prefix));
	}
	if (relevant)
		uevents->changed(uevents->userdata);
}

int uevents_listen(struct uevents *uevents, struct event_base *base, const char *prefix,
                   void (*changed)(void *userdata), void *userdata)
{
	const struct sockaddr_nl address = { .nl_family = AF_NETLINK,
		                             .nl_groups = KERNEL_UEVENT_GROUP };
	_cleanup_close_ int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
	                                NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return error_errno();
	*uevents = (struct uevents){ prefix, changed, userdata, NULL };
	uevents->event = loop_add(base, fd, EV_READ | EV_PERSIST, 0, on_readable, uevents);
	if (!uevents->event)
		return -ENOMEM;
	take_fd(&fd);
	return 0;
}

void uevents_deinit(struct uevents *uevents)
{
	_cleanup_close_ int fd = uevents->event ? event_get_fd(uevents->event) : -1;

	loop_remove(TAKE(uevents->event));
}
