#include "cli/top/model.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/suggestion.h"

void board_deinit(struct board *board)
{
	for (size_t i = 0; i < board->n_sheets; i++)
		sheet_deinit(&board->sheets[i]);
	free(board->sheets);
}

/* Those that last only for someone's pmuctl stat begin with a dot, and go last. */
static int compare_profiles(const char *a, const char *b)
{
	return (*a == '.') == (*b == '.') ? strcmp(a, b) : (*a == '.') - (*b == '.');
}

static struct sheet *get_sheet(struct board *board, const struct reading *reading)
{
	const char *profile = reading->profile;
	const bool of_devices = reading->is_device;
	size_t at = 0;

	for (; at < board->n_sheets; at++) {
		struct sheet *sheet = &board->sheets[at];
		const int order = sheet->of_devices == of_devices
		                          ? compare_profiles(sheet->profile, profile)
		                          : sheet->of_devices - of_devices;

		if (order == 0)
			return sheet;
		if (order > 0)
			break;
	}

	_cleanup_free_ char *name = strdup(profile);

	if (!name || !ARRAY_APPEND(board->sheets, board->n_sheets))
		return NULL;
	for (size_t i = board->n_sheets - 1; i > at; i--)
		board->sheets[i] = board->sheets[i - 1];
	board->sheets[at] = (struct sheet){ .profile = TAKE(name), .of_devices = of_devices };
	return &board->sheets[at];
}

void board_miss(struct board *board)
{
	board->tick += 1 + board->n_skipped;
	board->n_skipped = 0;
}

int board_take(struct board *board, const struct interval *interval)
{
	size_t kept = 0;

	board_miss(board);
	board->time_ns = (int64_t)interval->time_ns;
	board->elapsed_ns = (int64_t)interval->elapsed_ns;

	for (size_t i = 0; i < interval->n_readings; i++) {
		const struct reading *reading = &interval->readings[i];
		struct sheet *sheet = get_sheet(board, reading);

		if (!sheet || sheet_take(sheet, interval, reading, board->tick) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < board->n_sheets; i++) {
		sheet_sweep(&board->sheets[i], board->tick);
		if (board->sheets[i].n_rows > 0)
			board->sheets[kept++] = board->sheets[i];
		else
			sheet_deinit(&board->sheets[i]);
	}
	board->n_sheets = kept;
	return 0;
}

int board_check_sort(const struct board *board, const char *name, struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = name };

	if (board->n_sheets == 0 || text_equal_fold(name, "name"))
		return 0;
	for (const struct sheet *sheet = board->sheets; sheet < board->sheets + board->n_sheets;
	     sheet++) {
		if (sheet_column(sheet, name))
			return 0;
		for (size_t i = 0; i < sheet->n_columns; i++)
			suggestion_offer(&suggestion, sheet->columns[i]->name);
	}
	return error_set(error, -EINVAL, "--sort: there is no event or metric '%.200s'%s", name,
	                 suggestion.hint[0] != '\0' ? suggestion.hint
	                                            : "; 'pmuctl read' shows those that there are");
}
