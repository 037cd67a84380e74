#include "cli/common/waiter.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* As shells have them. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128
};

int waiter_init(struct waiter *waiter)
{
	static const int caught[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t signals;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);

	waiter->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (waiter->signal_fd < 0)
		return output_failure("cannot wait for signals: %m");
	sigprocmask(SIG_BLOCK, &signals, &waiter->old_mask);
	return EXIT_SUCCESS;
}

void waiter_deinit(struct waiter *waiter)
{
	struct signalfd_siginfo signal;

	if (waiter->signal_fd < 0)
		return;
	/* One that came with the command's end must not take the place of its status. */
	while (read(waiter->signal_fd, &signal, sizeof(signal)) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &waiter->old_mask, NULL);
	closep(&waiter->signal_fd);
}

int waiter_spawn(struct waiter *waiter, char *const *command)
{
	posix_spawnattr_t attributes;
	int code = posix_spawnattr_init(&attributes);

	if (code == 0) {
		posix_spawnattr_setsigmask(&attributes, &waiter->old_mask);
		posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
		code = posix_spawnp(&waiter->child, command[0], NULL, &attributes, command,
		                    environ);
		posix_spawnattr_destroy(&attributes);
	}
	if (code == 0)
		return EXIT_SUCCESS;
	output_message("cannot run %s: %s", command[0], strerror(code));
	return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Returns whether the wait has ended. */
static bool take_signals(struct waiter *waiter)
{
	struct signalfd_siginfo signal;
	int status = 0;

	while (read(waiter->signal_fd, &signal, sizeof(signal)) > 0) {
		if (signal.ssi_signo == SIGCHLD)
			continue;
		if (waiter->child == 0)
			return true;
		/* One from the terminal has reached the command already. */
		if (signal.ssi_code != SI_KERNEL)
			kill(waiter->child, (int)signal.ssi_signo);
	}
	if (waiter->child == 0 || waitpid(waiter->child, &status, WNOHANG) == 0)
		return false;
	waiter->child = 0;
	waiter->exit_status =
		WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

enum waiter_result waiter_wait(struct waiter *waiter, int daemon_fd, uint64_t deadline_ns)
{
	struct pollfd fds[] = { { .fd = waiter->signal_fd, .events = POLLIN },
		                { .fd = daemon_fd } };

	while (!take_signals(waiter)) {
		const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
		const uint64_t left_ns = deadline_ns - now_ns;
		const struct timespec left = { (time_t)(left_ns / NS_PER_S),
			                       (long)(left_ns % NS_PER_S) };

		if (now_ns >= deadline_ns)
			return WAITER_TIME_IS_UP;
		if (ppoll(fds, ARRAY_SIZE(fds), deadline_ns == WAITER_FOREVER ? NULL : &left,
		          NULL) > 0 &&
		    fds[1].revents != 0)
			return WAITER_HUNG_UP;
	}
	return WAITER_ENDED;
}
