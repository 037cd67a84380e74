#include "cli/top/screen.h"

#include "cli/common/empty-result.h"
#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/top/detail-view.h"
#include "cli/top/draw.h"
#include "cli/top/keys.h"
#include "cli/top/list-view.h"
#include "cli/top/terminal.h"
#include "lib/base/error.h"
#include "lib/base/timestamp.h"

enum {
	SCREEN_COLUMNS_MIN = 24,
	SCREEN_LINES_MIN = 8
};

static const char help_format[] =
	"Keys\n"
	"  Up Down PgUp PgDn Home End  select, or scroll; also j k g G\n"
	"  Left Right, r     sort by another column, whose history is drawn; reverse\n"
	"  t, - +            tree or list; fold and unfold a branch of the tree\n"
	"  /                 filter by words or globs; !WORD leaves out; Esc clears\n"
	"  Tab               the next profile, or the next page of a cgroup\n"
	"  Enter             a cgroup's functions, memory levels and mispredictions\n"
	"  y, w              why it is slow; how far back that and the samples go\n"
	"%s\n"
	"  q                 go back, or quit\n"
	"Values\n"
	"  1.23M    a rate per second, or a metric; a cgroup includes its descendants\n"
	"  12.5%%    of a clock: the share of one CPU\n"
	"  ~1.23M   estimated: the event shared the hardware, and was scaled\n"
	"  >1.23M   partial: some CPU or some time is missing\n"
	"  -        unknown: a metric's input is missing, or its divisor is 0\n"
	"  notScheduled  it got no counter       unsupported  this host cannot count it\n"
	"  implausible   the self-test failed    saturated    a device counter is full\n"
	"  paused        another tool has the hardware counters\n"
	"  ?        pmud is not answering\n"
	"  ▁▃█·     history, from 0 to the row's own peak; · is a gap\n";

static const struct time_key {
	int back;
	int forward;
	int64_t intervals;
	int64_t seconds;
} time_keys[] = { { '[', ']', 1, 0 }, { '{', '}', 0, 300 }, { '(', ')', 0, 3600 } };

struct top_screen {
	const struct invocation *invocation;
	/* One of the two is NULL. */
	struct watch_stream *stream;
	struct playback *playback;
	/* The move through time that the last keys add up to. */
	int64_t intervals_to_move;
	int64_t seconds_to_move;
	/* Why the last move failed, until the next key. */
	struct pmud_error move_error;
	struct model model;
	struct list_view list;
	struct detail_view detail;
	struct pager help_pager;
	bool shows_help;
	bool is_paused;
	bool should_quit;
	uint64_t n_intervals;
	/* --sort can be checked only once there are readings. An unknown name is a usage error. */
	bool is_sort_applied;
	bool is_usage_error;
};

static void screen_deinit(struct top_screen *screen)
{
	detail_view_close(&screen->detail);
	list_view_deinit(&screen->list);
	model_deinit(&screen->model);
}

static void draw_title(const struct top_screen *screen)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const char *outage = screen->stream ? screen->stream->outage.message : "";

	if (*outage != '\0' && !screen->is_paused) {
		draw_line(0, STYLE_ALARM, "NO DATA  %s", outage);
		return;
	}
	if (screen->move_error.message[0] != '\0') {
		draw_line(0, STYLE_ALARM, "PAST  %s  %s", model_time(&screen->model, true).text,
		          screen->move_error.message);
		return;
	}
	buffer_puts(&text, screen->playback ? "PAST" : "pmud");
	if (screen->model.elapsed_ns > 0)
		buffer_printf(&text, "  %s  rates over %s  ",
		              model_time(&screen->model, screen->playback).text,
		              number_duration((double)screen->model.elapsed_ns).text);
	list_view_summarize(&screen->list, &text);
	draw_line(0, screen->is_paused ? STYLE_ALARM : STYLE_STRONG, "%s%s",
	          screen->is_paused ? "PAUSED  " : "", buffer_text(&text));
}

