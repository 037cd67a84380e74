#include "daemon/sample/collect/wait-classify.h"

#include "lib/base/array.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum {
	TASK_INTERRUPTIBLE = 0x1,
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_NOLOAD = 0x400,
	/* The value of a glibc mutex that has waiters. */
	MUTEX_CONTENDED = 2,
	/* musl's condition variables wait for that value too, but on a word in the caller's frame.
	 */
	FRAME_SIZE_MAX = 4096
};

/* What a sleep in a system call is, if a signal can end it and if none can. */
static const struct syscall_waits {
	enum wait_kind interruptible;
	enum wait_kind uninterruptible;
	/* Ended by -1. */
	const int *numbers;
} syscall_waits[] = {
	{ WAIT_KIND_POLL, WAIT_KIND_IO,
	  (const int[]){ SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64,
	                 SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_sendfile,
	                 SYS_splice, SYS_openat, -1 } },
	{ WAIT_KIND_IO, WAIT_KIND_IO,
	  (const int[]){ SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range,
	                 SYS_msync, SYS_fallocate, SYS_ftruncate, SYS_copy_file_range, SYS_unlinkat,
	                 SYS_renameat2, SYS_mkdirat, SYS_getdents64, SYS_statx,
#ifdef SYS_rename
	                 SYS_rename, SYS_renameat, SYS_unlink, SYS_mkdir,
#endif
	                 -1 } },
	{ WAIT_KIND_POLL, WAIT_KIND_OTHER,
	  (const int[]){ SYS_epoll_pwait, SYS_epoll_pwait2, SYS_ppoll, SYS_pselect6, SYS_accept4,
	                 SYS_connect, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto,
	                 SYS_sendmsg, SYS_sendmmsg, SYS_io_uring_enter, SYS_io_getevents,
#ifdef SYS_accept
	                 SYS_accept,
#endif
#ifdef SYS_poll
	                 SYS_poll, SYS_select, SYS_epoll_wait,
#endif
	                 -1 } },
	{ WAIT_KIND_SLEEP, WAIT_KIND_OTHER,
	  (const int[]){ SYS_nanosleep, SYS_clock_nanosleep, -1 } },
	{ WAIT_KIND_LOCK, WAIT_KIND_LOCK, (const int[]){ SYS_flock, SYS_fcntl, -1 } },
	/* These wait for the lock of the address space. */
	{ WAIT_KIND_OTHER, WAIT_KIND_LOCK,
	  (const int[]){ SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_brk, SYS_madvise,
	                 -1 } },
};

static bool is_mutex_call(const struct offcpu_header *sleep)
{
	const int command = (int)sleep->arguments[1] & FUTEX_CMD_MASK;

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return true;
	return command == FUTEX_WAIT && (uint32_t)sleep->arguments[2] == MUTEX_CONTENDED &&
	       sleep->arguments[0] - sleep->stack_pointer > FRAME_SIZE_MAX;
}

enum wait_kind wait_classify(const struct offcpu_header *sleep)
{
	const bool is_uninterruptible =
		(sleep->state & TASK_UNINTERRUPTIBLE) && !(sleep->state & TASK_NOLOAD);

	if (is_uninterruptible && sleep->in_memstall)
		return WAIT_KIND_MEMORY;
	if (is_uninterruptible && sleep->in_iowait)
		return WAIT_KIND_IO;
	/* It is stopped, traced or frozen, or an idle kernel thread. */
	if (!is_uninterruptible && !(sleep->state & TASK_INTERRUPTIBLE))
		return WAIT_KIND_OTHER;
	if (sleep->syscall < 0)
		return is_uninterruptible ? WAIT_KIND_LOCK : WAIT_KIND_OTHER;
	if (sleep->syscall == SYS_futex)
		return is_mutex_call(sleep) ? WAIT_KIND_LOCK : WAIT_KIND_FUTEX;

	for (size_t i = 0; i < ARRAY_SIZE(syscall_waits); i++) {
		const struct syscall_waits *row = &syscall_waits[i];

		for (const int *number = row->numbers; *number >= 0; number++)
			if (*number == sleep->syscall)
				return is_uninterruptible ? row->uninterruptible
				                          : row->interruptible;
	}
	return WAIT_KIND_OTHER;
}
