#include "cli/top/terminal.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

enum {
	/* How long Esc waits to see whether it starts a key's sequence. */
	ESCAPE_DELAY_MS = 50
};

/* A signal handler can reach nothing else, and may not call curses. */
static struct {
	SCREEN *screen;
	struct termios modes;
	char farewell[512];
	sigset_t caught;
	sigset_t usual_mask;
	volatile sig_atomic_t is_disturbed;
} loan;

static void on_fatal_signal(int number)
{
	const pid_t owner = tcgetpgrp(STDIN_FILENO);

	/* A suspended job has given the terminal back already. */
	if (owner < 0 || owner == getpgrp()) {
		tcsetattr(STDOUT_FILENO, TCSANOW, &loan.modes);
		(void)!write(STDOUT_FILENO, loan.farewell, strlen(loan.farewell));
	}
	raise(number);
}

static void on_disturbance(int number)
{
	loan.is_disturbed = true;
}

static bool ends_process(int number)
{
	static const int others[] = {
		SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (number == others[i])
			return false;
	return true;
}

/* Before curses starts, since it would take SIGINT and SIGTERM, and exit with 1. */
static void catch_signals(void)
{
	struct sigaction fatal = { .sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND };
	const struct sigaction waking = { .sa_handler = on_disturbance };
	sigset_t wakers;

	sigfillset(&fatal.sa_mask);
	sigemptyset(&loan.caught);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction old;

		if (ends_process(number) && sigaction(number, NULL, &old) == 0 &&
		    old.sa_handler == SIG_DFL && sigaction(number, &fatal, NULL) == 0)
			sigaddset(&loan.caught, number);
	}

	/* These arrive only during the wait, so that none slips in just before it. */
	sigemptyset(&wakers);
	sigaddset(&wakers, SIGWINCH);
	sigaddset(&wakers, SIGCONT);
	sigprocmask(SIG_BLOCK, &wakers, &loan.usual_mask);
	sigaction(SIGWINCH, &waking, NULL);
	sigaction(SIGCONT, &waking, NULL);
	sigorset(&loan.caught, &loan.caught, &wakers);
}

/* Delays, written $<N>, are for curses to carry out, and are left off. */
static void add_to_farewell(const char *sequence)
{
	const char *delay = sequence ? strstr(sequence, "$<") : NULL;
	const size_t used = strlen(loan.farewell);

	if (sequence)
		snprintf(loan.farewell + used, sizeof(loan.farewell) - used, "%.*s",
		         (int)(delay ? (size_t)(delay - sequence) : strlen(sequence)), sequence);
}

static bool learn_terminal(void)
{
	int problem = 0;

	if (tcgetattr(STDOUT_FILENO, &loan.modes) < 0 ||
	    setupterm(NULL, STDOUT_FILENO, &problem) == ERR)
		return false;

	const bool is_able = cursor_address != NULL;

	add_to_farewell(exit_attribute_mode);
	add_to_farewell(cursor_normal);
	add_to_farewell(keypad_local);
	add_to_farewell(exit_ca_mode ? exit_ca_mode : clear_screen);
	del_curterm(cur_term);
	return is_able;
}

bool terminal_open(void)
{
	/* Exported $LINES and $COLUMNS would hold the size still. */
	use_env(false);
	use_tioctl(true);
	if (!learn_terminal())
		return false;

	setlocale(LC_CTYPE, "");
	catch_signals();
	loan.screen = newterm(NULL, stdout, stdin);
	if (!loan.screen) {
		terminal_close();
		return false;
	}
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return true;
}

void terminal_close(void)
{
	if (loan.screen) {
		endwin();
		delscreen(loan.screen);
		loan.screen = NULL;
	}
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&loan.caught, number) == 1)
			signal(number, SIG_DFL);
	sigprocmask(SIG_SETMASK, &loan.usual_mask, NULL);
}

void terminal_wait(struct pollfd *fds, nfds_t n_fds, uint64_t deadline_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t wait_ns = deadline_ns - MIN(deadline_ns, now_ns);
	const struct timespec wait = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };
	struct winsize size;

	ppoll(fds, n_fds, &wait, &loan.usual_mask);
	if (!loan.is_disturbed)
		return;

	/* SIGSTOP gives no warning, and a shell may have had the terminal since. */
	loan.is_disturbed = false;
	reset_prog_mode();
	clearok(curscr, true);
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
		resizeterm(size.ws_row, size.ws_col);
}
