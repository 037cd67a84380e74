#include "daemon/api/reading-json.h"

#include "lib/base/array.h"
#include "lib/base/json-writer.h"

enum {
	BLOCK_SIZE = 32,
};

/*
 * Piece 0 opens the reading. Each event then has two pieces: one that opens its counter, and one
 * with its unit.
 */
enum {
	PIECES_PER_EVENT = 2
};

/* The last reason that an event's counter had, as JSON. Most readings have the same one. */
struct last_reason {
	const char *cause;
	struct counter_fault fault;
	struct buffer json;
};

void reading_json_deinit(struct reading_json *json)
{
	for (size_t i = 0; i < json->count; i++) {
		for (size_t event = 0;
		     json->templates[i].reasons && event < json->templates[i].n_events; event++)
			buffer_deinit(&json->templates[i].reasons[event].json);
		free(json->templates[i].reasons);
		buffer_deinit(&json->templates[i].text);
		free(json->templates[i].ends);
	}
	free(json->templates);
	buffer_deinit(&json->scratch);
	*json = (struct reading_json){};
}

static int template_init(struct reading_template *template, const struct profile *profile)
{
	struct buffer *text = &template->text;
	size_t *end = calloc(1 + profile->events.count * PIECES_PER_EVENT, sizeof(*end));

	if (!end)
		return -ENOMEM;
	template->ends = end;

	json_begin_object(text, NULL);
	json_write_string(text, "profile", profile->name);
	*end++ = text->length;

	for (size_t i = 0, n_shown = 0; i < profile->events.count; i++) {
		const struct pmud_event *event = &profile->events.events[i];

		if (!event->hidden) {
			buffer_puts(text, n_shown++ == 0 ? ",\"counters\":[{" : "},{");
			json_write_string(text, "event", event->name);
		}
		*end++ = text->length;

		counter_json_write_unit(text, event->scale, event->unit);
		*end++ = text->length;
	}
	buffer_room(text, BLOCK_SIZE);
	template->n_events = profile->events.count;
	template->profile = text->failed ? NULL : profile;
	return buffer_status(text);
}

static struct reading_template *template_for(struct reading_json *json,
                                             const struct profile *profile)
{
	for (size_t i = 0; i < json->count; i++)
		if (json->templates[i].profile == profile)
			return &json->templates[i];

	struct reading_template *template = ARRAY_APPEND(json->templates, json->count);

	return template && template_init(template, profile) == 0 ? template : NULL;
}

/* Copies whole blocks, which is faster than a call of memcpy(), and so may write past the end. */
static inline char *put_piece(char *cursor, const char *piece, size_t length)
{
	for (size_t i = 0; i < length; i += BLOCK_SIZE)
		memcpy(cursor + i, piece + i, BLOCK_SIZE);
	return cursor + length;
}

static bool has_same_reason(const struct last_reason *last, const struct counter_value *count)
{
	const struct counter_fault *fault = &count->raw.fault;

	return last->json.length > 0 && last->cause == count->cause &&
	       last->fault.cause == fault->cause && last->fault.verb == fault->verb &&
	       last->fault.cpu == fault->cpu && last->fault.code == fault->code;
}

static void write_reason(struct buffer *out, struct reading_template *template, size_t event,
                         const struct counter_value *count, bool for_tenant)
{
	if (!template->reasons)
		template->reasons = calloc(template->n_events, sizeof(*template->reasons));
	if (!template->reasons) {
		out->failed = true;
		return;
	}

	struct last_reason *last = &template->reasons[event];

	if (!has_same_reason(last, count)) {
		_cleanup_(buffer_deinit) struct buffer reason = {};

		counter_value_explain(count, &template->profile->events.events[event], &reason);
		last->cause = count->cause;
		last->fault = count->raw.fault;
		buffer_clear(&last->json);
		json_write_string(&last->json, "reason",
		                  for_tenant && strstr(buffer_text(&reason), FD_BUDGET_SHORTAGE)
		                          ? "pmud is " FD_BUDGET_SHORTAGE
		                          : buffer_text(&reason));
		out->failed |= reason.failed || last->json.failed;
	}
	buffer_putc(out, ',');
	buffer_append(out, buffer_text(&last->json), last->json.length);
}

