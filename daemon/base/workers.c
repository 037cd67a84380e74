#include "daemon/base/workers.h"

#include "daemon/base/privileges.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

static int compare_descriptors(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* The standard streams stay open too. */
static int close_other_descriptors(const struct worker_hooks *hooks, int own_fd)
{
	_cleanup_free_ int *kept =
		calloc(1 + hooks->list_descriptors(hooks->userdata, NULL), sizeof(*kept));
	unsigned int next = STDERR_FILENO + 1;

	if (!kept)
		return -ENOMEM;
	kept[0] = own_fd;

	const size_t count = 1 + hooks->list_descriptors(hooks->userdata, kept + 1);

	qsort(kept, count, sizeof(*kept), compare_descriptors);
	for (size_t i = 0; i < count; i++) {
		const unsigned int fd = (unsigned int)kept[i];

		if (fd > next && close_range(next, fd - 1, 0) < 0)
			return error_errno();
		next = MAX(next, fd + 1);
	}
	return close_range(next, UINT_MAX, 0) < 0 ? error_errno() : 0;
}

static int set_up_child(const struct worker_hooks *hooks, int fd, pid_t parent,
                        const sigset_t *mask)
{
	static const int signals[] = { SIGCHLD, SIGHUP, SIGINT, SIGTERM };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		signal(signals[i], SIG_DFL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, "pmud-worker");

	int r = close_other_descriptors(hooks, fd);

	if (r >= 0)
		r = privileges_drop_perf();
	if (r >= 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		r = -ESRCH;
	return r;
}

pid_t worker_start(const struct worker_hooks *hooks, worker_main run, void *userdata, int *ret_fd)
{
	const pid_t parent = getpid();
	sigset_t all;
	sigset_t mask;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno();

	_cleanup_close_ int ours = ends[0];
	_cleanup_close_ int theirs = ends[1];

	hooks->before_fork(hooks->userdata);

	/* Until the child has reset the handlers, its signals would go to the daemon's loop. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &mask);

	const pid_t pid = fork();

	if (pid == 0) {
		const int r = run(userdata, theirs, set_up_child(hooks, theirs, parent, &mask));

		_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (pid < 0)
		return error_errno();

	/* The child does this too, so that the group exists whichever of the two runs first. */
	setpgid(pid, pid);
	*ret_fd = take_fd(&ours);
	return pid;
}
