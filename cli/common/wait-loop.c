#include "cli/common/wait-loop.h"

#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* The exit statuses that shells use. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128
};

int wait_loop_init(struct wait_loop *loop)
{
	static const int caught[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t signals;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);

	loop->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (loop->signal_fd < 0)
		return output_failure("cannot wait for signals: %m");
	sigprocmask(SIG_BLOCK, &signals, &loop->old_mask);
	return EXIT_SUCCESS;
}

void wait_loop_deinit(struct wait_loop *loop)
{
	struct signalfd_siginfo signal;

	if (loop->signal_fd < 0)
		return;
	/*
	 * Discard pending signals. They would kill pmuctl, and the command's status would be lost.
	 */
	while (read(loop->signal_fd, &signal, sizeof(signal)) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &loop->old_mask, NULL);
	closep(&loop->signal_fd);
}

int wait_loop_spawn(struct wait_loop *loop, char *const *command)
{
	posix_spawnattr_t attributes;
	int code = posix_spawnattr_init(&attributes);

	if (code == 0) {
		posix_spawnattr_setsigmask(&attributes, &loop->old_mask);
		posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
		code = posix_spawnp(&loop->child, command[0], NULL, &attributes, command, environ);
		posix_spawnattr_destroy(&attributes);
	}
	if (code == 0)
		return EXIT_SUCCESS;
	output_message("cannot run %s: %s", command[0], strerror(code));
	return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Returns whether the wait has ended. */
static bool handle_signals(struct wait_loop *loop)
{
	struct signalfd_siginfo signal;
	int status = 0;

	while (read(loop->signal_fd, &signal, sizeof(signal)) > 0) {
		if (signal.ssi_signo == SIGCHLD)
			continue;
		loop->had_signal = true;
		if (loop->child == 0)
			return true;
		/* A signal from the terminal has reached the command already. */
		if (signal.ssi_code != SI_KERNEL)
			kill(loop->child, (int)signal.ssi_signo);
	}
	if (loop->child == 0 || waitpid(loop->child, &status, WNOHANG) == 0)
		return false;
	loop->child = 0;
	loop->exit_status =
		WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

enum wait_loop_result wait_loop_run(struct wait_loop *loop, int daemon_fd, uint64_t deadline_ns)
{
	struct pollfd fds[] = { { .fd = loop->signal_fd, .events = POLLIN }, { .fd = daemon_fd } };

	while (!handle_signals(loop)) {
		const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
		const uint64_t left_ns = deadline_ns - now_ns;
		const struct timespec left = { (time_t)(left_ns / NS_PER_S),
			                       (long)(left_ns % NS_PER_S) };

		if (now_ns >= deadline_ns)
			return WAIT_LOOP_TIME_IS_UP;
		if (ppoll(fds, ARRAY_SIZE(fds), deadline_ns == WAIT_LOOP_FOREVER ? NULL : &left,
		          NULL) > 0 &&
		    fds[1].revents != 0)
			return WAIT_LOOP_HUNG_UP;
	}
	return WAIT_LOOP_ENDED;
}
