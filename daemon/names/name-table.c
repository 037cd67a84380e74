#include "daemon/names/name-table.h"

#include "daemon/base/log.h"
#include "daemon/names/name-channel.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/id-map.h"
#include "lib/base/list.h"
#include "lib/base/loop.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

/* For so long after a cgroup was first met, the names that it lacks are pending. */
#define PENDING_NS (30 * NS_PER_S)
#define UPKEEP_NS (5 * NS_PER_S)
#define SETTLE_NS (500 * NS_PER_MS)
/* A reader that has not answered for so long is taken to hang. */
#define HANG_NS (5 * NS_PER_S)

enum {
	ENTRIES_MAX = 65536,
	/* The most that are kept of those that are no longer followed, unless they are held. */
	RESTING_MAX = 4096,
	/* At each upkeep, besides two for each that is new. */
	CHECKS_MIN = 64
};

struct name_entry {
	/* Must be first: name_table_hold() casts a pointer to it to a struct name_entry. */
	struct container_names names;
	TAILQ_ENTRY(name_entry) link;
	/* The hash of the path, and the token of its requests. */
	uint64_t key;
	/* CLOCK_MONOTONIC. */
	uint64_t met_ns;
	uint32_t n_holds;
	uint32_t n_unanswered;
	bool is_followed;
	bool is_container;
	/* Of the container's cgroup, or else of the pod's. */
	char path[];
};

TAILQ_HEAD(name_entry_list, name_entry);

struct name_table {
	const struct cgroupfs *hierarchy;
	struct name_observer observer;
	struct container_lookup lookup;
	struct name_channel channel;
	struct event *timer;
	struct id_map by_key;
	/* Those that the reader looks for, in the order in which their cgroups are next checked. */
	struct name_entry_list followed;
	/* The others, oldest first. */
	struct name_entry_list resting;
	size_t n_resting;
	size_t n_new;
	/* The requests that lack their first answer, and since when none has got it. */
	size_t n_unanswered;
	uint64_t waiting_ns;
	uint64_t generation;
	uint64_t saved_generation;
	/* What the observer has yet to be told. */
	bool has_changes;
	bool has_surprise;
};

DEFINE_CLEANUP(struct name_table *, name_table_free)

static void request(struct name_table *table, struct name_entry *entry, enum name_request_type type,
                    const char *id)
{
	if (table->n_unanswered++ == 0)
		table->waiting_ns = clock_now_ns(CLOCK_MONOTONIC);
	entry->n_unanswered++;
	name_channel_request(&table->channel, entry->key, type, id);
}

static void request_names(struct name_table *table, struct name_entry *entry)
{
	struct container_path parsed;

	container_path_parse(&parsed, entry->path);
	table->n_unanswered -= entry->n_unanswered;
	entry->n_unanswered = 0;
	if (parsed.pod_length > 0)
		request(table, entry, NAME_REQUEST_POD, parsed.pod_uid);
	if (parsed.container_length > 0)
		request(table, entry,
		        parsed.pod_length > 0 ? NAME_REQUEST_CONTAINER_IN_POD
		                              : NAME_REQUEST_CONTAINER,
		        parsed.container_id);
}

static void follow(struct name_table *table, struct name_entry *entry)
{
	TAILQ_REMOVE(&table->resting, entry, link);
	TAILQ_INSERT_TAIL(&table->followed, entry, link);
	table->n_resting--;
	table->n_new++;
	entry->is_followed = true;
	request_names(table, entry);
	if (!evtimer_pending(table->timer, NULL))
		loop_schedule(table->timer, UPKEEP_NS);
}

static void stop_following(struct name_table *table, struct name_entry *entry)
{
	TAILQ_REMOVE(&table->followed, entry, link);
	TAILQ_INSERT_TAIL(&table->resting, entry, link);
	table->n_resting++;
	table->n_unanswered -= entry->n_unanswered;
	entry->n_unanswered = 0;
	entry->is_followed = false;
}

