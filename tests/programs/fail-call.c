/*
 * Runs a command, and fails one system call of it or of its children: fail-call COMMAND...
 *
 * The command keeps this PID. A child is notified of each call through seccomp, and so also of
 * those that the C library makes for itself.
 */
#include "countdown.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Those that the kernel never refuses a correct program, and brk, which only malloc calls. */
static const int infallible[] = {
	SYS_brk,
	SYS_clock_gettime,
	SYS_clock_nanosleep,
	SYS_close,
	SYS_epoll_pwait,
	SYS_exit,
	SYS_exit_group,
	SYS_futex,
	SYS_getegid,
	SYS_geteuid,
	SYS_getgid,
	SYS_getpid,
	SYS_getppid,
	SYS_gettid,
	SYS_getuid,
	SYS_kill,
	SYS_madvise,
	SYS_mprotect,
	SYS_munmap,
	SYS_rseq,
	SYS_rt_sigaction,
	SYS_rt_sigprocmask,
	SYS_rt_sigreturn,
	SYS_sched_yield,
	SYS_set_robust_list,
	SYS_set_tid_address,
	SYS_sigaltstack,
	SYS_timerfd_settime,
	SYS_umask,
	SYS_uname,
	SYS_wait4,
#ifdef SYS_epoll_wait
	SYS_epoll_wait,
	SYS_arch_prctl,
#endif
};

static bool is_pipe(uint32_t pid, uint64_t fd)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd/%" PRIu64, pid, fd);
	return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static bool can_fail(const struct seccomp_notif *notification)
{
	const struct seccomp_data *call = &notification->data;

	for (size_t i = 0; i < sizeof(infallible) / sizeof(infallible[0]); i++)
		if (call->nr == infallible[i])
			return false;
	if (call->nr == SYS_read || call->nr == SYS_write)
		return !is_pipe(notification->pid, call->args[0]);
	if (call->nr == SYS_epoll_ctl)
		return call->args[1] != EPOLL_CTL_DEL;
	/* These are malloc's, or a sanitizer's. */
	return call->nr != SYS_mmap || !(call->args[3] & MAP_ANONYMOUS);
}

/* The kernel's BTF takes over a thousand reads. The first few of such a run stand for the rest. */
static bool is_more_of_the_same(const struct seccomp_data *call)
{
	static uint32_t n_reads;

	n_reads = call->nr == SYS_read ? n_reads + 1 : 0;
	return n_reads > 3;
}

static _Noreturn void supervise(int listener, struct countdown *countdown)
{
	for (;;) {
		struct seccomp_notif call = {};

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
			continue;

		struct seccomp_notif_resp answer = { .id = call.id };

		if (countdown->active && !is_more_of_the_same(&call.data) && can_fail(&call) &&
		    COUNTDOWN_ENDS(countdown->calls)) {
			answer.error = (int32_t)-countdown->code;
			countdown->number = call.data.nr;
		} else {
			answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		}
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}

int main(int argc, char **argv)
{
	struct sock_filter everything = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
	const struct sock_fprog filter = { 1, &everything };
	struct countdown *countdown = countdown_map();
	const int parent = (int)syscall(SYS_pidfd_open, getpid(), 0);
	const int listener = parent + 1;

	if (argc < 2 || parent < 0)
		errx(2, "usage: fail-call COMMAND...");

	/* Under the filter, each call of the parent blocks until the child has the listener. */
	if (fork() == 0) {
		int own = -1;

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while ((own = (int)syscall(SYS_pidfd_getfd, parent, listener, 0)) < 0 &&
		       errno == EBADF)
			usleep(100);
		if (own < 0 || dup2(own, STDIN_FILENO) < 0)
			err(EXIT_FAILURE, "pidfd_getfd");
		closefrom(STDERR_FILENO);
		supervise(STDIN_FILENO, countdown);
	}
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
	            &filter) != listener)
		err(EXIT_FAILURE, "seccomp");
	execvp(argv[1], argv + 1);
	err(EXIT_FAILURE, "%s", argv[1]);
}