static void draw_help(struct top_screen *screen)
{
	const char *keys =
		screen->playback
			? "  [ ]  { }  ( )     back or forward by an interval, 5 minutes, an hour"
			: "  p, Space          pause";
	_cleanup_free_ char *text = text_format(help_format, keys);

	pager_draw(&screen->help_pager, 1, text ?: "out of memory",
	           "q back  See also pmuctl-top(1)");
}

static int redraw(struct top_screen *screen)
{
	int r = 0;

	erase();
	if (COLS < SCREEN_COLUMNS_MIN || LINES < SCREEN_LINES_MIN) {
		draw_line(0, STYLE_PLAIN, "Too small: %dx%d", SCREEN_COLUMNS_MIN, SCREEN_LINES_MIN);
	} else {
		draw_title(screen);
		if (screen->shows_help)
			draw_help(screen);
		else if (screen->detail.name)
			r = detail_view_draw(&screen->detail, &screen->model);
		else
			list_view_draw(&screen->list);
	}
	refresh();
	return r;
}

/* Returns whether it is a key that moves through time. */
static bool add_move(struct top_screen *screen, int key)
{
	for (const struct time_key *row = time_keys; row < time_keys + ARRAY_SIZE(time_keys);
	     row++) {
		const int sign = (key == row->forward) - (key == row->back);

		screen->intervals_to_move += sign * row->intervals;
		screen->seconds_to_move += sign * row->seconds;
		if (sign != 0)
			return true;
	}
	return false;
}

/* Opens the selected row, and for the key y goes on to its page on why it is slow. */
static int open_selection(struct top_screen *screen, int key)
{
	const struct list_view *list = &screen->list;
	const int r = detail_view_open(&screen->detail, list_view_selection(list),
	                               list->table->of_devices);

	return r >= 0 && key == 'y' ? detail_view_handle_key(&screen->detail, key) : r;
}

static int handle_key(struct top_screen *screen, int key)
{
	struct list_view *list = &screen->list;
	const bool is_command = !list->is_typing;

	screen->move_error.message[0] = '\0';
	if (is_command && screen->playback && add_move(screen, key))
		return 0;
	if (key == KEY_CONTROL_L || key == KEY_RESIZE)
		clearok(curscr, true);
	else if (screen->shows_help)
		screen->shows_help = pager_handle_key(&screen->help_pager, key);
	else if (is_command && (key == '?' || key == KEY_F(1)))
		screen->shows_help = true;
	else if (is_command && screen->stream && (key == 'p' || key == ' '))
		screen->is_paused = !screen->is_paused;
	else if (screen->detail.name)
		return detail_view_handle_key(&screen->detail, key);
	else if (is_command && key == 'q')
		screen->should_quit = true;
	else if (is_command && (key_is_enter(key) || key == 'y') && list->table &&
	         list_view_selection(list))
		return open_selection(screen, key);
	else
		return list_view_handle_key(list, key);
	return 0;
}

/* Brings the list up to date with the model. */
static int update_list(struct top_screen *screen, struct pmud_error *error)
{
	const char *sort = screen->invocation->sort;

	if (sort && !screen->is_sort_applied && screen->model.n_tables > 0) {
		screen->is_sort_applied = true;
		screen->is_usage_error = model_check_sort(&screen->model, sort, error) < 0;
		if (screen->is_usage_error)
			return -EINVAL;
		if (list_view_sort_by(&screen->list, sort) < 0)
			return error_oom(error);
	}
	return list_view_update(&screen->list) < 0 ? error_oom(error) : 0;
}

static int apply_interval(struct top_screen *screen, struct pmud_error *error)
{
	if (model_update(&screen->model, screen->stream->snapshot) < 0)
		return error_oom(error);
	screen->n_intervals++;
	if (screen->n_intervals == screen->invocation->count)
		screen->should_quit = true;
	return update_list(screen, error);
}

