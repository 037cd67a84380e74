#include "cli/top/report-fetcher.h"

#include "cli/report/fetch.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"

#define ROUND_PAUSE_NS (5 * NS_PER_S)

enum {
	ROWS_MAX = 100
};

void report_fetcher_close(struct report_fetcher *fetcher)
{
	varlink_deinit(&fetcher->connection);
	free(fetcher->pattern);
	for (size_t i = 0; i < N_FETCHED_KINDS; i++)
		json_decref(fetcher->reports[i].json);
	*fetcher = (struct report_fetcher){ VARLINK_EMPTY, fetcher->invocation,
		                            .until_ns = fetcher->until_ns };
}

int report_fetcher_open(struct report_fetcher *fetcher, const char *cgroup, uint64_t span_ms)
{
	_cleanup_(buffer_deinit) struct buffer pattern = {};

	/* Escape what a pattern would treat specially. */
	for (const char *at = cgroup; *at != '\0'; at++) {
		if (strchr("*?[ '\"", *at) || (uint8_t)*at < ' ')
			buffer_printf(&pattern, "%%%02X", (unsigned)*at);
		else
			buffer_putc(&pattern, *at);
	}
	report_fetcher_close(fetcher);
	fetcher->pattern = buffer_take(&pattern);
	fetcher->span_ms = span_ms;
	return fetcher->pattern ? 0 : -ENOMEM;
}

uint64_t report_fetcher_deadline(const struct report_fetcher *fetcher, bool paused)
{
	const bool is_idle = (paused || fetcher->until_ns > 0) && fetcher->connection.fd < 0 &&
	                     fetcher->n_calls >= N_FETCHED_KINDS;

	return !fetcher->pattern || is_idle ? UINT64_MAX : fetcher->deadline_ns;
}

struct time_window report_fetcher_window(const struct report_fetcher *fetcher)
{
	const uint64_t span_ns = fetcher->span_ms * NS_PER_MS;

	if (fetcher->until_ns == 0)
		return (struct time_window){ .span_ns = span_ns };
	return (struct time_window){ span_ns > 0 && span_ns < fetcher->until_ns
		                             ? fetcher->until_ns - span_ns
		                             : 1,
		                     .to_ns = fetcher->until_ns };
}

/* NULL after a failure. */
static json_t *read_from_file(const struct report_fetcher *fetcher, enum sample_kind kind,
                              struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const struct report_options options = { .kind = kind, .rows = ROWS_MAX };
	struct invocation invocation = *fetcher->invocation;

	invocation.window = report_fetcher_window(fetcher);
	if (report_fetch(&invocation, fetcher->pattern, &options, &text, error) < 0)
		return NULL;
	return json_loadb(text.data, text.length, 0, NULL);
}

static int request_report(struct report_fetcher *fetcher, const char *method,
                          struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};
	const struct time_window window = report_fetcher_window(fetcher);

	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "cgroup", fetcher->pattern);
	time_window_write_for_samples(&window, &parameters);
	json_write_count(&parameters, "limit", ROWS_MAX);
	json_end_object(&parameters);
	fetcher->deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + VARLINK_TIMEOUT_MS * NS_PER_MS;
	return varlink_start_call(&fetcher->connection, fetcher->invocation->socket, method,
	                          &parameters, false, error);
}

void report_fetcher_advance(struct report_fetcher *fetcher, bool paused)
{
	/* Stacks come first, since the overview starts with them. */
	const size_t kind = (SAMPLE_STACKS + fetcher->n_calls) % N_FETCHED_KINDS;
	struct fetched_report *report = &fetcher->reports[kind];
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const bool is_due = now_ns >= report_fetcher_deadline(fetcher, paused);
	_cleanup_json_ json_t *reply = NULL;
	struct pmud_error error = {};

	if (fetcher->invocation->input && is_due) {
		reply = read_from_file(fetcher, (enum sample_kind)kind, &error);
	} else if (fetcher->connection.fd < 0) {
		if (!is_due || request_report(fetcher, sample_kinds[kind].method, &error) == 0)
			return;
	} else if (varlink_reply_is_ready(&fetcher->connection)) {
		varlink_receive(&fetcher->connection, &reply, &error);
	} else if (is_due) {
		error_format(&error, "pmud has not answered in time");
	} else {
		return;
	}

	if (!paused || fetcher->n_calls < N_FETCHED_KINDS) {
		json_decref(report->json);
		*report = (struct fetched_report){ TAKE(reply), error };
	}
	varlink_deinit(&fetcher->connection);
	fetcher->n_calls++;
	fetcher->deadline_ns =
		fetcher->n_calls % N_FETCHED_KINDS == 0 ? now_ns + ROUND_PAUSE_NS : now_ns;
}
