/* Tells the user what a selection of samples covers, and what it lacks. */
#include "lib/base/error.h"
#include "lib/base/timestamp.h"
#include "lib/history/sample-selection.h"

#include <inttypes.h>
#include <sys/param.h>

struct note_writer {
	struct sample_selection *selection;
	bool failed;
};

#define note(writer, ...) \
	((writer)->failed |= text_list_add_once(&(writer)->selection->notes, __VA_ARGS__) < 0)

static double seconds(uint64_t ns)
{
	return (double)ns / (double)NS_PER_S;
}

static struct timestamp_text format_bounds(const struct timeline *timeline, uint64_t from_ns,
                                           uint64_t to_ns)
{
	return timestamp_format_range(timeline_date_of_start(timeline, from_ns),
	                              timeline_date_of_end(timeline, to_ns));
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* The bounds are in every report. A sentence is for when they are far from those that were given.
 */
static void note_bounds(struct note_writer *writer)
{
	const struct sample_selection *selection = writer->selection;
	const struct history_scope *scope = &selection->request.scope;
	const struct timeline *timeline = &selection->db->timeline;
	const uint64_t from_ns = scope->from_ns > 0 ? timeline_from_date(timeline, scope->from_ns)
	                                            : selection->from_ns;
	const uint64_t to_ns =
		scope->to_ns > 0 ? timeline_from_date(timeline, scope->to_ns) : selection->to_ns;
	const uint64_t most_ns =
		MAX(distance(from_ns, selection->from_ns), distance(to_ns, selection->to_ns));
	const struct timestamp_text bounds =
		format_bounds(timeline, selection->from_ns, selection->to_ns);

	if (most_ns > selection->longest_ns)
		note(writer, "Samples of this time are kept only from %s.", bounds.text);
	else if (most_ns > MAX(NS_PER_S, distance(to_ns, from_ns) / 10))
		note(writer, "This covers %s, since that time is kept in windows of up to %.0f s.",
		     bounds.text, seconds(selection->longest_ns));
}

static void note_time(struct note_writer *writer, const char *name,
                      const struct sample_window *host)
{
	const uint64_t span_ns = writer->selection->to_ns - writer->selection->from_ns;
	const uint64_t off_ns = span_ns - MIN(span_ns, host->sums[WINDOW_SAMPLED_NS]);
	/* A pull has parts of the cgroups' windows, but the host's only whole. */
	const uint64_t rounding_ns =
		writer->selection->request.is_pull ? writer->selection->longest_ns : 0;

	if (off_ns > rounding_ns + MIN(span_ns / 100, 60 * NS_PER_S))
		note(writer,
		     "Nothing is kept of %s for %.1f s of this time, in which pmud or the host was "
		     "down, or it was not sampled or recorded.",
		     name, seconds(off_ns));
	if (host->sums[WINDOW_WAITED_NS] > span_ns / 100)
		note(writer,
		     "Other events kept %s off the hardware for up to %.1f s on a CPU; the sums "
		     "lack whatever ran there meanwhile.",
		     name, seconds(MIN(host->sums[WINDOW_WAITED_NS], span_ns)));
	if (host->sums[WINDOW_PAUSED_NS] > 0)
		note(writer, "Sampling of %s paused for %.1f s, while the hardware was held.", name,
		     seconds(host->sums[WINDOW_PAUSED_NS]));
}

static void note_losses(struct note_writer *writer, const char *name,
                        const struct sample_window *host)
{
	if (host->flags & WINDOW_MULTIPLEXED)
		note(writer,
		     "%s was multiplexed with other events for some of this time, and the periods "
		     "of the samples from then are scaled up.",
		     name);
	if (host->sums[WINDOW_LOST] > 0)
		note(writer, "Some of the host's samples of %s were lost, perhaps some of these.",
		     name);
	if (host->sums[WINDOW_THROTTLED] > 0)
		note(writer, "The kernel throttled %s.", name);
	if (host->problem)
		note(writer, "Sampling was incomplete: %s.", host->problem);
	if (host->slowdown > 1)
		note(writer,
		     "CPUBudget= slowed %s to as little as 1/%" PRIu32
		     " of its rate, which the weights allow for.",
		     name, host->slowdown);
	if (host->sums[WINDOW_LOST_RECORDS] > 0)
		note(writer,
		     "Records were lost, so short-lived processes may lack names or samples.");
}

int sample_selection_note(struct sample_selection *selection)
{
	struct note_writer writer = { .selection = selection };
	const struct history_db *db = selection->db;

	note_bounds(&writer);
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct selected_kind *selected = &selection->kinds[kind];

		if (selected->set == KEPT_NONE)
			continue;

		const struct kept_set *set = hashmap_at(&selection->names.sets, selected->set);

		note_time(&writer, set->name, &selected->host);
		note_losses(&writer, set->name, &selected->host);
	}
	if (db->unavailable.message[0] != '\0')
		note(&writer, "The history is incomplete: %s.", db->unavailable.message);
	if (selection->n_cgroups == 0)
		note(&writer, "No sample fell in %s from %s: it was idle, or not sampled.",
		     selection->request.scope.cgroup ?: "any cgroup",
		     format_bounds(&db->timeline, selection->from_ns, selection->to_ns).text);
	return writer.failed ? -ENOMEM : 0;
}

int sample_selection_explain_absence(const struct sample_selection *selection, uint32_t kinds,
                                     bool has_windows)
{
	const struct sample_request *request = &selection->request;
	struct history_db *db = selection->db;
	uint64_t oldest_ns = UINT64_MAX;
	uint64_t newest_ns = 0;

	if (db->unavailable.message[0] != '\0')
		return error_set(&db->error, -ENODATA, "%s", db->unavailable.message);
	if (has_windows && request->event)
		return error_set(&db->error, -ENODATA,
		                 "%.200s has no samples of %.100s in that time",
		                 request->scope.cgroup ?: "it", request->event);
	if (has_windows)
		return error_set(&db->error, -ENODATA,
		                 "no samples of %.200s are kept from that time%s",
		                 request->scope.cgroup ?: "any cgroup",
		                 request->scope.tenant ? ", or none for you" : "");

	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct history_filter host = { .kind = sample_history_kind(kind) };
		uint64_t from_ns = 0;
		uint64_t to_ns = 0;

		if (!(kinds & sample_kind_mask(kind)) ||
		    history_blocks_bounds(db, &host, &from_ns, &to_ns) < 0)
			continue;
		oldest_ns = MIN(oldest_ns, MAX(from_ns, db->samples.oldest_ns));
		newest_ns = MAX(newest_ns, to_ns);
	}
	if (oldest_ns >= newest_ns)
		return error_set(&db->error, -ENODATA, "no samples of that kind are kept");
	if (selection->to_ns <= oldest_ns)
		return error_set(
			&db->error, -ENODATA,
			"that time is no longer kept: the oldest samples are from %s",
			timestamp_format(timeline_date_of_start(&db->timeline, oldest_ns)).text);
	if (selection->notes.count > 0)
		return error_set(&db->error, -ENODATA,
		                 "that time is no longer kept: its samples were dropped to stay "
		                 "within DiskMax=");
	return error_set(&db->error, -ENODATA,
	                 "nothing was sampled in that time; samples are kept from %s",
	                 format_bounds(&db->timeline, oldest_ns, newest_ns).text);
}
