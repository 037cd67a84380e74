#include "cli/top/session.h"

#include "cli/common/number.h"
#include "cli/common/output.h"
#include "cli/common/readings.h"
#include "cli/top/browser.h"
#include "cli/top/detail.h"
#include "cli/top/keys.h"
#include "cli/top/paint.h"
#include "cli/top/terminal.h"
#include "lib/base/error.h"

enum {
	SCREEN_COLUMNS_MIN = 24,
	SCREEN_LINES_MIN = 8
};

static const char help[] =
	"Keys\n"
	"  Up Down PgUp PgDn Home End  select, or scroll; also j k g G\n"
	"  Left Right, r     sort by another column, whose history is drawn; reverse\n"
	"  t, - +            tree or list; fold and unfold a branch of the tree\n"
	"  /                 filter by words or globs; !WORD leaves out; Esc clears\n"
	"  Tab               the next profile, or the next page of a cgroup\n"
	"  Enter             a cgroup's functions, memory levels and mispredictions\n"
	"  w                 how far back those samples go\n"
	"  p, Space          pause\n"
	"  q                 go back, or quit\n"
	"Figures\n"
	"  1.23M    a rate per second, or a metric; a cgroup includes its descendants\n"
	"  12.5%    of a clock: the share of one CPU\n"
	"  ~1.23M   estimated: the event shared the hardware, and was scaled\n"
	"  >1.23M   partial: some CPU or some time is missing\n"
	"  -        unknown: a metric's input is missing, or its divisor is 0\n"
	"  n/a      this host cannot count the event\n"
	"  starved  it got no counter          lent   'pmuctl hold' has the counters\n"
	"  suspect  the PMU fails its test     stuck  a device counter is saturated\n"
	"  ?        pmud is not answering\n"
	"  ▁▃█·     history, from 0 to the row's own peak; · is a gap\n";

struct session {
	const struct invocation *invocation;
	struct feed *feed;
	struct board board;
	struct browser browser;
	struct detail detail;
	struct pager help_pager;
	bool shows_help;
	bool is_paused;
	bool is_over;
	uint64_t n_intervals;
	/* --sort is taken up with the first readings. */
	bool is_sort_settled;
	bool is_misused;
};

static void session_deinit(struct session *session)
{
	detail_close(&session->detail);
	browser_deinit(&session->browser);
	board_deinit(&session->board);
}

static void draw_title(const struct session *session)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const char *trouble = session->feed->trouble.message;

	if (*trouble != '\0' && !session->is_paused) {
		paint_line(0, STYLE_ALARM, "NO DATA  %s", trouble);
		return;
	}
	buffer_puts(&text, "pmud");
	if (session->board.elapsed_ns > 0)
		buffer_printf(&text, "  %s  rates over %s  ",
		              readings_time_of_day(session->board.time_ns).text,
		              number_duration((double)session->board.elapsed_ns).text);
	browser_summarize(&session->browser, &text);
	paint_line(0, session->is_paused ? STYLE_ALARM : STYLE_STRONG, "%s%s",
	           session->is_paused ? "PAUSED  " : "", buffer_text(&text));
}

static int draw(struct session *session)
{
	int r = 0;

	erase();
	if (COLS < SCREEN_COLUMNS_MIN || LINES < SCREEN_LINES_MIN) {
		paint_line(0, STYLE_PLAIN, "Too small: %dx%d", SCREEN_COLUMNS_MIN,
		           SCREEN_LINES_MIN);
	} else {
		draw_title(session);
		if (session->shows_help)
			pager_draw(&session->help_pager, 1, help, "q back  See also pmuctl-top(1)");
		else if (session->detail.name)
			r = detail_draw(&session->detail, &session->board);
		else
			browser_draw(&session->browser);
	}
	refresh();
	return r;
}

static int press(struct session *session, int key)
{
	struct browser *browser = &session->browser;
	const bool is_command = !browser->is_typing;

	if (key == KEY_CONTROL_L || key == KEY_RESIZE)
		clearok(curscr, true);
	else if (session->shows_help)
		session->shows_help = pager_press(&session->help_pager, key);
	else if (is_command && (key == '?' || key == KEY_F(1)))
		session->shows_help = true;
	else if (is_command && (key == 'p' || key == ' '))
		session->is_paused ^= true;
	else if (session->detail.name)
		return detail_press(&session->detail, key);
	else if (is_command && key == 'q')
		session->is_over = true;
	else if (is_command && key_is_enter(key) && browser->sheet && browser_selection(browser))
		return detail_open(&session->detail, browser_selection(browser),
		                   browser->sheet->of_devices);
	else
		return browser_press(browser, key);
	return 0;
}

static int take_interval(struct session *session, struct pmud_error *error)
{
	const char *sort = session->invocation->sort;

	if (board_take(&session->board, &session->feed->interval) < 0)
		return error_oom(error);
	session->is_over |= ++session->n_intervals == session->invocation->count;

	if (sort && !session->is_sort_settled && session->board.n_sheets > 0) {
		session->is_sort_settled = true;
		session->is_misused = board_check_sort(&session->board, sort, error) < 0;
		if (session->is_misused)
			return -EINVAL;
		if (browser_sort_by(&session->browser, sort) < 0)
			return error_oom(error);
	}
	return browser_update(&session->browser) < 0 ? error_oom(error) : 0;
}

/* Returns the enum feed_event. */
static int take_feed(struct session *session, struct pmud_error *error)
{
	const int event = feed_next(session->feed, error);
	int r = 0;

	if (event <= FEED_NOTHING)
		return event;
	if (session->is_paused)
		session->board.n_skipped++;
	else if (event == FEED_MISSED)
		board_miss(&session->board);
	else
		r = take_interval(session, error);
	return r < 0 ? r : event;
}

static int run(struct session *session, struct pmud_error *error)
{
	struct samples *samples = &session->detail.samples;

	for (int event = FEED_NOTHING; !session->is_over;) {
		struct pollfd fds[] = {
			{ .fd = STDIN_FILENO, .events = POLLIN },
			{ .fd = session->feed->link.fd, .events = POLLIN },
			{ .fd = samples->link.fd, .events = POLLIN },
		};
		const uint64_t deadline_ns = MIN(feed_deadline(session->feed),
		                                 samples_deadline(samples, session->is_paused));

		if (draw(session) < 0)
			return error_oom(error);
		/* Keys get their turn between intervals, however fast those come. */
		terminal_wait(fds, ARRAY_SIZE(fds), event == FEED_NOTHING ? deadline_ns : 0);
		if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			return error_set(error, -EIO, "the terminal has gone");

		for (int key = 0; !session->is_over && (key = getch()) != ERR;)
			if (press(session, key) < 0)
				return error_oom(error);
		samples_advance(samples, session->is_paused);
		event = take_feed(session, error);
		if (event < 0)
			return event;
	}
	return 0;
}

int session_run(struct feed *feed, const struct invocation *invocation)
{
	_cleanup_(session_deinit) struct session session = {
		.invocation = invocation,
		.feed = feed,
		.browser.board = &session.board,
		.detail.samples = { VARLINK_EMPTY, .socket = invocation->socket },
	};
	struct pmud_error error;

	paint_init();

	const int r = run(&session, &error);

	terminal_close();
	if (r == 0)
		return EXIT_SUCCESS;
	output_message("%s", error.message);
	return session.is_misused ? EXIT_USAGE : EXIT_FAILURE;
}
