#include "lib/history/counter-query.h"

#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/history/counter-walk.h"

#include <sys/param.h>

enum {
	/* As in Watch, one interval is split only past this size. */
	INTERVAL_PART_SIZE = 8 * 1024 * 1024
};

struct counter_answer {
	struct history_db *db;
	const struct counter_query *query;
	/* The reply that is being written. Its array of intervals is open. */
	struct buffer out;
	uint64_t n_intervals;
};

static void counter_answer_deinit(struct counter_answer *answer)
{
	buffer_deinit(&answer->out);
}

static void write_unit(struct buffer *out, double scale, const char *unit)
{
	if (unit[0] != '\0' || scale != 1)
		json_write_float(out, "scale", scale);
	if (unit[0] != '\0')
		json_write_string(out, "unit", unit);
}

static void write_counter(struct buffer *out, const struct layout_event *event,
                          const struct counter_status *status, const uint64_t *fields)
{
	json_begin_object(out, NULL);
	json_write_string(out, "event", event->name);
	json_write_string(out, "state", pmud_state_name(counter_status_state(status)));
	if (status->flags & STATUS_HAS_VALUE) {
		json_write_count(out, "value", fields[FIELD_VALUE]);
		json_write_count(out, "raw", fields[FIELD_RAW]);
	} else {
		json_write_null(out, "value");
	}
	if (status->flags & (STATUS_HAS_TIMES | STATUS_HAS_SPAN))
		json_write_count(out, "enabledNs", fields[FIELD_ENABLED_NS]);
	if (status->flags & STATUS_HAS_TIMES)
		json_write_count(out, "runningNs", fields[FIELD_RUNNING_NS]);
	if (status->flags & STATUS_HAS_MISSED)
		json_write_count(out, "missedNs", fields[FIELD_MISSED_NS]);
	write_unit(out, event->scale, event->unit);
	if (!counter_state_is_complete(counter_status_state(status)))
		json_write_string(out, "reason", status->reason);
	json_end_object(out);
}

