#include "base/array.h"
#include "output.h"
#include "varlink/json-writer.h"
#include "varlink/link.h"
#include "verb.h"

#include <poll.h>
#include <signal.h>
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

enum {
	PURPOSE_MAX = 200
};

static int take_hold(struct link *link, const struct invocation *invocation,
                     struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer purpose = {};
	_cleanup_(buffer_deinit) struct buffer parameters = {};
	_cleanup_json_ json_t *reply = NULL;

	for (size_t i = 0; i < invocation->n_arguments && purpose.length < PURPOSE_MAX; i++)
		buffer_printf(&purpose, "%s%.*s", i > 0 ? " " : "", PURPOSE_MAX,
		              invocation->arguments[i]);
	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "purpose", buffer_text(&purpose));
	json_end_object(&parameters);

	int r = link_connect(link, invocation->socket, error);

	if (r >= 0)
		r = link_send(link, "io.pmud.hardware.Hold", buffer_text(&parameters), true, error);
	return r < 0 ? r : link_receive(link, &reply, error);
}

static int spawn(char *const *command, const sigset_t *mask, pid_t *ret)
{
	posix_spawnattr_t attributes;
	int r = posix_spawnattr_init(&attributes);

	if (r != 0)
		return -r;
	posix_spawnattr_setsigmask(&attributes, mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	r = posix_spawnp(ret, command[0], NULL, &attributes, command, environ);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

/* The hold must last as long as the command, so a signal is the command's to act on. */
static int wait_for(pid_t child, int signal_fd, int daemon_fd)
{
	struct pollfd fds[] = { { .fd = signal_fd, .events = POLLIN }, { .fd = daemon_fd } };
	int status = 0;

	while (waitpid(child, &status, WNOHANG) == 0) {
		struct signalfd_siginfo signal = {};

		if (poll(fds, ARRAY_SIZE(fds), -1) > 0 && fds[1].revents != 0) {
			output_message("warning: pmud has stopped, and will not know of this hold "
			               "if it starts again");
			fds[1].fd = -1;
		}

		/* One from the terminal has reached the command already. */
		if (read(signal_fd, &signal, sizeof(signal)) > 0 && signal.ssi_signo != SIGCHLD &&
		    signal.ssi_code != SI_KERNEL)
			kill(child, (int)signal.ssi_signo);
	}
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run(const struct invocation *invocation)
{
	static const int caught[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	_cleanup_(link_deinit) struct link link = LINK_EMPTY;
	struct pmud_error error;
	sigset_t signals;
	sigset_t mask;
	pid_t child = 0;

	if (take_hold(&link, invocation, &error) < 0)
		return output_failure("%s", error.message);

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);
	sigprocmask(SIG_BLOCK, &signals, &mask);

	_cleanup_close_ int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	if (signal_fd < 0)
		return output_failure("cannot wait for signals: %m");

	const int r = spawn(invocation->arguments, &mask, &child);

	if (r < 0) {
		output_message("cannot run %s: %s", invocation->arguments[0], strerror(-r));
		return r == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	return wait_for(child, signal_fd, link.fd);
}

const struct verb hold_verb = {
	.name = "hold",
	.synopsis = "-- COMMAND [ARGUMENT]...",
	.summary = "lend the hardware counters while a command runs",
	.examples = "pmuctl hold -- perf stat -a -e '{cycles,instructions}:D' sleep 10",
	.arguments_min = 1,
	.arguments_max = SIZE_MAX,
	.run = run,
};
