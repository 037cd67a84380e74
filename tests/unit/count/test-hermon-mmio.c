/* A card that is removed between two register accesses. A file that shrinks raises SIGBUS too. */
#include "tests/unit/support.h"

#include "daemon/count/hermon/mmio.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	FILE_SIZE = 4096
};

static void remove_card_before(bool writing)
{
	const int fd = memfd_create("resource0", MFD_CLOEXEC);
	struct hermon_mmio mmio = { .fd = -1 };
	struct hermon_registers *registers = &mmio.registers;
	struct pmud_error error;
	char path[64];
	const struct profile part = { .window_path = path };

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	assert_int_equal(ftruncate(fd, FILE_SIZE), 0);
	require(hermon_mmio_init(&mmio, &part, &error) == 0, "%s", error.message);
	registers->write(registers, 1, 42);
	assert_int_equal(registers->read(registers, 1), 42);

	assert_int_equal(ftruncate(fd, 0), 0);
	if (writing)
		registers->write(registers, 1, 43);
	else
		assert_int_equal(registers->read(registers, 1), UINT32_MAX);

	/* What comes in its place may be another card. */
	assert_int_equal(ftruncate(fd, FILE_SIZE), 0);
	assert_int_equal(registers->read(registers, 1), UINT32_MAX);
	assert_false(hermon_mmio_is_present(&mmio, &part));
	hermon_mmio_deinit(&mmio);
	close(fd);
}

static void a_read_of_a_removed_card_gives_all_ones(void **state)
{
	remove_card_before(false);
}

static void a_write_to_a_removed_card_is_dropped(void **state)
{
	remove_card_before(true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_read_of_a_removed_card_gives_all_ones),
		cmocka_unit_test(a_write_to_a_removed_card_is_dropped),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
