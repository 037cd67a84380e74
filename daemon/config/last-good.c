#include "daemon/config/last-good.h"

#include "daemon/base/log.h"
#include "daemon/state/serialize.h"
#include "lib/base/array.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>

#define STORE_NAME "profiles"
#define FORMAT_VERSION 1

struct fd_path {
	char text[32];
};

static struct fd_path path_of(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

static struct profile *load_text(const char *name, const struct deserializer *text,
                                 const struct pmud_encoder *encoder)
{
	_cleanup_(diagnostics_deinit) struct diagnostics ignored = {};
	_cleanup_free_ char *copy =
		strndup((const char *)text->next, (size_t)(text->end - text->next));
	_cleanup_free_ char *path = text_format("%s" PROFILE_SUFFIX, name);
	_cleanup_(profile_unrefp) struct profile *profile =
		copy && path ? profile_parse(path, copy, encoder, &ignored) : NULL;

	return profile && profile->for_this_cpu ? TAKE(profile) : NULL;
}

static void restore(struct deserializer *in, struct profile_files *files,
                    const struct pmud_encoder *encoder)
{
	if (deserialize_number(in) != FORMAT_VERSION)
		return;

	while (in->next < in->end) {
		const char *name = deserialize_string(in);
		const struct deserializer text = deserialize_bytes(in);
		struct profile_file *file =
			in->failed ? NULL : ARRAY_APPEND(files->items, files->count);

		if (!file)
			return;
		file->name = strdup(name);
		if (!file->name) {
			files->count--;
			return;
		}
		file->path = strdup(name);
		file->state = PROFILE_STALE;
		file->profile = load_text(name, &text, encoder);
		buffer_append(&file->text, (const char *)text.next, (size_t)(text.end - text.next));
	}
}

void last_good_init(struct last_good *last_good, struct fd_store *store,
                    struct configuration *configuration, struct pmud_encoder *encoder)
{
	_cleanup_free_ char *bytes = NULL;
	size_t size = 0;

	last_good->fd = fd_store_take(store, STORE_NAME);
	if (last_good->fd < 0 && store->available) {
		last_good->fd = memfd_create("pmud-profiles", MFD_CLOEXEC);
		fd_store_add(store, STORE_NAME, &last_good->fd, 1);
	} else if (last_good->fd >= 0 &&
	           file_read(AT_FDCWD, path_of(last_good->fd).text, SIZE_MAX, &bytes, &size) == 0) {
		configuration_load_settings(configuration, encoder);
		restore(&(struct deserializer){ (uint8_t *)bytes, (uint8_t *)bytes + size, false },
		        &configuration->files, encoder);
	}
}

void last_good_deinit(struct last_good *last_good)
{
	closep(&last_good->fd);
}

void last_good_save(const struct last_good *last_good, const struct configuration *configuration)
{
	const struct profile_files *files = &configuration->files;
	_cleanup_(buffer_deinit) struct buffer out = {};

	if (last_good->fd < 0)
		return;

	serialize_number(&out, FORMAT_VERSION);
	for (const struct profile_file *file = files->items; file < files->items + files->count;
	     file++) {
		if (!file->profile || file->state == PROFILE_LIVE)
			continue;
		serialize_string(&out, file->name);
		serialize_bytes(&out, buffer_text(&file->text), file->text.length);
	}
	if (out.failed || pwrite(last_good->fd, out.data, out.length, 0) != (ssize_t)out.length ||
	    ftruncate(last_good->fd, (off_t)out.length) < 0)
		log_warning("cannot save the profiles that are in force: %m");
}