static void write_metrics(struct buffer *out, const struct counter_sum *sum, uint32_t n_cpus)
{
	const struct counter_layout *layout = sum->layout;
	double values[PROFILE_METRICS_MAX];

	counter_sum_evaluate(sum, n_cpus, values);
	json_begin_array(out, "metrics");
	for (size_t i = 0; i < layout->n_metrics; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "name", layout->metrics[i].name);
		json_write_float(out, "value", values[i]);
		write_unit(out, layout->metrics[i].scale, layout->metrics[i].unit);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_neighbour(struct buffer *out, const char *behind)
{
	_cleanup_(container_names_deinit) struct container_names names = {};
	const char *end = strchrnul(behind, '\n');
	_cleanup_free_ char *path = strndup(behind, (size_t)(end - behind));

	out->failed |= !path || (*end != '\0' && container_names_decode(&names, end + 1) < 0);
	json_write_path(out, "cgroup", path ?: "");
	container_names_write_brief_json(out, &names);
}

static void write_waits(struct buffer *out, const struct counter_sum *sum)
{
	json_begin_array(out, "waits");
	for (size_t i = 0; i < sum->n_waits; i++) {
		json_begin_object(out, NULL);
		json_write_string(out, "cause", sum->waits[i].cause);
		if (*sum->waits[i].behind != '\0')
			write_neighbour(out, sum->waits[i].behind);
		json_write_count(out, "ns", sum->waits[i].ns);
		json_end_object(out);
	}
	json_end_array(out);
}

static void write_reading(struct buffer *out, const struct counter_sum *sum, uint32_t n_cpus)
{
	const struct counter_layout *layout = sum->layout;

	json_begin_object(out, NULL);
	json_write_string(out, "profile", layout->profile);
	if (history_cgroup_is_device(sum->cgroup)) {
		json_write_string(out, "device", sum->cgroup->path);
	} else {
		json_write_path(out, "cgroup", sum->cgroup->path);
		json_write_count(out, "cgroupId", sum->cgroup_id);
		container_names_write_json(out, &sum->cgroup->names);
	}
	if (sum->gone)
		json_write_bool(out, "gone", true);

	json_begin_array(out, "counters");
	for (size_t i = 0; i < layout->n_events; i++)
		if (!layout->events[i].hidden)
			write_counter(out, &layout->events[i], &sum->statuses[i],
			              sum->fields + i * N_COUNTER_FIELDS);
	json_end_array(out);
	if (layout->n_metrics > 0)
		write_metrics(out, sum, n_cpus);
	if (sum->n_waits > 0)
		write_waits(out, sum);
	json_end_object(out);
}

static void begin_reply(struct counter_answer *answer)
{
	buffer_clear(&answer->out);
	json_begin_object(&answer->out, NULL);
	json_begin_array(&answer->out, "intervals");
}

static int send_reply(struct counter_answer *answer, bool continues)
{
	json_end_object(&answer->out);
	if (answer->out.failed)
		return error_oom(&answer->db->error);

	const int r = answer->query->reply(answer->query->userdata, &answer->out, continues);

	begin_reply(answer);
	return r;
}

static int send_part(struct counter_answer *answer)
{
	json_end_array(&answer->out);
	return send_reply(answer, true);
}

static void begin_interval(struct counter_answer *answer, const struct counter_interval *interval)
{
	const struct timeline *timeline = &answer->db->timeline;
	struct buffer *out = &answer->out;

	json_begin_object(out, NULL);
	json_write_count(out, "fromNs", timeline_date_of_start(timeline, interval->bounds.from_ns));
	json_write_count(out, "timeNs", timeline_date_of_end(timeline, interval->bounds.to_ns));
	json_write_count(out, "elapsedNs", interval->elapsed_ns);
	json_begin_array(out, "readings");
}

static void end_interval(struct buffer *out, bool incomplete)
{
	json_end_array(out);
	if (incomplete)
		json_write_bool(out, "incomplete", true);
	json_end_object(out);
}

/* The selection's cgroups are sorted, so their addresses are. */
static int compare_sums(const void *left, const void *right)
{
	const struct counter_sum *a = *(struct counter_sum *const *)left;
	const struct counter_sum *b = *(struct counter_sum *const *)right;

	if (a->cgroup != b->cgroup)
		return a->cgroup < b->cgroup ? -1 : 1;
	return strcmp(a->layout->profile, b->layout->profile);
}

static int write_interval(void *userdata, const struct counter_interval *interval)
{
	struct counter_answer *answer = userdata;
	const size_t part_size = answer->query->part_size > 0 ? answer->query->part_size : SIZE_MAX;
	int r = 0;

	if (interval->n_sums == 0)
		return 0;
	if (answer->out.length > part_size)
		r = send_part(answer);

	qsort(interval->sums, interval->n_sums, sizeof(struct counter_sum *), compare_sums);
	begin_interval(answer, interval);
	for (size_t i = 0; r == 0 && i < interval->n_sums; i++) {
		if (answer->out.length > MAX(part_size, INTERVAL_PART_SIZE)) {
			end_interval(&answer->out, true);
			r = send_part(answer);
			begin_interval(answer, interval);
		}
		write_reading(&answer->out, interval->sums[i], interval->bounds.n_cpus);
	}
	end_interval(&answer->out, false);
	answer->n_intervals++;
	return r;
}

/* Whether the pattern names anything, at any time. */
static int is_known(struct history_db *db, struct history_scope scope)
{
	_cleanup_(history_selection_deinit) struct history_selection selection = {};

	scope.from_ns = scope.to_ns = 0;

	const int r = history_select(db, &scope, &selection);

	return r < 0 ? r : selection.count > 0;
}

static void write_notes(struct buffer *out, const struct counter_walk *walk)
{
	json_begin_array(out, "notes");
	history_db_write_notes(walk->db, out);
	if (walk->met_evicted)
		json_write_string(out, NULL,
		                  "some of these counters are no longer kept, for lack of room "
		                  "under DiskMax=");
	json_end_array(out);
}

static uint64_t choose_step(const struct counter_query *query,
                            const struct history_selection *selection, uint64_t oldest_ns,
                            uint64_t newest_ns)
{
	const uint64_t from_ns = MAX(selection->from_ns, oldest_ns);
	const uint64_t to_ns = MIN(selection->to_ns, newest_ns);

	if (query->step_ns > 0 || query->intervals_max == 0 || from_ns >= to_ns)
		return query->step_ns;

	/* A little over the most does not call for the next longer step. */
	const uint64_t least_ns = (to_ns - from_ns) / query->intervals_max;

	return counter_round_step(least_ns - least_ns / 50);
}

int counter_query_run(struct history_db *db, const struct counter_query *query)
{
	const struct history_filter chunks = { HISTORY_COUNTERS, .cgroup = HISTORY_HOST };
	_cleanup_(history_selection_deinit) struct history_selection selection = {};
	_cleanup_(counter_answer_deinit) struct counter_answer answer = { .db = db,
		                                                          .query = query };
	_cleanup_(counter_walk_deinit) struct counter_walk walk = { db, &selection,
		                                                    .with_waits = query->with_waits,
		                                                    write_interval, &answer };
	uint64_t oldest_ns = 0;
	uint64_t newest_ns = 0;
	int r = history_select(db, &query->scope, &selection);

	if (r >= 0)
		r = history_blocks_bounds(db, &chunks, &oldest_ns, &newest_ns);
	if (r < 0 && r != -ENODATA)
		return r;

	walk.step_ns = choose_step(query, &selection, oldest_ns, newest_ns);
	begin_reply(&answer);
	r = counter_walk_selection(&walk);
	if (r != 0)
		return r;

	const int known = selection.count > 0 ? 1 : is_known(db, query->scope);

	if (known < 0)
		return known;
	json_end_array(&answer.out);
	if (walk.step_ns > 0 && walk.step_ns != COUNTER_STEP_WHOLE)
		json_write_count(&answer.out, "stepNs", walk.step_ns);
	if (oldest_ns < newest_ns) {
		json_write_count(&answer.out, "oldestNs",
		                 timeline_date_of_start(&db->timeline, oldest_ns));
		json_write_count(&answer.out, "newestNs",
		                 timeline_date_of_end(&db->timeline, newest_ns));
	}
	json_write_bool(&answer.out, "known", known);
	write_notes(&answer.out, &walk);
	return send_reply(&answer, false);
}
