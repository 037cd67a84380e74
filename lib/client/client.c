/* The public client: io.pmud.counters over a link, with answers joined from their replies. */
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/client/snapshot.h"
#include "lib/client/varlink.h"

struct pmud_client {
	struct varlink link;
	bool watching;
};

int pmud_client_new(const char *path, struct pmud_client **ret, struct pmud_error *error)
{
	_cleanup_(pmud_client_freep) struct pmud_client *client = malloc(sizeof(*client));

	if (!client)
		return error_oom(error);
	*client = (struct pmud_client){ .link = VARLINK_EMPTY };

	const int r = varlink_connect(&client->link, path, error);

	if (r < 0)
		return r;
	*ret = TAKE(client);
	return 0;
}

void pmud_client_free(struct pmud_client *client)
{
	if (client)
		varlink_deinit(&client->link);
	free(client);
}

/* An interval of 0 is left out. */
static int send_query(struct pmud_client *client, const char *method, const char *cgroup,
                      const char *profile, uint32_t flags, uint32_t interval_ms,
                      struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	if (flags & ~(uint32_t)PMUD_READ_PER_CPU)
		return error_set(error, -EINVAL, "unknown flags");

	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "cgroup", cgroup);
	json_write_string(&parameters, "profile", profile);
	json_write_bool(&parameters, "perCpu", flags & PMUD_READ_PER_CPU);
	if (interval_ms > 0)
		json_write_count(&parameters, "intervalMs", interval_ms);
	json_end_object(&parameters);
	if (buffer_status(&parameters) < 0)
		return error_oom(error);
	return varlink_send(&client->link, method, buffer_text(&parameters), true, error);
}

static int receive_answer(struct pmud_client *client, struct pmud_snapshot **ret,
                          struct pmud_error *error)
{
	_cleanup_json_ json_t *answer = NULL;
	bool more = true;

	while (more) {
		_cleanup_json_ json_t *part = NULL;
		const int r = varlink_receive(&client->link, &part, error);

		if (r < 0)
			return r;
		more = client->watching ? json_is_true(json_object_get(part, "incomplete"))
		                        : client->link.continues;
		if (!answer)
			answer = TAKE(part);
		else if (json_array_extend(json_object_get(answer, "readings"),
		                           json_object_get(part, "readings")) < 0)
			return error_set(error, -EBADMSG, "cannot join the parts of the reply");
	}
	json_object_del(answer, "incomplete");
	return snapshot_new(answer, ret, error);
}

int pmud_client_read(struct pmud_client *client, const char *cgroup, const char *profile,
                     uint32_t flags, struct pmud_snapshot **ret, struct pmud_error *error)
{
	const int r = send_query(client, "io.pmud.counters.Read", cgroup, profile, flags, 0, error);

	if (r < 0)
		return r;
	client->watching = false;
	return receive_answer(client, ret, error);
}

int pmud_client_watch(struct pmud_client *client, const char *cgroup, const char *profile,
                      uint32_t flags, uint32_t interval_ms, struct pmud_error *error)
{
	const int r = send_query(client, "io.pmud.counters.Watch", cgroup, profile, flags,
	                         interval_ms, error);

	if (r < 0)
		return r;
	client->watching = true;
	client->link.timeout_ms = VARLINK_TIMEOUT_MS + interval_ms;
	return 0;
}

int pmud_client_next(struct pmud_client *client, struct pmud_snapshot **ret,
                     struct pmud_error *error)
{
	if (!client->watching)
		return error_set(error, -EINVAL, "the client is not watching");
	return receive_answer(client, ret, error);
}