/* A move that fails leaves the screen at the time that it shows. */
static int move_in_time(struct top_screen *screen, struct pmud_error *error)
{
	const int64_t intervals = screen->intervals_to_move;
	const int64_t span_ns = screen->seconds_to_move * (int64_t)NS_PER_S;
	struct playback moved = *screen->playback;

	screen->intervals_to_move = 0;
	screen->seconds_to_move = 0;
	if ((intervals == 0 && span_ns == 0) ||
	    playback_move(&moved, intervals, span_ns, &screen->move_error) < 0 ||
	    playback_fill(&moved, &screen->model, &screen->move_error) < 0)
		return 0;
	*screen->playback = moved;
	if (detail_view_set_time(&screen->detail, moved.to_ns) < 0)
		return error_oom(error);
	return update_list(screen, error);
}

/* Returns an enum watch_stream_event, or a negative errno. */
static int poll_stream(struct top_screen *screen, struct pmud_error *error)
{
	const int event = watch_stream_next(screen->stream, error);
	int r = 0;

	if (event <= WATCH_STREAM_NOTHING)
		return event;
	if (screen->is_paused)
		screen->model.n_skipped++;
	else if (event == WATCH_STREAM_MISSED)
		model_next_tick(&screen->model);
	else
		r = apply_interval(screen, error);
	return r < 0 ? r : event;
}

static int run_loop(struct top_screen *screen, struct pmud_error *error)
{
	struct report_fetcher *fetcher = &screen->detail.fetcher;

	for (int event = WATCH_STREAM_NOTHING; !screen->should_quit;) {
		struct pollfd fds[] = {
			{ .fd = STDIN_FILENO, .events = POLLIN },
			{ .fd = screen->stream ? screen->stream->connection.fd : -1,
			  .events = POLLIN },
			{ .fd = fetcher->connection.fd, .events = POLLIN },
			{ .fd = screen->detail.why.fd, .events = POLLIN },
		};
		const uint64_t deadline_ns =
			MIN(screen->stream ? watch_stream_deadline(screen->stream) : UINT64_MAX,
		            report_fetcher_deadline(fetcher, screen->is_paused));

		if (redraw(screen) < 0)
			return error_oom(error);
		/* While intervals keep coming, do not wait, but still handle keys between them. */
		terminal_wait(fds, ARRAY_SIZE(fds),
		              event == WATCH_STREAM_NOTHING ? deadline_ns : 0);
		if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			return error_set(error, -EIO, "the terminal has gone");

		for (int key = 0; !screen->should_quit && (key = getch()) != ERR;)
			if (handle_key(screen, key) < 0)
				return error_oom(error);
		report_fetcher_advance(fetcher, screen->is_paused);
		why_fetcher_advance(&screen->detail.why);
		event = screen->stream ? poll_stream(screen, error) : move_in_time(screen, error);
		if (event < 0)
			return event;
	}
	return 0;
}

int screen_run(struct watch_stream *stream, struct playback *playback,
               const struct invocation *invocation)
{
	_cleanup_(screen_deinit) struct top_screen screen = {
		.invocation = invocation,
		.stream = stream,
		.playback = playback,
		.list = { .model = &screen.model,
		          .is_past = playback,
		          .has_no_access =
		                  stream && empty_result_is_for_lack_of_access(invocation) },
		.detail.fetcher = { VARLINK_EMPTY, invocation,
		                    .until_ns = playback ? playback->to_ns : 0 },
		.detail.why = WHY_FETCHER_EMPTY,
	};
	struct pmud_error error;

	draw_init();

	int r = playback ? playback_fill(playback, &screen.model, &error) : 0;

	if (r == 0 && playback)
		r = update_list(&screen, &error);
	if (r == 0)
		r = run_loop(&screen, &error);

	terminal_close();
	if (r == 0)
		return EXIT_SUCCESS;
	output_message("%s", error.message);
	return screen.is_usage_error ? EXIT_USAGE : EXIT_FAILURE;
}
