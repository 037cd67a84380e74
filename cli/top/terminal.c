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
	/* How long curses waits after an Esc byte for the rest of a key's escape sequence. */
	ESCAPE_DELAY_MS = 50
};

/* Global for the signal handlers. They may not call curses, so they write reset_sequence. */
static struct {
	SCREEN *screen;
	struct termios modes;
	char reset_sequence[512];
	sigset_t caught;
	sigset_t old_mask;
	volatile sig_atomic_t needs_refresh;
} terminal;

static void on_fatal_signal(int number)
{
	const pid_t owner = tcgetpgrp(STDIN_FILENO);

	/* A suspended job has restored the terminal already. */
	if (owner < 0 || owner == getpgrp()) {
		tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
		(void)!write(STDOUT_FILENO, terminal.reset_sequence,
		             strlen(terminal.reset_sequence));
	}
	raise(number);
}

static void on_resize_or_continue(int number)
{
	terminal.needs_refresh = true;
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

/* Must run before curses starts, which would catch SIGINT and SIGTERM itself and exit with 1. */
static void catch_signals(void)
{
	struct sigaction fatal = { .sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND };
	const struct sigaction waking = { .sa_handler = on_resize_or_continue };
	sigset_t wakers;

	sigfillset(&fatal.sa_mask);
	sigemptyset(&terminal.caught);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction old;

		if (ends_process(number) && sigaction(number, NULL, &old) == 0 &&
		    old.sa_handler == SIG_DFL && sigaction(number, &fatal, NULL) == 0)
			sigaddset(&terminal.caught, number);
	}

	/* These are blocked except in ppoll(), so that none is missed just before it. */
	sigemptyset(&wakers);
	sigaddset(&wakers, SIGWINCH);
	sigaddset(&wakers, SIGCONT);
	sigprocmask(SIG_BLOCK, &wakers, &terminal.old_mask);
	sigaction(SIGWINCH, &waking, NULL);
	sigaction(SIGCONT, &waking, NULL);
	sigorset(&terminal.caught, &terminal.caught, &wakers);
}

/* A delay, written $<N>, is an instruction to curses and not to the terminal, so it is cut off. */
static void add_to_reset(const char *sequence)
{
	const char *delay = sequence ? strstr(sequence, "$<") : NULL;
	const size_t used = strlen(terminal.reset_sequence);

	if (sequence)
		snprintf(terminal.reset_sequence + used, sizeof(terminal.reset_sequence) - used,
		         "%.*s", (int)(delay ? (size_t)(delay - sequence) : strlen(sequence)),
		         sequence);
}

static bool load_terminfo(void)
{
	int problem = 0;

	if (tcgetattr(STDOUT_FILENO, &terminal.modes) < 0 ||
	    setupterm(NULL, STDOUT_FILENO, &problem) == ERR)
		return false;

	const bool can_move_cursor = cursor_address != NULL;

	add_to_reset(exit_attribute_mode);
	add_to_reset(cursor_normal);
	add_to_reset(keypad_local);
	add_to_reset(exit_ca_mode ? exit_ca_mode : clear_screen);
	del_curterm(cur_term);
	return can_move_cursor;
}

bool terminal_open(void)
{
	/* Otherwise exported $LINES and $COLUMNS would fix the size. */
	use_env(false);
	use_tioctl(true);
	if (!load_terminfo())
		return false;

	setlocale(LC_CTYPE, "");
	catch_signals();
	terminal.screen = newterm(NULL, stdout, stdin);
	if (!terminal.screen) {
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
	if (terminal.screen) {
		endwin();
		delscreen(terminal.screen);
		terminal.screen = NULL;
	}
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&terminal.caught, number) == 1)
			signal(number, SIG_DFL);
	sigprocmask(SIG_SETMASK, &terminal.old_mask, NULL);
}

void terminal_wait(struct pollfd *fds, nfds_t n_fds, uint64_t deadline_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t wait_ns = deadline_ns - MIN(deadline_ns, now_ns);
	const struct timespec wait = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };
	struct winsize size;

	ppoll(fds, n_fds, &wait, &terminal.old_mask);
	if (!terminal.needs_refresh)
		return;

	/* SIGSTOP cannot be caught, and a shell may have changed the terminal meanwhile. */
	terminal.needs_refresh = false;
	reset_prog_mode();
	clearok(curscr, true);
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
		resizeterm(size.ws_row, size.ws_col);
}