/* The new entry is resting. NULL if there is no room. */
static struct name_entry *add_entry(struct name_table *table, const char *path,
                                    const struct container_path *parsed)
{
	const size_t length = parsed->container_length ?: parsed->pod_length;
	const uint64_t key = hash_add_text(0, path, length);

	if (id_map_count(&table->by_key) >= ENTRIES_MAX || id_map_get(&table->by_key, key))
		return NULL;

	_cleanup_free_ struct name_entry *entry = calloc(1, sizeof(*entry) + length + 1);

	if (!entry || id_map_put(&table->by_key, key, entry) < 0)
		return NULL;
	entry->key = key;
	entry->is_container = parsed->container_length > 0;
	memcpy(entry->path, path, length);
	TAILQ_INSERT_TAIL(&table->resting, entry, link);
	table->n_resting++;
	return TAKE(entry);
}

static void entry_free(struct name_entry *entry)
{
	container_names_deinit(&entry->names);
	free(entry);
}

static struct name_entry *find_entry(const struct name_table *table, const char *path,
                                     const struct container_path *parsed)
{
	const size_t length = parsed->container_length ?: parsed->pod_length;
	struct name_entry *entry = id_map_get(&table->by_key, hash_add_text(0, path, length));

	if (!entry || strncmp(entry->path, path, length) != 0 || entry->path[length] != '\0')
		return NULL;
	return entry;
}

