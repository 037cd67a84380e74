/* The client of the C API. It calls io.pmud.counters, and joins the replies into snapshots. */
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/client/snapshot.h"
#include "lib/client/varlink.h"

struct pmud_client {
	struct varlink connection;
	bool watching;
};

int pmud_client_new(const char *path, struct pmud_client **ret, struct pmud_error *error)
{
	_cleanup_(pmud_client_freep) struct pmud_client *client = malloc(sizeof(*client));

	if (!client)
		return error_oom(error);
	*client = (struct pmud_client){ .connection = VARLINK_EMPTY };

	const int r = varlink_connect(&client->connection, path, error);

	if (r < 0)
		return r;
	*ret = TAKE(client);
	return 0;
}

void pmud_client_free(struct pmud_client *client)
{
	if (client)
		varlink_deinit(&client->connection);
	free(client);
}

/* If interval_ms is 0, the call has no interval and the daemon's default applies. */
static int send_call(struct pmud_client *client, const char *method, const char *cgroup,
                     const char *profile, uint32_t flags, uint32_t interval_ms,
                     struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	if (flags & ~(uint32_t)PMUD_READ_PER_CPU)
		return error_set(error, -EINVAL, "unknown flags");
	if (client->connection.n_pending > 0)
		return error_set(error, -EBUSY, "the replies to an earlier call are still coming");

	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "cgroup", cgroup);
	json_write_string(&parameters, "profile", profile);
	json_write_bool(&parameters, "perCpu", flags & PMUD_READ_PER_CPU);
	if (interval_ms > 0)
		json_write_count(&parameters, "intervalMs", interval_ms);
	json_end_object(&parameters);
	if (buffer_status(&parameters) < 0)
		return error_oom(error);
	return varlink_send(&client->connection, method, buffer_text(&parameters), true, error);
}

static int receive_snapshot(struct pmud_client *client, struct pmud_snapshot **ret,
                            struct pmud_error *error)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

	do {
		if (client->connection.n_pending == 0)
			return error_set(error, -EINVAL, "no call is waiting for a reply");

		const int r = snapshot_receive(&snapshot, &client->connection, error);

		if (r < 0)
			return r;
	} while (client->watching ? snapshot->decoder.incomplete
	                          : client->connection.n_pending > 0);
	*ret = TAKE(snapshot);
	return 0;
}

int pmud_client_read(struct pmud_client *client, const char *cgroup, const char *profile,
                     uint32_t flags, struct pmud_snapshot **ret, struct pmud_error *error)
{
	const int r = send_call(client, "io.pmud.counters.Read", cgroup, profile, flags, 0, error);

	if (r < 0)
		return r;
	client->watching = false;
	return receive_snapshot(client, ret, error);
}

int pmud_client_watch(struct pmud_client *client, const char *cgroup, const char *profile,
                      uint32_t flags, uint32_t interval_ms, struct pmud_error *error)
{
	const int r = send_call(client, "io.pmud.counters.Watch", cgroup, profile, flags,
	                        interval_ms, error);

	if (r < 0)
		return r;
	client->watching = true;
	client->connection.timeout_ms = VARLINK_TIMEOUT_MS + interval_ms;
	return 0;
}

int pmud_client_next(struct pmud_client *client, struct pmud_snapshot **ret,
                     struct pmud_error *error)
{
	if (!client->watching)
		return error_set(error, -EINVAL, "the client is not watching");
	return receive_snapshot(client, ret, error);
}
