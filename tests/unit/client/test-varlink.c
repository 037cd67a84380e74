/* How a client receives replies, and what it is told when a call fails. */
#include "tests/unit/support.h"

#include "lib/client/varlink.h"

#include <sys/socket.h>

static void expect(const char *reply, size_t size, const char *message)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	struct pmud_error error = {};
	json_t *parameters = NULL;
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
	connection = (struct varlink){ .fd = fds[0],
		                       .path = strdup("x"),
		                       .timeout_ms = VARLINK_TIMEOUT_MS };
	assert_int_equal(write(fds[1], reply, size), size);
	close(fds[1]);
	assert_true(varlink_call(&connection, "a.b.C", &parameters, &error) < 0);
	assert_contains(error.message, message);
}

static void an_error_gives_its_reason_or_else_its_name(void **state)
{
	static const char given[] = "{\"error\":\"a.b.E\",\"parameters\":{\"reason\":\"why\"}}";
	static const char empty[] = "{\"error\":\"a.b.E\",\"parameters\":{\"reason\":\"\"}}";
	static const char last[] = "{\"parameters\":{\"reason\":\"why\"},\"error\":\"a.b.E\"}";

	expect(given, sizeof(given), "why");
	expect(last, sizeof(last), "why");
	expect(empty, sizeof(empty), "a.b.E");
}

static void a_daemon_that_hangs_up_is_looked_for_in_the_journal(void **state)
{
	expect("{", 1, "journalctl -u pmud");
}

static void replies_are_ready_only_once_whole_and_end_their_calls_in_order(void **state)
{
	static const char head[] =
		"{\"parameters\":{\"n\":1},\"continues\":true}\0{\"parameters\":";
	static const char tail[] = "{\"n\":2}}\0{\"parameters\":{\"n\":3}}";
	static const size_t pending_after[] = { 2, 1, 0 };
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
	connection.fd = fds[0];
	assert_int_equal(varlink_send(&connection, "a.b.C", "{}", true, NULL), 0);
	assert_int_equal(varlink_send(&connection, "a.b.D", "{}", true, NULL), 0);
	assert_int_equal(write(fds[1], head, sizeof(head) - 1), sizeof(head) - 1);
	for (size_t i = 0; i < 3; i++) {
		_cleanup_json_ json_t *reply = NULL;

		if (i == 1) {
			assert_false(varlink_reply_is_ready(&connection));
			assert_int_equal(write(fds[1], tail, sizeof(tail)), sizeof(tail));
		}
		assert_true(varlink_reply_is_ready(&connection));
		assert_int_equal(varlink_receive(&connection, &reply, NULL), 0);
		assert_int_equal(json_integer_value(json_object_get(reply, "n")), i + 1);
		assert_int_equal(connection.n_pending, pending_after[i]);
	}
	close(fds[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_error_gives_its_reason_or_else_its_name),
		cmocka_unit_test(a_daemon_that_hangs_up_is_looked_for_in_the_journal),
		cmocka_unit_test(replies_are_ready_only_once_whole_and_end_their_calls_in_order),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
