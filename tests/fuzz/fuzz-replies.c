/* Feeds the input to libpmud's client as a daemon's replies, to Read and then to Watch. */
#include "checks.h"
#include "lib/client/address.h"
#include "lib/client/snapshot.h"
#include "scratch.h"

#define SOCKET_PATH "socket"

static int listener;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	struct sockaddr_un address;

	unlink(SOCKET_PATH);
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	CHECK(varlink_address(SOCKET_PATH, &address, NULL) == 0);
	CHECK(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0);
	CHECK(listen(listener, 1) == 0);
	return 0;
}

static void check_reading(const struct pmud_reading *reading)
{
	const struct pmud_counter *counter = NULL;
	const struct pmud_metric *metric = NULL;

	CHECK(reading->profile && (reading->cgroup || reading->device));
	for (size_t i = 0; (counter = pmud_reading_counter(reading, i)); i++)
		CHECK(counter->event && pmud_state_name(counter->state));
	for (size_t i = 0; (metric = pmud_reading_metric(reading, i)); i++)
		CHECK(metric->name);
}

static int receive_snapshot(struct pmud_client *client, bool watching)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;
	struct pmud_error error = {};
	const int r = watching ? pmud_client_next(client, &snapshot, &error)
	                       : pmud_client_read(client, NULL, NULL, 0, &snapshot, &error);

	check_explained(r, &error);
	for (size_t i = 0; r >= 0 && pmud_snapshot_reading(snapshot, i); i++)
		check_reading(pmud_snapshot_reading(snapshot, i));
	return r;
}

static void replay(const uint8_t *data, size_t size, bool watching)
{
	_cleanup_(pmud_client_freep) struct pmud_client *client = NULL;

	CHECK(pmud_client_new(SOCKET_PATH, &client, NULL) == 0);

	_cleanup_close_ int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	scratch_send(fd, data, size);
	CHECK(!watching || pmud_client_watch(client, NULL, NULL, 0, 100, NULL) == 0);

	/* Nobody reads the requests, so they must fit in the socket. */
	for (size_t i = 0; i < 4 && receive_snapshot(client, watching) >= 0; i++)
		continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	replay(data, size, false);
	replay(data, size, true);
	return 0;
}
