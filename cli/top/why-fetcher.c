#include "cli/top/why-fetcher.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
	ARGUMENTS_MAX = 16,
	READ_SIZE = 4096
};

static void end_process(struct why_fetcher *fetcher)
{
	if (fetcher->pid > 0) {
		kill(fetcher->pid, SIGKILL);
		waitpid(fetcher->pid, NULL, 0);
	}
	fetcher->pid = 0;
	closep(&fetcher->fd);
}

void why_fetcher_close(struct why_fetcher *fetcher)
{
	end_process(fetcher);
	buffer_deinit(&fetcher->text);
	*fetcher = WHY_FETCHER_EMPTY;
}

/* The environment, after one more setting that overrides it. The caller frees only the array. */
static char **environment_with(char *setting)
{
	size_t count = 0;

	while (environ[count])
		count++;

	char **settings = calloc(count + 2, sizeof(char *));

	if (settings) {
		settings[0] = setting;
		memcpy(&settings[1], environ, count * sizeof(char *));
	}
	return settings;
}

/* Returns 0 or an errno. */
static int spawn_self(struct why_fetcher *fetcher, const char **arguments)
{
	posix_spawn_file_actions_t actions;
	/* The page wraps the lines, after it has reworded some. */
	char columns[] = "COLUMNS=0";
	_cleanup_free_ char **environment = environment_with(columns);
	int fds[2];

	if (!environment || pipe2(fds, O_CLOEXEC) < 0)
		return errno;

	_cleanup_close_ int output = fds[1];

	fetcher->fd = fds[0];
	if (fcntl(fetcher->fd, F_SETFL, O_NONBLOCK) < 0)
		return errno;

	int code = posix_spawn_file_actions_init(&actions);

	if (code != 0)
		return code;
	code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (code == 0)
		code = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	if (code == 0)
		code = posix_spawn(&fetcher->pid, "/proc/self/exe", &actions, NULL,
		                   (char *const *)arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

static const char **add_option(const char **end, const char *name, const char *value)
{
	if (!value)
		return end;
	*end++ = name;
	*end++ = value;
	return end;
}

void why_fetcher_start(struct why_fetcher *fetcher, const struct invocation *invocation,
                       const char *pattern, struct time_window window)
{
	const char *arguments[ARGUMENTS_MAX] = { "pmuctl", "why", pattern };
	const char **end = &arguments[3];
	char since[32];
	char until[32];

	snprintf(since, sizeof(since), "@%" PRIu64, window.from_ns / NS_PER_S + 1);
	snprintf(until, sizeof(until), "@%" PRIu64, window.to_ns / NS_PER_S);
	end = add_option(end, "--socket", invocation->socket);
	end = add_option(end, "--input", invocation->input);
	end = add_option(end, "--since", window.from_ns > 0 ? since : NULL);
	add_option(end, "--until", window.to_ns > 0 ? until : NULL);
	why_fetcher_close(fetcher);

	const int code = spawn_self(fetcher, arguments);

	if (code != 0) {
		end_process(fetcher);
		buffer_printf(&fetcher->text, "cannot run pmuctl why: %s\n", strerror(code));
	}
}

void why_fetcher_advance(struct why_fetcher *fetcher)
{
	char chunk[READ_SIZE];

	while (fetcher->fd >= 0) {
		const ssize_t size = read(fetcher->fd, chunk, sizeof(chunk));

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		if (size > 0)
			buffer_append(&fetcher->text, chunk, (size_t)size);
		else
			end_process(fetcher);
	}
}
