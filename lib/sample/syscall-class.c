#include "lib/sample/syscall-class.h"

#include <sys/syscall.h>

enum syscall_class syscall_class_of(int64_t number)
{
	switch (number) {
	case SYS_futex:
		return SYSCALL_FUTEX;
	case SYS_flock:
	case SYS_fcntl:
		return SYSCALL_FILE_LOCK;
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync:
	case SYS_syncfs:
	case SYS_sync_file_range:
	case SYS_msync:
	case SYS_fallocate:
	case SYS_ftruncate:
	case SYS_copy_file_range:
	case SYS_unlinkat:
	case SYS_renameat2:
	case SYS_mkdirat:
	case SYS_getdents64:
	case SYS_statx:
#ifdef SYS_renameat
	case SYS_renameat:
#endif
#ifdef SYS_rename
	case SYS_rename:
	case SYS_unlink:
	case SYS_mkdir:
#endif
		return SYSCALL_STORAGE;
	case SYS_read:
	case SYS_write:
	case SYS_readv:
	case SYS_writev:
	case SYS_pread64:
	case SYS_pwrite64:
	case SYS_preadv:
	case SYS_pwritev:
	case SYS_preadv2:
	case SYS_pwritev2:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_openat:
		return SYSCALL_TRANSFER;
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_accept4:
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
#ifdef SYS_accept
	case SYS_accept:
#endif
		return SYSCALL_REQUEST;
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_io_uring_enter:
	case SYS_io_getevents:
#ifdef SYS_poll
	case SYS_poll:
	case SYS_select:
#endif
		return SYSCALL_PEER;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return SYSCALL_TIMER;
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
	case SYS_brk:
	case SYS_madvise:
		return SYSCALL_MAPPING;
	default:
		return number < 0 ? SYSCALL_MAPPING : SYSCALL_OTHER;
	}
}
