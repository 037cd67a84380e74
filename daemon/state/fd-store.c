#include "daemon/state/fd-store.h"

#include "daemon/base/log.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <systemd/sd-daemon.h>

enum {
	/* SCM_MAX_FD in the kernel. */
	FDS_PER_MESSAGE = 253,
	MESSAGE_SIZE = 320
};

static int take_passed(struct fd_store *store)
{
	const int count = sd_listen_fds_with_names(true, &store->names);

	store->available = getenv("NOTIFY_SOCKET") != NULL;
	if (count <= 0)
		return count;

	store->fds = calloc((size_t)count, sizeof(*store->fds));
	if (!store->fds)
		return -ENOMEM;
	for (int i = 0; i < count; i++)
		store->fds[store->count++] = SD_LISTEN_FDS_START + i;
	return 0;
}

int fd_store_init(struct fd_store *store, const char *pin_path, struct pmud_error *error)
{
	if (take_passed(store) < 0)
		return error_set(error, -EBADF,
		                 "cannot take the descriptors that systemd has passed");
	return pin_path ? pin_directory_new(pin_path, &store->pins, error) : 0;
}

static void close_passed(struct fd_store *store)
{
	for (size_t i = 0; i < store->count; i++)
		closep(&store->fds[i]);
	for (size_t i = 0; store->names && store->names[i]; i++)
		free(store->names[i]);
	free(store->names);
	free(store->fds);
	*store = (struct fd_store){ .available = store->available, .pins = store->pins };
}

void fd_store_deinit(struct fd_store *store)
{
	close_passed(store);
	pin_directory_free(TAKE(store->pins));
}

int fd_store_take(struct fd_store *store, const char *name)
{
	if (store->pins)
		return pin_directory_take(store->pins, name);
	for (size_t i = 0; i < store->count; i++)
		if (store->fds[i] >= 0 && text_equal(store->names[i], name))
			return take_fd(&store->fds[i]);
	return -ENOENT;
}

/* A failed message is sent once more, since nothing would repeat it later. */
static int notify(const char *message, const int *fds, uint32_t count)
{
	const int r = sd_pid_notify_with_fds(0, false, message, fds, count);

	return r < 0 ? sd_pid_notify_with_fds(0, false, message, fds, count) : r;
}

void fd_store_add(const struct fd_store *store, const char *name, const int *fds, size_t count)
{
	int batch[FDS_PER_MESSAGE];
	uint32_t n_batched = 0;
	char message[MESSAGE_SIZE];

	/* A perf event without a ring polls as hung up, and systemd would throw it away. */
	snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);

	for (size_t i = 0; store->available && i < count; i++) {
		if (fds[i] >= 0)
			batch[n_batched++] = fds[i];
		if (n_batched == 0 || (n_batched < FDS_PER_MESSAGE && i + 1 < count))
			continue;

		const int r = notify(message, batch, n_batched);

		if (r < 0)
			log_warning("cannot leave %s with systemd: %s; a restart may lose counts",
			            name, strerror(-r));
		n_batched = 0;
	}
}

void fd_store_add_bpf(const struct fd_store *store, const char *name, int fd)
{
	if (!store->pins) {
		fd_store_add(store, name, &fd, 1);
		return;
	}

	const int r = pin_directory_put(store->pins, name, fd);

	if (r < 0)
		log_warning("cannot pin %s in %s: %s; a restart may lose counts", name,
		            store->pins->path, strerror(-r));
}

static void remove_from_systemd(const struct fd_store *store, const char *name)
{
	char message[MESSAGE_SIZE];

	snprintf(message, sizeof(message), "FDSTOREREMOVE=1\nFDNAME=%s", name);

	const int r = store->available ? notify(message, NULL, 0) : 0;

	if (r < 0)
		log_warning("cannot take %s back from systemd: %s; it stays until a restart", name,
		            strerror(-r));
}

void fd_store_remove(const struct fd_store *store, const char *name)
{
	remove_from_systemd(store, name);
	if (store->pins)
		pin_directory_remove(store->pins, name);
}

void fd_store_drop_unclaimed(struct fd_store *store)
{
	const char *dropped = "";

	for (size_t i = 0; i < store->count; i++) {
		if (store->fds[i] < 0 || text_equal(store->names[i], dropped))
			continue;
		dropped = store->names[i];
		remove_from_systemd(store, dropped);
	}
	close_passed(store);
	if (store->pins)
		pin_directory_drop_unclaimed(store->pins, "");
}
