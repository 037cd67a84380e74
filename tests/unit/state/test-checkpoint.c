/* The checkpoint files, against the format and the promises of docs/saved-state.md. */
#include "tests/unit/support.h"

#include "daemon/state/checkpoint.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	FILE_HEADER_SIZE = 24,
	RECORD_HEADER_SIZE = 16,
	VERSION_OFFSET = 8,
};

/* The two files that systemd would keep, and the daemon that now has them. */
static int files[2];
static struct checkpoint checkpoint;

struct file_copy {
	char bytes[256];
	size_t size;
};

static struct file_copy copy_of(size_t file)
{
	struct file_copy copy = {};

	copy.size = (size_t)pread(files[file], copy.bytes, sizeof(copy.bytes), 0);
	require(copy.size < sizeof(copy.bytes), "cannot read file %zu", file);
	return copy;
}

static void set_file(size_t file, const char *bytes, size_t size)
{
	assert_int_equal(ftruncate(files[file], 0), 0);
	assert_int_equal(pwrite(files[file], bytes, size, 0), size);
}

/* Starts a new daemon on the files. Returns the records that it finds, each followed by "|". */
static const char *restart(void)
{
	static char found[256];
	char *names[] = { (char *)"state-0", (char *)"state-1" };
	int fds[] = { fcntl(files[0], F_DUPFD_CLOEXEC, 0), fcntl(files[1], F_DUPFD_CLOEXEC, 0) };
	struct fd_store store = { .available = true, .fds = fds, .names = names, .count = 2 };
	struct checkpoint_image image = {};
	char *end = found;

	checkpoint_deinit(&checkpoint);
	assert_int_equal(checkpoint_init(&checkpoint, &store, &image, NULL), 0);
	for (size_t i = 0; i < image.count; i++) {
		const struct deserializer *record = &image.records[i];

		end = mempcpy(end, record->next, (size_t)(record->end - record->next));
		*end++ = '|';
	}
	*end = '\0';
	checkpoint_image_deinit(&image);
	return found;
}

static int write_text(const char *text)
{
	return checkpoint_write(&checkpoint,
	                        &(struct buffer){ .data = (char *)text, .length = strlen(text) });
}

static int append_text(const char *text)
{
	return checkpoint_append(&checkpoint,
	                         &(struct buffer){ .data = (char *)text, .length = strlen(text) });
}

static int set_up(void **state)
{
	files[0] = memfd_create("state-0", MFD_CLOEXEC);
	files[1] = memfd_create("state-1", MFD_CLOEXEC);
	checkpoint = CHECKPOINT_EMPTY;
	assert_string_equal(restart(), "");
	return 0;
}

static int tear_down(void **state)
{
	checkpoint_deinit(&checkpoint);
	close(files[0]);
	close(files[1]);
	return 0;
}

static void a_checkpoint_and_its_updates_come_back_in_order(void **state)
{
	assert_int_equal(write_text("checkpoint"), 0);
	assert_int_equal(append_text("one"), 0);
	assert_int_equal(append_text("two"), 0);
	assert_string_equal(restart(), "checkpoint|one|two|");
}

static void a_new_checkpoint_replaces_the_old_and_empties_its_file(void **state)
{
	assert_int_equal(write_text("old"), 0);
	assert_int_equal(append_text("update"), 0);
	restart();

	const size_t old_file = checkpoint.current;

	assert_int_equal(write_text("new"), 0);
	assert_int_equal(copy_of(old_file).size, 0);
	assert_string_equal(restart(), "new|");
}

static void an_update_needs_a_checkpoint_from_the_same_daemon(void **state)
{
	assert_int_equal(write_text("old"), 0);
	restart();
	assert_int_equal(append_text("update"), -ENODATA);
	assert_string_equal(restart(), "old|");
}

static void a_record_that_ran_out_of_memory_is_not_written(void **state)
{
	assert_int_equal(write_text("old"), 0);
	assert_int_equal(checkpoint_write(&checkpoint, &(struct buffer){ .failed = true }),
	                 -ENOMEM);
	assert_string_equal(restart(), "old|");
}

