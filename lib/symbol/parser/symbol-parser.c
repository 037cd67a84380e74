#include "lib/symbol/parser/symbol-parser.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/symbol/parser/handlers.h"
#include "lib/symbol/parser/sandbox.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
	SOCKET_FD = STDIN_FILENO
};

static int (*const jobs[])(const struct job *, struct buffer *, struct pmud_error *) = {
	[HELPER_IDENTIFY] = job_identify,           [HELPER_ELF_NAMES] = job_elf_names,
	[HELPER_ELF_LINES] = job_elf_lines,         [HELPER_KALLSYMS] = job_kallsyms,
	[HELPER_PERF_MAP] = job_perf_map,           [PARSER_EXTRACT_SYMBOLS] = job_extract_names,
	[PARSER_EXTRACT_LINES] = job_extract_lines,
};

static void job_deinit(struct job *job)
{
	for (size_t i = 0; i < HELPER_FILES_MAX; i++)
		closep(&job->fds[i]);
	free(job->offsets);
}

static bool transfer(void *bytes, size_t size, bool is_write)
{
	for (uint8_t *at = bytes; size > 0;) {
		const ssize_t n = TEMP_FAILURE_RETRY(is_write ? write(SOCKET_FD, at, size)
		                                              : read(SOCKET_FD, at, size));

		if (n <= 0)
			return false;
		at += n;
		size -= (size_t)n;
	}
	return true;
}

static bool receive(struct job *job)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(HELPER_FILES_MAX * sizeof(int))] = {};
	struct iovec part = { &job->request, sizeof(job->request) };
	struct msghdr message = { .msg_iov = &part,
		                  .msg_iovlen = 1,
		                  .msg_control = control,
		                  .msg_controllen = sizeof(control) };

	/* On s390 the C library would go through socketcall(), which can do anything. */
	if (syscall(SYS_recvmsg, SOCKET_FD, &message, MSG_WAITALL) != sizeof(job->request))
		return false;

	const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	if (rights)
		memcpy(job->fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
	job->offsets = calloc(job->request.n_offsets + 1, sizeof(*job->offsets));
	return job->offsets && job->request.job < ARRAY_SIZE(jobs) &&
	       transfer(job->offsets, job->request.n_offsets * sizeof(*job->offsets), false);
}

/* With a refusal, no file is touched, and each job gets that for an answer. */
static bool serve(const struct pmud_error *refusal)
{
	int fds[HELPER_FILES_MAX] = { -1, -1 };
	_cleanup_(job_deinit) struct job job = { .fds = fds };
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error = {};

	if (!receive(&job))
		return false;

	int r = refusal ? error_set(&error, -EPERM, "%s", refusal->message)
	                : jobs[job.request.job](&job, &out, &error);

	if (r >= 0 && (out.failed || out.length > HELPER_REPLY_MAX))
		r = error_oom(&error);

	struct helper_reply reply = { r < 0,
		                      (uint32_t)(r < 0 ? strlen(error.message) : out.length) };

	return transfer(&reply, sizeof(reply), true) &&
	       transfer(r < 0 ? error.message : out.data, reply.size, true);
}

void symbol_parser_enter(int argc, char **argv)
{
	struct pmud_error refusal;

	if (argc != 1 || !text_equal(argv[0], HELPER_NAME))
		return;
	prctl(PR_SET_NAME, HELPER_NAME, 0, 0, 0);

	const bool is_confined = confine_self(&refusal) >= 0;

	while (serve(is_confined ? NULL : &refusal))
		continue;
	_exit(EXIT_SUCCESS);
}
