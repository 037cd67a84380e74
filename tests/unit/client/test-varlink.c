/* What a client is told when a call fails. */
#include "tests/unit/support.h"

#include "lib/client/varlink.h"

#include <sys/socket.h>

static void expect(const char *reply, size_t size, const char *message)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	struct pmud_error error = {};
	json_t *parameters = NULL;
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
	link = (struct varlink){ .fd = fds[0],
		                 .path = strdup("x"),
		                 .timeout_ms = VARLINK_TIMEOUT_MS };
	assert_int_equal(write(fds[1], reply, size), size);
	close(fds[1]);
	assert_true(varlink_call(&link, "a.b.C", &parameters, &error) < 0);
	assert_contains(error.message, message);
}

static void an_error_gives_its_reason_or_else_its_name(void **state)
{
	static const char given[] = "{\"error\":\"a.b.E\",\"parameters\":{\"reason\":\"why\"}}";
	static const char empty[] = "{\"error\":\"a.b.E\",\"parameters\":{\"reason\":\"\"}}";

	expect(given, sizeof(given), "why");
	expect(empty, sizeof(empty), "a.b.E");
}

static void a_daemon_that_hangs_up_is_looked_for_in_the_journal(void **state)
{
	expect("{", 1, "journalctl -u pmud");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_error_gives_its_reason_or_else_its_name),
		cmocka_unit_test(a_daemon_that_hangs_up_is_looked_for_in_the_journal),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
