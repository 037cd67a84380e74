#include "daemon/name-follower.h"

#include "daemon/base/log.h"
#include "daemon/count/matching.h"
#include "daemon/state/saved-file.h"

#define STORE_NAME "names"

static struct name_table *table_of(const struct name_follower *follower)
{
	return follower->counting->registry.names;
}

static void on_changed(void *userdata, bool is_surprise)
{
	struct name_follower *follower = userdata;

	matching_follow_names(follower->counting, is_surprise);
	sampling_follow_names(follower->sampling, is_surprise);
}

static void on_save(void *follower)
{
	name_follower_save(follower);
}

void name_follower_start(struct name_follower *follower)
{
	_cleanup_(saved_file_deinit) struct saved_file file = SAVED_FILE_EMPTY;
	_cleanup_free_ char *bytes = NULL;
	size_t size = 0;

	if (saved_file_take(&file, follower->store, STORE_NAME) == 0 &&
	    saved_file_read(&file, &bytes, &size) == 0)
		name_table_deserialize(table_of(follower), bytes, size);
	name_table_observe(table_of(follower),
	                   &(struct name_observer){ on_changed, on_save, follower });
}

void name_follower_add_profiles(const struct name_follower *follower,
                                const struct configuration *configuration)
{
	const struct profile_files *files = &configuration->files;

	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].profile)
			match_set_lookup(&files->items[i].profile->match,
			                 name_table_lookup(table_of(follower)));
}

void name_follower_save(const struct name_follower *follower)
{
	_cleanup_(saved_file_deinit) struct saved_file file = SAVED_FILE_EMPTY;
	_cleanup_(buffer_deinit) struct buffer names = {};

	if (fd_store_keeps_state(follower->store))
		name_table_serialize(table_of(follower), &names);
	if (names.length == 0 || names.failed)
		return;
	fd_store_remove(follower->store, STORE_NAME);

	int r = saved_file_open(&file, follower->store, STORE_NAME);

	if (r >= 0)
		r = saved_file_write(&file, 0, &(struct iovec){ names.data, names.length }, 1);
	if (r < 0)
		log_warning("cannot save the names of containers: %s", strerror(-r));
}
