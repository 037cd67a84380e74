/*
 * Saved state. An input that starts as a file does is taken for one. Any other is a run of series,
 * which is given the checksum that a mutation would never find.
 */
#include "checks.h"
#include "daemon/base/log.h"
#include "daemon/count/saved-series.h"
#include "daemon/state/checkpoint.h"
#include "scratch.h"

#include <sys/mman.h>

static struct plan_entry entry;
static int files[2];

/* These stand in for the rest of the daemon: one profile, and a store with two files. */

struct plan_entry *plan_find(const struct plan *plan, const char *key)
{
	return text_equal(key, entry.profile->key) ? &entry : NULL;
}

int fd_store_take(struct fd_store *store, const char *name)
{
	return dup(files[text_equal(name, "state-1")]);
}

void fd_store_add(const struct fd_store *store, const char *name, const int *fds, size_t count)
{
}

void log_with(int level, const struct log_fields *fields, const char *format, ...)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder =
		scratch_encoder("server", NULL);
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};

	entry.profile = profile_parse("p.conf", "[Match]\nCGroup=/a\n[Count]\nEvents=cs,faults\n",
	                              encoder, &diagnostics);
	files[0] = memfd_create("state-0", MFD_CLOEXEC);
	files[1] = memfd_create("state-1", MFD_CLOEXEC);
	CHECK(entry.profile && files[0] >= 0 && files[1] >= 0);
	return 0;
}

/* What was read can be told to a client, and saved again. */
static void use_series(struct saved_series *saved)
{
	const struct totals *totals = saved_series_latest(saved);
	_cleanup_(buffer_deinit) struct buffer out = {};
	_cleanup_(saved_set_deinit) struct saved_set again = {};
	struct series_writer writer = { .out = &out };

	for (size_t i = 0; i < totals->n_rows * totals->profile->events.count; i++) {
		struct counter_value counter;

		counter_value_of_total(&counter, &totals->raw_counts[i]);
		counter_value_explain(&counter, &(struct pmud_event){ .name = (char *)"event" },
		                      &out);
	}
	buffer_clear(&out);
	series_writer_add(&writer, &(struct series){ .path = saved->path }, totals, false);
	series_writer_finish(&writer);

	struct deserializer in = { (uint8_t *)out.data, (uint8_t *)out.data + out.length, false };

	saved_set_read(&again, &in, NULL, false);
	CHECK(!in.failed && in.next == in.end && again.count == 1);
}

static void restore(const struct checkpoint_image *image)
{
	_cleanup_(saved_set_deinit) struct saved_set set = {};

	for (size_t i = 0; i < image->count; i++) {
		saved_set_read(&set, &image->records[i], NULL, i > 0);
		if (image->records[i].failed)
			return;
	}
	for (size_t i = 0; i < set.count; i++)
		use_series(set.items[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(checkpoint_deinit) struct checkpoint checkpoint = CHECKPOINT_EMPTY;
	_cleanup_(checkpoint_image_deinit) struct checkpoint_image image = {};
	const struct buffer record = { .data = (char *)data, .length = size };
	const bool is_file = size >= 4 && memcmp(data, "pmud", 4) == 0;
	struct fd_store store = { .available = true };

	CHECK(ftruncate(files[0], 0) == 0 && ftruncate(files[1], 0) == 0);
	CHECK(!is_file || pwrite(files[0], data, size, 0) == (ssize_t)size);
	CHECK(checkpoint_init(&checkpoint, &store, &image, NULL) == 0);
	if (!is_file) {
		CHECK(checkpoint_write(&checkpoint, &record) == 0);
		CHECK(checkpoint_append(&checkpoint, &record) == 0);
		checkpoint_deinit(&checkpoint);
		CHECK(checkpoint_init(&checkpoint, &store, &image, NULL) == 0 && image.count == 2);
	}
	restore(&image);
	return 0;
}
