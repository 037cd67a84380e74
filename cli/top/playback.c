#include "cli/top/playback.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/timestamp.h"

/* The newest interval stands for a time that is this little after it, and so not yet recorded. */
#define RECENT_NS (60 * NS_PER_S)

struct interval_search {
	uint64_t time_ns;
	/* The interval that the time is in, or zeros. */
	struct time_window found;
};

struct model_filler {
	struct model model;
	uint64_t length_ns;
	/* The end of the last interval. */
	uint64_t end_ns;
};

static uint64_t earlier_by(uint64_t time_ns, uint64_t span_ns)
{
	return time_ns > span_ns ? time_ns - span_ns : 1;
}

static int check_interval(void *userdata, const struct pmud_snapshot *interval)
{
	struct interval_search *search = userdata;
	const uint64_t from_ns = (uint64_t)interval->decoder.from_ns;
	const uint64_t to_ns = (uint64_t)interval->decoder.time_ns;

	if (from_ns <= search->time_ns && search->time_ns < to_ns)
		search->found = (struct time_window){ from_ns, .to_ns = to_ns };
	return 0;
}

/* Goes to the interval that the time is in. Returns 1, or 0 if there is none. */
static int go_to(struct playback *playback, uint64_t time_ns, struct history_answer *answer,
                 struct pmud_error *error)
{
	struct history_request request = playback->request;
	struct interval_search search = { .time_ns = time_ns };

	request.window = (struct time_window){ earlier_by(time_ns, request.step_ns),
		                               .to_ns = time_ns + request.step_ns + 1 };

	const int r = history_ask(&request, check_interval, &search, answer, error);

	if (r < 0 || search.found.to_ns == 0)
		return r;
	playback->from_ns = search.found.from_ns;
	playback->to_ns = search.found.to_ns;
	return 1;
}

/*
 * Finds the nearest recorded moment on one side of a time that is in a gap, or sets 0. It looks
 * ever further, since summing all that is kept would take long.
 */
static int find_nearest(const struct playback *playback, uint64_t time_ns, bool is_later,
                        uint64_t *ret_ns, struct pmud_error *error)
{
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	struct history_request request = playback->request;

	request.whole = true;
	for (uint64_t reach_ns = 10 * RECENT_NS;; reach_ns *= 16) {
		request.window.from_ns = is_later ? time_ns : earlier_by(time_ns, reach_ns);
		request.window.to_ns = is_later ? time_ns + reach_ns : time_ns;

		const int r = history_ask(&request, NULL, NULL, &answer, error);
		const bool is_at_end = is_later
		                               ? request.window.to_ns >= answer.newest_ns
		                               : request.window.from_ns <= MAX(answer.oldest_ns, 1);

		*ret_ns = 0;
		if (answer.n_intervals > 0)
			*ret_ns = is_later ? answer.from_ns : answer.to_ns - 1;
		if (r < 0 || *ret_ns > 0 || is_at_end)
			return r;
	}
}

static int go_near(struct playback *playback, uint64_t time_ns, bool is_later,
                   struct pmud_error *error)
{
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	uint64_t nearest_ns = 0;
	const int r = find_nearest(playback, time_ns, is_later, &nearest_ns, error);

	return r < 0 || nearest_ns == 0 ? r : go_to(playback, nearest_ns, &answer, error);
}

static int explain_gap(const struct playback *playback, uint64_t time_ns,
                       const struct history_answer *answer, struct pmud_error *error)
{
	struct history_request request = playback->request;
	uint64_t earlier_ns = 0;
	uint64_t later_ns = 0;

	request.window = (struct time_window){ time_ns, .to_ns = time_ns };
	if (time_ns < answer->oldest_ns || (request.input && time_ns >= answer->newest_ns))
		return history_explain_empty(&request, answer, error);

	int r = find_nearest(playback, time_ns, false, &earlier_ns, error);

	if (r == 0)
		r = find_nearest(playback, time_ns, true, &later_ns, error);
	if (r < 0 || earlier_ns + later_ns == 0)
		return r < 0 ? r : history_explain_empty(&request, answer, error);
	return error_set(
		error, -ENODATA, "nothing%s%s was recorded at %s; the nearest is at %s%s%s",
		request.cgroup ? " of " : "", request.cgroup ?: "", timestamp_format(time_ns).text,
		timestamp_format(earlier_ns ?: later_ns).text,
		earlier_ns > 0 && later_ns > 0 ? " or " : "",
		earlier_ns > 0 && later_ns > 0 ? timestamp_format(later_ns + NS_PER_S - 1).text
					       : "");
}

