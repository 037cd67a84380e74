#include "daemon/count/hermon/mmio.h"

#include "lib/base/error.h"
#include "lib/config/hermon-section.h"

#include <endian.h>
#include <fcntl.h>
#include <pmud/hermon.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

/* Where the register access in progress jumps to if it raises SIGBUS. */
static _Thread_local sigjmp_buf *volatile access_in_progress;

static void on_bus_error(int number)
{
	if (access_in_progress)
		siglongjmp(*access_in_progress, 1);
	/*
	 * Another thread has caused the SIGBUS. The access is repeated, and then gets the default
	 * action.
	 */
	signal(SIGBUS, SIG_DFL);
}

/*
 * Reads a register, or writes it if value is not NULL. The kernel revokes the mapping when the card
 * is removed, at any moment, and an access then raises SIGBUS. From then on this acts as PCI does
 * for a card that has gone: reads give all ones, and writes are dropped.
 */
static uint32_t access_word(struct hermon_mmio *mmio, size_t word, const uint32_t *value)
{
	const struct sigaction action = { .sa_handler = on_bus_error };
	struct sigaction previous;
	volatile uint32_t result = UINT32_MAX;
	sigjmp_buf recovery;

	if (mmio->revoked)
		return result;
	sigaction(SIGBUS, &action, &previous);
	if (sigsetjmp(recovery, true) == 0) {
		access_in_progress = &recovery;
		if (value)
			mmio->words[word] = htobe32(*value);
		else
			result = be32toh(mmio->words[word]);
	} else {
		mmio->revoked = true;
	}
	access_in_progress = NULL;
	sigaction(SIGBUS, &previous, NULL);
	return result;
}

static uint32_t read_word(struct hermon_registers *registers, size_t word)
{
	return access_word((struct hermon_mmio *)registers, word, NULL);
}

static void write_word(struct hermon_registers *registers, size_t word, uint32_t value)
{
	access_word((struct hermon_mmio *)registers, word, &value);
}

static int open_file(struct hermon_mmio *mmio, const struct profile *profile,
                     struct pmud_error *error)
{
	const char *path = profile->window_path;
	const struct flock lock = { .l_type = F_WRLCK,
		                    .l_whence = SEEK_SET,
		                    .l_start = (off_t)profile->window_offset,
		                    .l_len = PMUD_HERMON_BLOCK_SIZE };
	struct stat status;

	/* The file is also checked before it is opened, since opening a device can start it. */
	int r = stat(path, &status) == 0 ? hermon_section_check_file(profile, &status, error) : 0;

	if (r < 0)
		return r;
	mmio->fd = open(path, O_RDWR | O_SYNC | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (mmio->fd < 0 || fstat(mmio->fd, &status) < 0)
		return error_set(error, error_errno(), "cannot open %.200s: %m%s", path,
		                 errno == EACCES || errno == EPERM || errno == EROFS
		                         ? "; pmud.service denies it without the drop-in that "
		                           "pmud.devices(7) gives"
		                         : "");
	mmio->inode = status.st_ino;

	r = hermon_section_check_file(profile, &status, error);
	if (r >= 0 && fcntl(mmio->fd, F_OFD_SETLK, &lock) < 0)
		r = error_set(error, error_errno(),
		              "cannot lock the block in %.200s, which another profile or program "
		              "may be using: %m",
		              path);
	return r;
}

int hermon_mmio_init(struct hermon_mmio *mmio, const struct profile *profile,
                     struct pmud_error *error)
{
	const size_t skipped = profile->window_offset % (size_t)sysconf(_SC_PAGESIZE);

	*mmio = (struct hermon_mmio){ .registers = { read_word, write_word },
		                      .fd = -1,
		                      .mapping_size = skipped + PMUD_HERMON_BLOCK_SIZE };

	const int r = open_file(mmio, profile, error);

	if (r < 0)
		return r;

	void *mapping = mmap(NULL, mmio->mapping_size, PROT_READ | PROT_WRITE, MAP_SHARED, mmio->fd,
	                     (off_t)(profile->window_offset - skipped));

	if (mapping == MAP_FAILED)
		return error_set(error, error_errno(), "cannot map %.200s: %m%s",
		                 profile->window_path,
		                 errno == EPERM ? "; kernel lockdown forbids it" : "");
	mmio->mapping = mapping;
	mmio->words = (volatile uint32_t *)((char *)mapping + skipped);

	/* Workers parse untrusted files, so they must not inherit the registers. */
	if (madvise(mapping, mmio->mapping_size, MADV_DONTFORK) < 0)
		return error_set(error, error_errno(),
		                 "cannot keep %.200s from child processes: %m",
		                 profile->window_path);
	return 0;
}

void hermon_mmio_deinit(struct hermon_mmio *mmio)
{
	if (mmio->mapping)
		munmap(mmio->mapping, mmio->mapping_size);
	closep(&mmio->fd);
	*mmio = (struct hermon_mmio){ .fd = -1 };
}

/* This checks the path, because an open sysfs file does not show that its device has gone. */
bool hermon_mmio_is_present(const struct hermon_mmio *mmio, const struct profile *profile)
{
	struct stat status;

	return !mmio->revoked && stat(profile->window_path, &status) == 0 &&
	       status.st_ino == mmio->inode &&
	       hermon_section_check_file(profile, &status, NULL) == 0;
}
