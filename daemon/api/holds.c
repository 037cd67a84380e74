#include "daemon/api/holds.h"

#include "daemon/base/log.h"
#include "daemon/daemon.h"

#include <inttypes.h>

#define NAME_PREFIX "hold-"

/* hold-SINCE-PURPOSE, with the purpose in hexadecimal. So a hold needs no other saved state. */
struct hold_name {
	char text[sizeof(NAME_PREFIX) + 21 + (size_t)2 * HOLD_PURPOSE_MAX];
};

static struct hold_name name_of(const struct hold *hold)
{
	struct hold_name name;
	size_t length = (size_t)snprintf(name.text, sizeof(name.text), NAME_PREFIX "%" PRIu64 "-",
	                                 hold->since_ns);

	for (const char *p = hold->purpose; *p != '\0'; p++, length += 2)
		snprintf(name.text + length, sizeof(name.text) - length, "%02x", (uint8_t)*p);
	return name;
}

static void enforce(const struct holds *holds)
{
	counting_set_paused(holds->daemon->counting, !TAILQ_EMPTY(&holds->list));
	sampling_set_paused(holds->daemon->sampling, !TAILQ_EMPTY(&holds->list));
}

/* What was loaded during the hold now gets the trials, and the self-test, that it went without. */
static void plan_again(struct daemon *daemon)
{
	struct pmud_error error;

	configuration_reparse(&daemon->configuration, daemon->encoder);
	if (daemon_apply(daemon, &error) < 0)
		log_error("cannot plan the profiles after a hold: %s", error.message);
}

static void hold_end(void *stream)
{
	_cleanup_free_ struct hold *hold = stream;
	struct holds *holds = hold->holds;

	if (!holds)
		return;
	log_info("PID %d no longer holds the hardware counters", hold->pid);
	TAILQ_REMOVE(&holds->list, hold, link);
	enforce(holds);
	fd_store_remove(&holds->daemon->store, name_of(hold).text);
	if (TAILQ_EMPTY(&holds->list) && holds->daemon->counting->plan.provisional)
		plan_again(holds->daemon);
}

static struct hold *hold_begin(struct holds *holds, struct connection *connection,
                               uint64_t since_ns)
{
	struct hold *hold = malloc(sizeof(*hold));

	if (!hold)
		return NULL;
	*hold = (struct hold){ .holds = holds,
		               .pid = connection->access.peer.pid,
		               .since_ns = since_ns };
	TAILQ_INSERT_TAIL(&holds->list, hold, link);
	connection_begin_stream(connection, hold, hold_end);
	return hold;
}

int holds_add(struct holds *holds, struct connection *connection, const char *purpose)
{
	struct hold *hold = hold_begin(holds, connection, clock_now_ns(CLOCK_REALTIME));
	size_t length = strnlen(purpose, HOLD_PURPOSE_MAX);

	if (!hold)
		return -ENOMEM;
	while (length > 0 && (purpose[length] & 0xc0) == 0x80)
		length--;
	memcpy(hold->purpose, purpose, length);

	log_info("PID %d holds the hardware counters: %s", hold->pid, hold->purpose);
	fd_store_add(&holds->daemon->store, name_of(hold).text, &connection->fd, 1);
	enforce(holds);
	return 0;
}

static void adopt(struct holds *holds, struct server *server, int fd, const char *description)
{
	char *hex = NULL;
	const uint64_t since_ns = strtoull(description, &hex, 10);
	struct connection *connection = server_adopt(server, fd);
	struct hold *hold = connection ? hold_begin(holds, connection, since_ns) : NULL;

	hex += *hex == '-';
	for (size_t i = 0; hold && i < HOLD_PURPOSE_MAX && hex[0] != '\0' && hex[1] != '\0';
	     i++, hex += 2)
		hold->purpose[i] = (char)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
}

void holds_init(struct holds *holds, struct daemon *daemon)
{
	struct fd_store *store = &daemon->store;

	*holds = (struct holds){ .daemon = daemon };
	TAILQ_INIT(&holds->list);

	for (size_t i = 0; i < store->count; i++)
		if (store->fds[i] >= 0 && text_after(store->names[i], NAME_PREFIX))
			adopt(holds, daemon->server, take_fd(&store->fds[i]),
			      text_after(store->names[i], NAME_PREFIX));
	enforce(holds);
}

void holds_deinit(struct holds *holds)
{
	struct hold *hold = NULL;

	TAILQ_FOREACH(hold, &holds->list, link)
		hold->holds = NULL;
}