int playback_init(struct playback *playback, const struct invocation *invocation,
                  const char *cgroup, struct pmud_error *error)
{
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	const uint64_t time_ns = invocation->at_ns ?: clock_now_ns(CLOCK_REALTIME);

	*playback = (struct playback){ .request = history_request_from(invocation, cgroup) };
	playback->request.step_ns = invocation->interval_ms * NS_PER_MS;

	int r = go_to(playback, time_ns, &answer, error);
	const bool is_recent = !invocation->input && time_ns >= answer.newest_ns &&
	                       time_ns - answer.newest_ns < RECENT_NS;

	if (r == 0 && answer.newest_ns > 0 && (invocation->at_ns == 0 || is_recent))
		r = go_near(playback, answer.newest_ns, false, error);
	if (r == 0)
		return explain_gap(playback, time_ns, &answer, error);
	return MIN(r, 0);
}

/* A moment of the interval that a move leads to. The very next one may have another length. */
static uint64_t target_of(const struct playback *playback, int64_t distance_ns)
{
	const uint64_t length_ns = playback->to_ns - playback->from_ns;
	const uint64_t middle_ns = playback->from_ns + length_ns / 2;

	if ((uint64_t)llabs(distance_ns) <= length_ns)
		return distance_ns > 0 ? playback->to_ns : earlier_by(playback->from_ns, 1);
	return distance_ns > 0 ? middle_ns + (uint64_t)distance_ns
	                       : earlier_by(middle_ns, (uint64_t)-distance_ns);
}

int playback_move(struct playback *playback, int64_t intervals, int64_t span_ns,
                  struct pmud_error *error)
{
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	const uint64_t old_from_ns = playback->from_ns;
	const int64_t distance_ns =
		intervals * (int64_t)(playback->to_ns - playback->from_ns) + span_ns;
	const uint64_t time_ns = target_of(playback, distance_ns);
	const bool is_later = distance_ns > 0;
	int r = go_to(playback, time_ns, &answer, error);

	if (r == 0)
		r = go_near(playback, time_ns, is_later, error);
	if (r == 0)
		r = go_near(playback, time_ns, !is_later, error);
	if (r >= 0 && playback->from_ns == old_from_ns)
		return error_set(error, -ERANGE, "nothing %s is kept",
		                 is_later ? "later" : "earlier");
	return MIN(r, 0);
}

int playback_read(const struct playback *playback, history_interval_fn on_interval, void *userdata,
                  struct pmud_error *error)
{
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	struct history_request request = playback->request;

	request.window = (struct time_window){ playback->from_ns, .to_ns = playback->to_ns };
	request.whole = true;
	return history_ask(&request, on_interval, userdata, &answer, error);
}

static void model_filler_deinit(struct model_filler *filler)
{
	model_deinit(&filler->model);
}

static int add_interval(void *userdata, const struct pmud_snapshot *interval)
{
	struct model_filler *filler = userdata;
	const uint64_t from_ns = (uint64_t)interval->decoder.from_ns;

	if (filler->end_ns > 0 && from_ns > filler->end_ns)
		filler->model.n_skipped = MAX((from_ns - filler->end_ns) / filler->length_ns, 1);
	filler->end_ns = (uint64_t)interval->decoder.time_ns;
	return model_update(&filler->model, interval);
}

int playback_fill(const struct playback *playback, struct model *model, struct pmud_error *error)
{
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	struct history_request request = playback->request;
	_cleanup_(model_filler_deinit) struct model_filler filler = {
		.length_ns = MAX(request.step_ns, playback->to_ns - playback->from_ns),
	};

	request.window.from_ns = earlier_by(playback->to_ns, HISTORY_LENGTH * filler.length_ns);
	request.window.to_ns = playback->to_ns;

	const int r = history_ask(&request, add_interval, &filler, &answer, error);
	const struct model old = *model;

	if (r == 0) {
		*model = filler.model;
		filler.model = old;
	}
	return r;
}