/* Whether only root can make the cgroup that has the first length bytes of the path. */
static bool is_made_by_root(const struct cgroupfs *hierarchy, const char *path, size_t length)
{
	const char *slash = memrchr(path, '/', length);
	char parent[PATH_MAX];
	struct stat status;

	snprintf(parent, sizeof(parent), "%.*s", (int)MAX(slash - path, 1), path);
	return text_after(parent, hierarchy->root) &&
	       fstatat(hierarchy->fd, cgroupfs_relative_path(hierarchy, parent), &status, 0) == 0 &&
	       status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_trusted(const struct cgroupfs *hierarchy, const char *path,
                       const struct container_path *parsed)
{
	return (parsed->pod_length == 0 || is_made_by_root(hierarchy, path, parsed->pod_length)) &&
	       (parsed->container_length == 0 ||
	        is_made_by_root(hierarchy, path, parsed->container_length));
}

const struct container_names *name_table_find(const struct name_table *table, const char *path)
{
	struct container_path parsed;
	const struct name_entry *entry =
		container_path_parse(&parsed, path) ? find_entry(table, path, &parsed) : NULL;

	return entry ? &entry->names : NULL;
}

const struct container_names *name_table_get(struct name_table *table, const char *path)
{
	struct container_path parsed;

	if (!container_path_parse(&parsed, path))
		return NULL;

	struct name_entry *entry = find_entry(table, path, &parsed);

	if (!entry) {
		entry = is_trusted(table->hierarchy, path, &parsed)
		                ? add_entry(table, path, &parsed)
		                : NULL;
		if (!entry)
			return NULL;
		entry->met_ns = clock_now_ns(CLOCK_MONOTONIC);
		entry->names.is_pending = true;
	}
	if (!entry->is_followed)
		follow(table, entry);
	return &entry->names;
}

const struct container_names *name_table_hold(const struct container_names *names)
{
	if (names)
		((struct name_entry *)names)->n_holds++;
	return names;
}

void name_table_release(const struct container_names *names)
{
	if (names)
		((struct name_entry *)names)->n_holds--;
}

static bool is_complete(const struct name_entry *entry)
{
	return entry->names.of[entry->is_container ? NAME_CONTAINER : NAME_POD] != NULL;
}

static void take_names(struct name_table *table, struct name_entry *entry,
                       const struct name_answer *answer)
{
	/* A pod's own directory has the last word on what the pod is called. */
	const bool keeps_pod =
		answer->type == NAME_REQUEST_CONTAINER_IN_POD && entry->names.of[NAME_POD];
	struct container_names found = {};

	for (size_t which = keeps_pod ? NAME_CONTAINER : 0; which < N_CONTAINER_NAMES; which++)
		found.of[which] = answer->names[which];

	const int r = container_names_update(&entry->names, &found);

	/* All is asked again of the next reader. */
	table->channel.has_failed |= r < 0;
	if (r == 0)
		return;
	table->generation++;
	table->has_changes = true;
	table->has_surprise |= !entry->names.is_pending;
}

static void on_answer(void *userdata, const struct name_answer *answer)
{
	struct name_table *table = userdata;
	struct name_entry *entry = id_map_get(&table->by_key, answer->token);

	if (answer->problem[0] != '\0') {
		log_warning("cannot take containers' names from %s", answer->problem);
		return;
	}
	if (!entry)
		return;
	take_names(table, entry, answer);
	if (entry->n_unanswered > 0) {
		entry->n_unanswered--;
		table->n_unanswered--;
		table->waiting_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
	if (entry->names.is_pending && entry->n_unanswered == 0 && is_complete(entry)) {
		entry->names.is_pending = false;
		table->has_changes = true;
	}
}

static void tell_observer(void *userdata)
{
	struct name_table *table = userdata;
	const bool is_surprise = table->has_surprise;

	if (!table->has_changes || !table->observer.changed)
		return;
	table->has_changes = table->has_surprise = false;
	table->observer.changed(table->observer.userdata, is_surprise);
}

static void end_pending(struct name_table *table, uint64_t met_by_ns)
{
	struct name_entry *entry = NULL;

	TAILQ_FOREACH(entry, &table->followed, link) {
		if (!entry->names.is_pending || entry->met_ns > met_by_ns)
			continue;
		entry->names.is_pending = false;
		table->has_changes = true;
	}
}

/* A pending name is looked for even so, since a brief container's may come after its end. */
static void check_cgroups(struct name_table *table)
{
	const size_t n_followed = id_map_count(&table->by_key) - table->n_resting;

	for (size_t left = MIN(CHECKS_MIN + 2 * table->n_new, n_followed); left > 0; left--) {
		struct name_entry *entry = TAILQ_FIRST(&table->followed);
		uint64_t id = 0;

		if (!entry->names.is_pending &&
		    cgroupfs_get_id(table->hierarchy, entry->path, &id) == -ENOENT) {
			name_channel_request(&table->channel, entry->key, NAME_REQUEST_FORGET, "");
			stop_following(table, entry);
		} else {
			TAILQ_REMOVE(&table->followed, entry, link);
			TAILQ_INSERT_TAIL(&table->followed, entry, link);
		}
	}
	table->n_new /= 2;
}

static void drop_oldest(struct name_table *table)
{
	TAILQ_FOREACH_SAFE(entry, &table->resting, link) {
		if (table->n_resting <= RESTING_MAX)
			break;
		if (entry->n_holds > 0)
			continue;
		TAILQ_REMOVE(&table->resting, entry, link);
		id_map_remove(&table->by_key, entry->key);
		table->n_resting--;
		entry_free(entry);
	}
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct name_table *table = userdata;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct name_entry *entry = NULL;

	end_pending(table, now_ns - MIN(now_ns, PENDING_NS));
	check_cgroups(table);
	drop_oldest(table);
	if (table->channel.has_failed) {
		name_channel_stop(&table->channel);
		TAILQ_FOREACH(entry, &table->followed, link)
			request_names(table, entry);
	}
	if (!TAILQ_EMPTY(&table->followed) || !name_channel_stop(&table->channel))
		loop_schedule(table->timer, UPKEEP_NS);

	tell_observer(table);
	if (table->saved_generation != table->generation && table->observer.save)
		table->observer.save(table->observer.userdata);
	table->saved_generation = table->generation;
}

uint64_t name_table_settle_left_ns(const struct name_table *table, uint64_t began_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (table->n_unanswered == 0 || table->channel.has_failed ||
	    now_ns - table->waiting_ns > HANG_NS)
		return 0;
	return SETTLE_NS - MIN(now_ns - began_ns, SETTLE_NS);
}

void name_table_settle(struct name_table *table)
{
	const uint64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);
	uint64_t left_ns = name_table_settle_left_ns(table, began_ns);

	while (left_ns > 0 && name_channel_wait(&table->channel, left_ns))
		left_ns = name_table_settle_left_ns(table, began_ns);
}

void name_table_rest(struct name_table *table)
{
	end_pending(table, UINT64_MAX);
	while (!TAILQ_EMPTY(&table->followed))
		stop_following(table, TAILQ_FIRST(&table->followed));
	name_channel_stop(&table->channel);
}

const char *name_table_problem(const struct name_table *table)
{
	if (table->channel.has_failed)
		return "the process that reads them has failed, and will be started again";
	if (table->n_unanswered > 0 && clock_now_ns(CLOCK_MONOTONIC) - table->waiting_ns > HANG_NS)
		return "a file system under /var/log or /var/lib does not answer";
	if (id_map_count(&table->by_key) >= ENTRIES_MAX)
		return "there are too many pods and containers";
	return NULL;
}

static void serialize_list(const struct name_entry_list *list, struct buffer *out)
{
	const struct name_entry *entry = NULL;

	TAILQ_FOREACH(entry, list, link) {
		if (!container_names_any(&entry->names))
			continue;
		buffer_append(out, entry->path, strlen(entry->path) + 1);
		container_names_encode(out, &entry->names);
		buffer_putc(out, '\0');
	}
}

void name_table_serialize(const struct name_table *table, struct buffer *out)
{
	serialize_list(&table->resting, out);
	serialize_list(&table->followed, out);
}

void name_table_deserialize(struct name_table *table, const char *bytes, size_t size)
{
	const char *end = bytes + size;

	while (bytes < end && end[-1] == '\0') {
		const char *path = bytes;
		const char *names = path + strlen(path) + 1;
		struct container_path parsed;

		if (names == end || !container_path_parse(&parsed, path))
			return;
		bytes = names + strlen(names) + 1;

		struct name_entry *entry = add_entry(table, path, &parsed);

		if (entry)
			container_names_decode(&entry->names, names);
	}
}

static const struct container_names *look_up(void *table, const char *path)
{
	return name_table_get(table, path);
}

const struct container_lookup *name_table_lookup(const struct name_table *table)
{
	return &table->lookup;
}

uint64_t name_table_generation(const struct name_table *table)
{
	return table->generation;
}

void name_table_observe(struct name_table *table, const struct name_observer *observer)
{
	table->observer = *observer;
}

int name_table_new(struct event_base *base, const struct cgroupfs *hierarchy,
                   struct name_table **ret)
{
	_cleanup_(name_table_freep) struct name_table *table = malloc(sizeof(*table));

	if (!table)
		return -ENOMEM;
	*table = (struct name_table){
		.hierarchy = hierarchy,
		.lookup = { look_up, table },
		.channel = { .on_answer = on_answer, .on_idle = tell_observer, .userdata = table },
		.timer = evtimer_new(base, on_timer, table),
	};
	TAILQ_INIT(&table->followed);
	TAILQ_INIT(&table->resting);
	if (name_channel_init(&table->channel, base) < 0 || !table->timer)
		return -ENOMEM;
	*ret = TAKE(table);
	return 0;
}

void name_table_free(struct name_table *table)
{
	if (!table)
		return;
	name_channel_deinit(&table->channel);
	loop_remove(table->timer);
	for (size_t i = 0; i < id_map_count(&table->by_key); i++)
		entry_free(id_map_at(&table->by_key, i));
	id_map_deinit(&table->by_key);
	free(table);
}