/* The checksum of one word with one byte in it is FNV-1a's published value for "a". */
static const char documented_file[] = "pmudsave"
				      "\2\0\0\0\0\0\0\0"
				      "\1\0\0\0\0\0\0\0"
				      "\1\0\0\0\0\0\0\0"
				      "\x8c\xec\x01\x86\x4c\xdc\x63\xaf"
				      "a";

static void the_bytes_are_those_of_the_documented_format(void **state)
{
	assert_int_equal(write_text("a"), 0);

	const struct file_copy copy = copy_of(checkpoint.current);

	assert_int_equal(copy.size, sizeof(documented_file) - 1);
	assert_memory_equal(copy.bytes, documented_file, copy.size);
}

static void formats_1_and_2_are_read_and_no_others(void **state)
{
	for (char version = 0; version <= 3; version++) {
		set_file(0, documented_file, sizeof(documented_file) - 1);
		assert_int_equal(pwrite(files[0], &version, 1, VERSION_OFFSET), 1);
		assert_string_equal(restart(), version == 1 || version == 2 ? "a|" : "");
	}
}

static void a_file_of_another_kind_is_dropped_and_then_replaced(void **state)
{
	set_file(0, documented_file, sizeof(documented_file) - 1);
	assert_int_equal(pwrite(files[0], "P", 1, 0), 1);
	assert_string_equal(restart(), "");
	assert_int_equal(write_text("new"), 0);
	assert_string_equal(restart(), "new|");
}

static void a_checkpoint_that_is_torn_at_any_byte_leaves_the_old_one(void **state)
{
	/* Each round has the two files in the other role. */
	for (size_t round = 0; round < 2; round++) {
		assert_int_equal(write_text("old"), 0);
		assert_int_equal(append_text("update"), 0);

		const size_t old_file = checkpoint.current;
		const struct file_copy old = copy_of(old_file);

		assert_int_equal(write_text("the new checkpoint"), 0);

		const struct file_copy new = copy_of(!old_file);

		set_file(old_file, old.bytes, old.size);
		for (size_t size = 0; size <= new.size; size++) {
			set_file(!old_file, new.bytes, size);
			assert_string_equal(restart(), size < new.size ? "old|update|"
			                                               : "the new checkpoint|");
		}
		assert_int_equal(write_text("between the rounds"), 0);
	}
}

static void an_update_that_is_torn_at_any_byte_is_left_out(void **state)
{
	assert_int_equal(write_text("checkpoint"), 0);
	assert_int_equal(append_text("one"), 0);

	const size_t file = checkpoint.current;
	const size_t start = copy_of(file).size;

	assert_int_equal(append_text("the torn update"), 0);

	const struct file_copy whole = copy_of(file);

	assert_int_equal(whole.size - start, RECORD_HEADER_SIZE + strlen("the torn update"));
	for (size_t size = start; size < whole.size; size++) {
		set_file(file, whole.bytes, size);
		assert_string_equal(restart(), "checkpoint|one|");
	}
}

static void a_changed_byte_in_a_record_drops_the_state(void **state)
{
	assert_int_equal(write_text("more than eight bytes"), 0);

	const size_t file = checkpoint.current;
	struct file_copy copy = copy_of(file);

	for (size_t i = FILE_HEADER_SIZE; i < copy.size; i++) {
		copy.bytes[i] ^= 1;
		set_file(file, copy.bytes, copy.size);
		assert_string_equal(restart(), "");
		copy.bytes[i] ^= 1;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_checkpoint_and_its_updates_come_back_in_order,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_new_checkpoint_replaces_the_old_and_empties_its_file, set_up, tear_down),
		cmocka_unit_test_setup_teardown(an_update_needs_a_checkpoint_from_the_same_daemon,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_record_that_ran_out_of_memory_is_not_written,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_bytes_are_those_of_the_documented_format,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(formats_1_and_2_are_read_and_no_others, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(a_file_of_another_kind_is_dropped_and_then_replaced,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_checkpoint_that_is_torn_at_any_byte_leaves_the_old_one, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(an_update_that_is_torn_at_any_byte_is_left_out,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_changed_byte_in_a_record_drops_the_state, set_up,
		                                tear_down),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
