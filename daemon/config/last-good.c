#include "daemon/config/last-good.h"

#include "daemon/base/log.h"
#include "daemon/state/serialize.h"
#include "lib/base/array.h"

#define STORE_NAME "profiles"
#define FORMAT_VERSION 2

static struct profile *parse_saved_profile(const struct profile_file *file,
                                           const struct pmud_encoder *encoder)
{
	_cleanup_(diagnostics_deinit) struct diagnostics ignored = {};
	_cleanup_free_ char *path = text_format("%s" PROFILE_SUFFIX, file->name);

	if (!path || file->text.failed)
		return NULL;

	_cleanup_(profile_unrefp) struct profile *profile =
		profile_parse(path, buffer_text(&file->text), encoder, &ignored);

	return profile && profile->for_this_cpu ? TAKE(profile) : NULL;
}

static void restore_profiles(struct deserializer in, struct configuration *configuration,
                             const struct pmud_encoder *encoder)
{
	struct profile_files *files = &configuration->files;
	const uint64_t version = deserialize_number(&in);

	if (version == 0 || version > FORMAT_VERSION)
		return;
	if (version >= 2)
		removed_cgroups_deserialize(&configuration->removed, &in);

	while (in.next < in.end) {
		_cleanup_free_ char *name = strdup(deserialize_string(&in));
		const struct deserializer text = deserialize_bytes(&in);
		struct profile_file *file =
			name && !in.failed ? ARRAY_APPEND(files->items, files->count) : NULL;

		if (!file)
			return;
		file->name = TAKE(name);
		file->state = PROFILE_STALE;
		file->path = strdup(file->name);
		buffer_append(&file->text, (const char *)text.next, (size_t)(text.end - text.next));
		file->profile = parse_saved_profile(file, encoder);
	}
}

void last_good_restore(struct saved_file *saved, struct fd_store *store,
                       struct configuration *configuration, struct pmud_encoder *encoder)
{
	_cleanup_free_ char *bytes = NULL;
	size_t size = 0;

	if (!fd_store_keeps_state(store) || saved_file_open(saved, store, STORE_NAME) < 0 ||
	    saved_file_read(saved, &bytes, &size) < 0 || size == 0)
		return;
	configuration_load_settings(configuration, encoder);
	restore_profiles((struct deserializer){ (uint8_t *)bytes, (uint8_t *)bytes + size, false },
	                 configuration, encoder);
}

void last_good_save(struct saved_file *saved, const struct configuration *configuration)
{
	const struct profile_files *files = &configuration->files;
	_cleanup_(buffer_deinit) struct buffer out = {};

	if (!saved_file_is_open(saved))
		return;

	serialize_number(&out, FORMAT_VERSION);
	removed_cgroups_serialize(&configuration->removed, &out);
	for (const struct profile_file *file = files->items; file < files->items + files->count;
	     file++) {
		if (!file->profile || file->state == PROFILE_LIVE)
			continue;
		serialize_string(&out, file->name);
		serialize_bytes(&out, buffer_text(&file->text), file->text.length);
	}

	/* In this order, a kill between the two calls leaves old text only, and never a mixture. */
	int r = out.failed ? -ENOMEM : saved_file_truncate(saved, out.length);

	if (r >= 0)
		r = saved_file_write(saved, 0, &(struct iovec){ out.data, out.length }, 1);
	if (r < 0)
		log_warning("cannot save the profiles that are in force: %s", strerror(-r));
}
