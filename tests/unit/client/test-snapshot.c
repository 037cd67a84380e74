/* Decoding the replies of Read and Watch, as the C API shows the result. */
#include "tests/unit/support.h"

#include "lib/client/snapshot.h"

#include <math.h>
#include <sys/socket.h>

#define READING(members) "{'readings':[{'profile':'p','cgroup':'/a'," members "}]}"

/* Adds a reply with these parameters, in which ' stands for ". */
static int receive(struct pmud_snapshot **snapshot, const char *parameters)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	char reply[1024];
	const int size = snprintf(reply, sizeof(reply), "{'parameters':%s}", parameters) + 1;
	int fds[2];

	for (char *quote = reply; (quote = strchr(quote, '\''));)
		*quote = '"';
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
	assert_int_equal(write(fds[1], reply, (size_t)size), size);
	close(fds[1]);
	connection.fd = fds[0];
	return snapshot_receive(snapshot, &connection, NULL);
}

static void every_member_reaches_its_field(void **state)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

	assert_int_equal(
		receive(&snapshot,
	                "{'timeNs':1,'elapsedNs':2,'readings':[{'profile':'p','cgroup':'/a\\u00e9',"
	                "'cgroupId':3,'cpu':4,'gone':true,'counters':[{'event':'e','state':'"
	                "partial',"
	                "'value':5,'raw':6,'enabledNs':7,'runningNs':8,'sinceNs':9,'missedNs':10,"
	                "'scale':0.5,'unit':'MiB','reason':'why'}],"
	                "'metrics':[{'name':'m','value':0.25,'scale':100,'unit':'%','sinceNs':11}]}"
	                "]}"),
		0);

	const struct pmud_reading *reading = pmud_snapshot_reading(snapshot, 0);
	const struct pmud_counter *counter = pmud_reading_counter(reading, 0);
	const struct pmud_metric *metric = pmud_reading_metric(reading, 0);
	const int64_t numbers[] = { pmud_snapshot_time_ns(snapshot),
		                    pmud_snapshot_elapsed_ns(snapshot),
		                    reading->cgroup_id,
		                    reading->cpu,
		                    counter->value,
		                    counter->raw,
		                    counter->enabled_ns,
		                    counter->running_ns,
		                    counter->since_ns,
		                    counter->missed_ns,
		                    metric->since_ns };

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		assert_int_equal(numbers[i], i + 1);
	assert_string_equal(reading->cgroup, "/aé");
	assert_true(reading->gone && !reading->device);
	assert_int_equal(counter->state, PMUD_STATE_PARTIAL);
	assert_string_equal(counter->unit, "MiB");
	assert_string_equal(counter->reason, "why");
	assert_string_equal(metric->unit, "%");
	assert_true(counter->scale == 0.5 && metric->value == 0.25 && metric->scale == 100);
}

static void null_and_absent_numbers_are_unknown(void **state)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

	assert_int_equal(receive(&snapshot,
	                         READING("'counters':[{'event':'e','state':'paused','value':null}],"
	                                 "'metrics':[{'name':'m','value':null}]")),
	                 0);

	const struct pmud_reading *reading = pmud_snapshot_reading(snapshot, 0);
	const struct pmud_counter *counter = pmud_reading_counter(reading, 0);

	assert_true(pmud_snapshot_elapsed_ns(snapshot) == PMUD_UNKNOWN &&
	            reading->cpu == PMUD_UNKNOWN);
	assert_true(counter->value == PMUD_UNKNOWN && counter->raw == PMUD_UNKNOWN);
	assert_true(counter->scale == 1 && !counter->unit && !counter->reason);
	assert_true(isnan(pmud_reading_metric(reading, 0)->value));
}

static void unknown_members_and_kinds_of_reading_are_skipped(void **state)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

	assert_int_equal(
		receive(&snapshot,
	                "{'new':{'readings':[1]},'readings':[{'profile':'p','planet':'Mars'},"
	                "{'moon':['x'],'profile':'p','device':'d','counters':[{'error':-0.5,'event'"
	                ":"
	                "'e',"
	                "'state':'counted','value':5}],'metrics':[{'new':null,'name':'m','value':2}"
	                "]}]}"),
		0);

	const struct pmud_reading *reading = pmud_snapshot_reading(snapshot, 0);

	assert_null(pmud_snapshot_reading(snapshot, 1));
	assert_string_equal(reading->device, "d");
	assert_int_equal(pmud_reading_counter(reading, 0)->value, 5);
	assert_true(pmud_reading_metric(reading, 0)->value == 2);
}

static void an_unknown_or_missing_state_claims_nothing(void **state)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

	assert_int_equal(
		receive(&snapshot,
	                READING("'metrics':[{'name':'m','value':2}],'counters':["
	                        "{'event':'e','state':'guessed','value':5,'raw':5,'enabledNs':1},"
	                        "{'event':'e','value':5},"
	                        "{'event':'f','state':'counted','value':7}]")),
		0);

	const struct pmud_reading *reading = pmud_snapshot_reading(snapshot, 0);

	for (size_t i = 0; i < 2; i++) {
		const struct pmud_counter *counter = pmud_reading_counter(reading, i);

		assert_string_equal(counter->event, "e");
		assert_int_equal(counter->state, PMUD_STATE_UNSUPPORTED);
		assert_true(counter->value == PMUD_UNKNOWN && counter->raw == PMUD_UNKNOWN);
		assert_true(counter->enabled_ns == PMUD_UNKNOWN);
		assert_contains(counter->reason, "does not know");
	}
	assert_int_equal(pmud_reading_counter(reading, 2)->value, 7);
	assert_true(isnan(pmud_reading_metric(reading, 0)->value));
}

static void the_parts_of_an_interval_are_joined(void **state)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

	assert_int_equal(receive(&snapshot,
	                         "{'readings':[{'profile':'p','cgroup':'/z'}],'incomplete':true}"),
	                 0);
	assert_true(snapshot->decoder.incomplete);
	assert_int_equal(receive(&snapshot, READING("'new':1")), 0);
	assert_false(snapshot->decoder.incomplete);
	assert_string_equal(pmud_snapshot_reading(snapshot, 0)->cgroup, "/z");
	assert_string_equal(pmud_snapshot_reading(snapshot, 1)->cgroup, "/a");

	_cleanup_json_ json_t *json = snapshot_to_json(snapshot);
	_cleanup_free_ char *text = json_dumps(json, JSON_COMPACT);

	assert_string_equal(text, "{\"readings\":[{\"profile\":\"p\",\"cgroup\":\"/z\"},"
	                          "{\"profile\":\"p\",\"cgroup\":\"/a\",\"new\":1}]}");
}

static void a_malformed_reply_is_refused(void **state)
{
	static const char *const replies[] = {
		"{}",
		"{'readings':7}",
		"{'readings':[{'cgroup':'/a'}]}",
		READING("'counters':[{'state':'counted'}]"),
		READING("'counters':[{'event':'e','state':'counted','value':-1}]"),
		READING("'metrics':[{'value':1}]"),
	};

	for (size_t i = 0; i < sizeof(replies) / sizeof(*replies); i++) {
		_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;

		assert_int_equal(receive(&snapshot, replies[i]), -EBADMSG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_member_reaches_its_field),
		cmocka_unit_test(null_and_absent_numbers_are_unknown),
		cmocka_unit_test(unknown_members_and_kinds_of_reading_are_skipped),
		cmocka_unit_test(an_unknown_or_missing_state_claims_nothing),
		cmocka_unit_test(the_parts_of_an_interval_are_joined),
		cmocka_unit_test(a_malformed_reply_is_refused),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
