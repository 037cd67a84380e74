#include "lib/symbol/parser/symbol-parser.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/sandbox.h"
#include "lib/base/text.h"
#include "lib/symbol/parser/handlers.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
	SOCKET_FD = STDIN_FILENO
};

static int (*const handlers[])(struct parser_call *, struct buffer *, struct pmud_error *) = {
	[PARSER_IDENTIFY] = handle_identify,
	[PARSER_ELF_SYMBOLS] = handle_elf_symbols,
	[PARSER_ELF_SRCLINES] = handle_elf_srclines,
	[PARSER_ELF_INLINES] = handle_elf_srclines,
	[PARSER_DEBUG_SYMBOLS] = handle_elf_symbols,
	[PARSER_KALLSYMS] = handle_kallsyms,
	[PARSER_PERF_MAP] = handle_perf_map,
	[PARSER_EXTRACT_SYMBOLS] = handle_extract_symbols,
	[PARSER_EXTRACT_LINES] = handle_extract_lines,
	[PARSER_UNWIND_TABLE] = handle_unwind_table,
};

static void parser_call_deinit(struct parser_call *call)
{
	for (size_t i = 0; i < PARSER_FILES_MAX; i++)
		closep(&call->fds[i]);
	free(call->offsets);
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

static bool receive_call(struct parser_call *call)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(PARSER_FILES_MAX * sizeof(int))] = {};
	struct iovec part = { &call->request, sizeof(call->request) };
	struct msghdr message = { .msg_iov = &part,
		                  .msg_iovlen = 1,
		                  .msg_control = control,
		                  .msg_controllen = sizeof(control) };

	/*
	 * On s390 the C library would go through socketcall(), which seccomp cannot allow without
	 * allowing the other socket calls too.
	 */
	if (syscall(SYS_recvmsg, SOCKET_FD, &message, MSG_WAITALL) != sizeof(call->request))
		return false;

	const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	if (rights)
		memcpy(call->fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
	call->offsets = calloc(call->request.n_offsets + 1, sizeof(*call->offsets));
	return call->offsets && call->request.op < ARRAY_SIZE(handlers) &&
	       transfer(call->offsets, call->request.n_offsets * sizeof(*call->offsets), false);
}

/*
 * Handles one request. If the sandbox could not be set up, no file is touched, and the reply is
 * sandbox_error.
 */
static bool serve_call(const struct pmud_error *sandbox_error)
{
	_cleanup_(parser_call_deinit) struct parser_call call = { .fds = { -1, -1, -1 } };
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error = {};

	if (!receive_call(&call))
		return false;

	int r = sandbox_error ? error_set(&error, -EPERM, "%s", sandbox_error->message)
	                      : handlers[call.request.op](&call, &out, &error);

	if (r >= 0 && (out.failed || out.length > PARSER_REPLY_MAX))
		r = error_oom(&error);

	struct parser_reply reply = { r < 0,
		                      (uint32_t)(r < 0 ? strlen(error.message) : out.length) };

	return transfer(&reply, sizeof(reply), true) &&
	       transfer(r < 0 ? error.message : out.data, reply.size, true);
}

void symbol_parser_enter(int argc, char **argv)
{
	struct pmud_error sandbox_error;

	if (argc != 1 || !text_equal(argv[0], PARSER_NAME))
		return;
	prctl(PR_SET_NAME, PARSER_NAME, 0, 0, 0);

	const bool is_confined = sandbox_enter(&sandbox_error) >= 0;

	while (serve_call(is_confined ? NULL : &sandbox_error))
		continue;
	_exit(EXIT_SUCCESS);
}
