#include "cli/top/samples.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"

#define REST_NS (5 * NS_PER_S)

enum {
	ROWS_MAX = 100
};

static const struct call_row {
	enum sample_kind kind;
	const char *method;
} calls[] = {
	{ SAMPLE_STACKS, "io.pmud.reports.Stacks" },
	{ SAMPLE_MEMORY, "io.pmud.reports.Memory" },
	{ SAMPLE_BRANCHES, "io.pmud.reports.Branches" },
};

void samples_close(struct samples *samples)
{
	varlink_deinit(&samples->link);
	free(samples->pattern);
	for (size_t i = 0; i < N_SAMPLE_KINDS; i++)
		json_decref(samples->reports[i].json);
	*samples = (struct samples){ VARLINK_EMPTY, .socket = samples->socket };
}

int samples_open(struct samples *samples, const char *cgroup, uint64_t span_ms)
{
	_cleanup_(buffer_deinit) struct buffer pattern = {};

	for (const char *at = cgroup; *at != '\0'; at++) {
		if (strchr("*?[ '\"", *at) || (uint8_t)*at < ' ')
			buffer_printf(&pattern, "%%%02X", (unsigned)*at);
		else
			buffer_putc(&pattern, *at);
	}
	samples_close(samples);
	samples->pattern = buffer_take(&pattern);
	samples->span_ms = span_ms;
	return samples->pattern ? 0 : -ENOMEM;
}

uint64_t samples_deadline(const struct samples *samples, bool paused)
{
	const bool is_at_rest =
		paused && samples->link.fd < 0 && samples->turn >= ARRAY_SIZE(calls);

	return !samples->pattern || is_at_rest ? UINT64_MAX : samples->deadline_ns;
}

static int ask(struct samples *samples, const char *method, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "cgroup", samples->pattern);
	if (samples->span_ms > 0)
		json_write_count(&parameters, "sinceMs", samples->span_ms);
	json_write_count(&parameters, "limit", ROWS_MAX);
	json_end_object(&parameters);
	samples->deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + VARLINK_TIMEOUT_MS * NS_PER_MS;
	return request_start(&samples->link, samples->socket, method, &parameters, false, error);
}

void samples_advance(struct samples *samples, bool paused)
{
	const struct call_row *call = &calls[samples->turn % ARRAY_SIZE(calls)];
	struct sample_report *report = &samples->reports[call->kind];
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const bool is_due = now_ns >= samples_deadline(samples, paused);
	_cleanup_json_ json_t *reply = NULL;
	struct pmud_error error = {};

	if (samples->link.fd < 0) {
		if (!is_due || ask(samples, call->method, &error) == 0)
			return;
	} else if (request_is_ready(&samples->link)) {
		varlink_receive(&samples->link, &reply, &error);
	} else if (is_due) {
		error_format(&error, "pmud has not answered in time");
	} else {
		return;
	}

	if (!paused || samples->turn < ARRAY_SIZE(calls)) {
		json_decref(report->json);
		*report = (struct sample_report){ TAKE(reply), error };
	}
	varlink_deinit(&samples->link);
	samples->deadline_ns = ++samples->turn % ARRAY_SIZE(calls) == 0 ? now_ns + REST_NS : now_ns;
}
