#include "daemon/base/self-exec.h"

#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

static _Noreturn void run_program(const struct self_exec *program, int fd)
{
	/* A failure is ignored here: the daemon's status names the capabilities that it lacks. */
	for (size_t i = 0; i < program->n_capabilities; i++)
		capability_keep_through_exec(program->capabilities[i]);
	if (dup2(fd, program->socket_fd) == program->socket_fd &&
	    fcntl(program->socket_fd, F_SETFD, 0) == 0 &&
	    close_range(STDERR_FILENO + 1, UINT32_MAX, 0) == 0)
		execve("/proc/self/exe",
		       (char *[]){ (char *)program->name, (char *)program->argument, NULL },
		       (char *[]){ NULL });
	_exit(EXIT_FAILURE);
}

pid_t self_exec_start(const struct self_exec *program, int *ret_fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, program->socket_type | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno();

	_cleanup_close_ int ours = ends[0];
	_cleanup_close_ int theirs = ends[1];
	sigset_t all;
	sigset_t mask;

	/* Until the exec, a signal would reach the daemon's loop. The child needs only SIGKILL. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &mask);

	const pid_t pid = fork();
	const int r = pid < 0 ? error_errno() : 0;

	if (pid == 0)
		run_program(program, theirs);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (r < 0)
		return r;
	*ret_fd = take_fd(&ours);
	return pid;
}
