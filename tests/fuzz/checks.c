#include "checks.h"

#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/format/event-json.h"

#include <math.h>

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: ERROR: not true: %s\n", file, line, condition);
	abort();
}

void check_explained(int result, const struct pmud_error *error)
{
	CHECK(result >= 0 || error->message[0] != '\0');
}

void check_json(const char *text, size_t length)
{
	json_error_t fault;
	_cleanup_(json_decrefp) json_t *json =
		json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);

	if (!json)
		fprintf(stderr, "%s, at byte %d of %.*s\n", fault.text, fault.position, (int)length,
		        text);
	CHECK(json);
}

void check_diagnostics(const struct diagnostics *diagnostics)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	CHECK(!diagnostics_fatal(diagnostics) || diagnostics->count > 0);
	json_begin_array(&out, NULL);
	diagnostics_write_json(&out, "input", diagnostics);
	json_end_array(&out);
	check_json(out.data, out.length);
}

void check_events(const struct pmud_event_list *events)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *event = &events->events[i];

		CHECK(event->leader == i || (i > 0 && event->leader == event[-1].leader));
		CHECK(event->failure == 0 || event->failure_reason);
	}
	json_begin_object(&out, NULL);
	event_list_write_json(&out, events);
	json_end_object(&out);
	check_json(out.data, out.length);
}

void check_metric(const struct metric *metric, size_t n_events)
{
	static const double values[] = { 0, 1, 0x1p63, NAN };
	_cleanup_free_ double *quantities = calloc(n_events + 1, sizeof(*quantities));

	for (size_t i = 0; i < metric->n_inputs; i++)
		CHECK(metric->inputs[i] < n_events);
	for (size_t turn = 0; turn < ARRAY_SIZE(values); turn++) {
		const struct expression_span span = { .seconds = (double)turn, .cpus = 2 };

		for (size_t i = 0; i < n_events; i++)
			quantities[i] = values[(turn + i) % ARRAY_SIZE(values)];
		CHECK(!isinf(metric_evaluate(metric, quantities, &span)));
	}
}

static void check_part(const struct profile *part)
{
	check_events(&part->events);
	for (size_t i = 0; i < part->n_metrics; i++)
		check_metric(&part->metrics[i], part->events.count);
}

void check_profile(const struct profile *profile)
{
	static const char *const paths[] = { "/", "/system.slice/a\\x2db.service", "/a/b/\xff/d" };

	check_part(profile);
	for (size_t i = 0; i < profile->n_devices; i++)
		check_part(profile->devices[i]);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		match_cgroup(&profile->match, paths[i]);
}