static void write_metrics(struct buffer *out, const struct series_reading *reading)
{
	json_begin_array(out, "metrics");
	for (size_t i = 0; i < reading->profile->n_metrics; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "name", reading->profile->metrics[i].name);
		json_write_float(out, "value", reading->metrics[i]);
		counter_json_write_unit(out, reading->profile->metrics[i].scale,
		                        reading->profile->metrics[i].unit);
		if (reading->since_common_start[i])
			json_write_count(out, "sinceNs", reading->common_start_ns);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_waits(const struct reading_json *json, struct buffer *out,
                        const struct series *series)
{
	struct wait_row rows[WAIT_ROWS_MAX];

	wait_rows_write_json(out, rows, wait_totals_since(series_waits(series), NULL, rows),
	                     json->names, json->for_tenant);
	json_write_count(out, "waitsSinceNs", series->made_realtime_ns);
}

/* Writes all that comes before the counters. */
static void write_head(struct buffer *out, const struct reading_template *template,
                       const struct series *series, const struct series_reading *reading)
{
	char *cursor = buffer_room(out, template->ends[0] + series->path_length + COUNTER_SIZE_MAX);

	if (!cursor)
		return;
	cursor = put_piece(cursor, template->text.data, template->ends[0]);
	if (series->path_is_plain && !reading->profile->device) {
		cursor = mempcpy(PUT(cursor, ",\"cgroup\":\""), series->path, series->path_length);
		buffer_commit(out, put_count(PUT(cursor, "\",\"cgroupId\":"), series->cgroup_id));
	} else if (reading->profile->device) {
		buffer_commit(out, cursor);
		json_write_string(out, "device", reading->profile->device);
	} else {
		buffer_commit(out, cursor);
		json_write_path(out, "cgroup", series->path);
		json_write_count(out, "cgroupId", series->cgroup_id);
	}
	if (series->names)
		container_names_write_json(out, series->names);
	if (reading->cpu != TOTALS_SUM)
		json_write_count(out, "cpu", (uint64_t)reading->cpu);
	if (reading->gone)
		json_write_bool(out, "gone", true);
}

/* Writes all that comes after the counters. */
static void write_tail(const struct reading_json *json, struct buffer *out,
                       const struct series *series, const struct series_reading *reading)
{
	buffer_append(out, "}]", 2);
	if (reading->profile->n_metrics > 0)
		write_metrics(out, reading);
	if (json->with_waits && reading->cpu == TOTALS_SUM &&
	    event_list_has_run_delay(&reading->profile->events))
		write_waits(json, out, series);
	buffer_putc(out, '}');
}

/* The size of an event's two pieces. 0 if it is hidden, and so has no piece that opens it. */
static size_t size_of_pieces(const struct reading_template *template, size_t event)
{
	const size_t *before = &template->ends[event * PIECES_PER_EVENT];

	return before[1] == before[0] ? 0 : before[PIECES_PER_EVENT] - before[0];
}

/*
 * Writes the counters from the first, up to one that needs a reason or else the last. Returns the
 * index after that.
 */
static size_t write_counters(struct reading_json *json, struct buffer *out,
                             const struct reading_template *template,
                             const struct counter_value *counts, size_t first)
{
	const size_t n_events = template->n_events;
	const size_t *ends = template->ends;
	const char *text = template->text.data;
	char *cursor =
		buffer_room(out, template->text.length + (n_events - first) * COUNTER_SIZE_MAX);
	bool is_complete = true;
	size_t i = first;

	if (!cursor)
		return n_events;
	for (; i < n_events && is_complete; i++) {
		const size_t start = ends[i * PIECES_PER_EVENT];
		const size_t unit = ends[i * PIECES_PER_EVENT + 1];
		const size_t end = ends[i * PIECES_PER_EVENT + 2];

		/* It is hidden. */
		if (unit == start)
			continue;
		is_complete = counter_state_is_complete(counts[i].state);
		cursor = put_piece(cursor, text + start, unit - start);
		cursor = put_counter(cursor, &counts[i], &json->times);
		cursor = put_piece(cursor, text + unit, end - unit);
	}
	buffer_commit(out, cursor);
	return i;
}

static bool needs_reason(const struct reading_template *template, size_t event,
                         const struct counter_value *count)
{
	return !counter_state_is_complete(count->state) && size_of_pieces(template, event) > 0;
}

void reading_json_write(struct reading_json *json, struct buffer *out, const struct series *series,
                        const struct series_reading *reading)
{
	struct reading_template *template = template_for(json, reading->profile);

	if (!template) {
		out->failed = true;
		return;
	}
	write_head(out, template, series, reading);
	for (size_t next = 0; next < template->n_events;) {
		next = write_counters(json, out, template, reading->counts, next);
		if (needs_reason(template, next - 1, &reading->counts[next - 1]))
			write_reason(out, template, next - 1, &reading->counts[next - 1],
			             json->for_tenant);
	}
	write_tail(json, out, series, reading);
}

size_t reading_json_size(struct reading_json *json, const struct series *series,
                         const struct series_reading *reading)
{
	struct reading_template *template = template_for(json, reading->profile);
	struct buffer *rest = &json->scratch;
	size_t size = 0;

	if (!template)
		return 0;
	buffer_clear(rest);
	write_head(rest, template, series, reading);
	for (size_t i = 0; i < template->n_events; i++) {
		const struct counter_value *count = &reading->counts[i];

		if (size_of_pieces(template, i) == 0)
			continue;
		size += size_of_pieces(template, i) + counter_json_size(count, &json->times);
		if (!counter_state_is_complete(count->state))
			write_reason(rest, template, i, count, json->for_tenant);
	}
	write_tail(json, rest, series, reading);
	return rest->failed ? 0 : size + rest->length;
}
