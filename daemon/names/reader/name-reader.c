#include "daemon/names/reader/name-reader.h"

#include "daemon/names/reader/engine-files.h"
#include "daemon/names/reader/kubelet-logs.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
	PAUSE_MIN_MS = 20,
	PAUSE_MAX_MS = 1000,
	/* After a look that is slow, as at a huge directory, it pauses this many times as long. */
	PAUSE_FACTOR = 10
};

static bool drop_privileges(void)
{
	const bool can_search = capability_held(CAP_DAC_READ_SEARCH);
	const uint32_t kept = can_search ? CAP_DAC_READ_SEARCH : CAP_DAC_OVERRIDE;

	for (uint32_t capability = 0; capability <= CAP_LAST_CAP; capability++)
		if (capability != kept && capability_drop(capability) < 0)
			return false;
	return prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0;
}

/* Takes those that have come. Returns false if the daemon has gone, or memory has run out. */
static bool receive_requests(struct wanted_names *wanted)
{
	struct name_request request;
	ssize_t n = 0;

	while ((n = recv(STDIN_FILENO, &request, sizeof(request), MSG_DONTWAIT)) == sizeof(request))
		if (wanted_names_apply(wanted, &request) < 0)
			return false;
	if (n >= 0 || errno != EAGAIN)
		return false;
	wanted_names_sort(wanted);
	return true;
}

static bool send_answers(struct wanted_names *wanted)
{
	for (size_t i = 0; i < wanted->count; i++) {
		struct wanted_name *item = &wanted->items[i];

		if (!item->needs_answer)
			continue;

		struct name_answer answer = { .token = item->request.token,
			                      .type = item->request.type };

		for (size_t which = 0; which < N_CONTAINER_NAMES; which++)
			snprintf(answer.names[which], sizeof(answer.names[which]), "%s",
			         item->names.of[which] ?: "");
		if (write(STDIN_FILENO, &answer, sizeof(answer)) < 0)
			return false;
		item->needs_answer = false;
	}
	return true;
}

static void serve(void)
{
	struct pollfd daemon = { .fd = STDIN_FILENO, .events = POLLIN };
	struct wanted_names wanted = {};
	struct kubelet_logs logs = {};
	struct engine_files files = {};
	int pause_ms = PAUSE_MAX_MS;

	while (poll(&daemon, 1, pause_ms) == 0 || receive_requests(&wanted)) {
		const uint64_t began_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

		kubelet_logs_read(&logs, &wanted);
		engine_files_read(&files, &wanted);
		if (!send_answers(&wanted))
			return;

		const uint64_t took_ms =
			(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / NS_PER_MS;

		pause_ms = wanted.has_new ? PAUSE_MIN_MS : MIN(pause_ms * 3 / 2, PAUSE_MAX_MS);
		pause_ms = MAX(pause_ms, (int)took_ms * PAUSE_FACTOR);
		wanted.has_new = false;
	}
}

void name_reader_enter(int argc, char **argv)
{
	if (argc != 1 || !text_equal(argv[0], NAME_READER_NAME))
		return;
	if (prctl(PR_SET_NAME, NAME_READER_NAME, 0, 0, 0) == 0 && drop_privileges())
		serve();
	_exit(EXIT_SUCCESS);
}
