#include "daemon/history/store-status.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"

#include <inttypes.h>

static const char *advice_for(int result)
{
	switch (result) {
	case -EPROTONOSUPPORT:
		return "it is left untouched; upgrade pmud, or move the file away";
	case -EWOULDBLOCK:
		return "give each daemon a --state of its own";
	default:
		return "counting goes on, and the newest intervals wait in memory";
	}
}

static const char *state_of(const struct write_queue *queue)
{
	if (queue->hangs)
		return "hanging";
	return queue->report.result < 0 ? "failing" : "recording";
}

static void add_problems(const struct write_queue *queue, const struct pmud_error *reason,
                         struct diagnostics *problems)
{
	const struct writer_report *report = &queue->report;

	if (reason->message[0] != '\0')
		diagnostics_add(problems, SEVERITY_ERROR, 0,
		                "the history is not being written: %s; %s", reason->message,
		                advice_for(queue->hangs ? 0 : report->result));
	else if (report->upkeep_error.message[0] != '\0')
		diagnostics_add(problems, SEVERITY_ERROR, 0,
		                "the history cannot be kept within Retention= and DiskMax=: %s",
		                report->upkeep_error.message);
	if (report->set_aside.message[0] != '\0')
		diagnostics_warn(problems, 0, "%s", report->set_aside.message);
	if (queue->n_lost > 0)
		diagnostics_warn(problems, 0,
		                 "intervals that could not be written are missing from the "
		                 "history: %" PRIu64,
		                 queue->n_lost);
}

void store_status_write(const struct write_queue *queue, uint64_t interval_ns, struct buffer *out,
                        struct diagnostics *problems)
{
	struct pmud_error reason = {};

	if (queue->hangs)
		error_format(&reason,
		             "the disk of %s hangs, and has not answered for %" PRIu64 " s",
		             queue->directory,
		             (clock_now_ns(CLOCK_MONOTONIC) - queue->alive_ns) / NS_PER_S);
	else if (queue->report.result < 0)
		reason = queue->report.error;
	add_problems(queue, &reason, problems);

	json_begin_object(out, "history");
	json_write_string(out, "state", state_of(queue));
	if (reason.message[0] != '\0')
		json_write_string(out, "reason", reason.message);
	json_write_path(out, "directory", queue->directory);
	json_write_count(out, "bytes", queue->report.bytes);
	json_write_count(out, "maximum", queue->limits.bytes_max);
	json_write_count(out, "retentionNs", queue->limits.retention_ns);
	json_write_count(out, "intervalNs", interval_ns);
	if (queue->report.oldest_ns > 0)
		json_write_count(out, "oldestNs", queue->report.oldest_ns);
	json_write_count(out, "queuedBytes", queue->bytes);
	json_write_count(out, "lostIntervals", queue->n_lost);
	json_end_object(out);
}

void store_status_write_off(const char *reason, struct buffer *out)
{
	json_begin_object(out, "history");
	json_write_string(out, "state", "off");
	json_write_string(out, "reason", reason);
	json_end_object(out);
}
