#include "cli/export/progress-output.h"

#include "cli/common/number.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#include <inttypes.h>
#include <sys/ioctl.h>

enum {
	/* An export that is over by then shows no line. */
	DRAW_INTERVAL_MS = 150
};

static void draw(struct progress_output *target)
{
	const struct export_progress *progress = &target->progress;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	_cleanup_(buffer_deinit) struct buffer line = {};
	struct winsize window = {};

	if (now_ns < target->draw_ns)
		return;
	target->draw_ns = now_ns + DRAW_INTERVAL_MS * NS_PER_MS;
	target->is_drawn = true;

	buffer_printf(&line, "Exporting: %s samples", number_exact(progress->samples).text);
	if (progress->total > 0)
		buffer_printf(&line, " (%.0f%% of pass %" PRIu32 ")",
		              100.0 * (double)progress->samples / (double)progress->total,
		              progress->pass);
	if (target->output.written > 0)
		buffer_printf(&line, ", %sB written",
		              number_short((double)target->output.written).text);
	/* A line that wraps cannot be drawn over. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s\033[K", window.ws_col > 0 ? window.ws_col - 1 : 79,
	        buffer_text(&line));
}

void progress_output_hide_progress(struct progress_output *target)
{
	if (target->is_drawn)
		fputs("\r\033[K", stderr);
	target->is_drawn = false;
}

static int write_bytes(struct export_output *output, const void *bytes, size_t size,
                       struct pmud_error *error)
{
	struct progress_output *target = (struct progress_output *)output;

	draw(target);
	return output_file_write(&target->file, bytes, size, error);
}

static int report_progress(struct export_output *output, const struct export_progress *progress,
                           struct pmud_error *error)
{
	struct progress_output *target = (struct progress_output *)output;

	target->progress = *progress;
	draw(target);
	return 0;
}

int progress_output_init(struct progress_output *target, const char *path,
                         const struct export_format *format, struct pmud_error *error)
{
	const int r =
		output_file_open(&target->file, path, format->is_private ? 0600 : 0666, error);

	if (r < 0)
		return r;
	if (!format->is_text && isatty(target->file.fd))
		return error_set(error, -EINVAL, "%s is not text, and %s is a terminal",
		                 format->name, target->file.name);

	target->output =
		(struct export_output){ .write = write_bytes, .report_progress = report_progress };
	target->draw_ns = isatty(STDERR_FILENO) && !isatty(target->file.fd)
	                          ? clock_now_ns(CLOCK_MONOTONIC) + DRAW_INTERVAL_MS * NS_PER_MS
	                          : UINT64_MAX;
	return 0;
}

void progress_output_deinit(struct progress_output *target)
{
	export_output_deinit(&target->output);
	output_file_deinit(&target->file);
}
