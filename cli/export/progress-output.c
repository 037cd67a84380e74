#include "cli/export/progress-output.h"

#include "cli/common/number.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#include <inttypes.h>
#include <sys/ioctl.h>

enum {
	/* Also the delay before the first line, so a quick export shows none. */
	DRAW_INTERVAL_MS = 150
};

static void draw_line(struct progress_output *output)
{
	const struct export_progress *progress = &output->progress;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	_cleanup_(buffer_deinit) struct buffer line = {};
	struct winsize window = {};

	if (now_ns < output->draw_ns)
		return;
	output->draw_ns = now_ns + DRAW_INTERVAL_MS * NS_PER_MS;
	output->is_drawn = true;

	buffer_printf(&line, "Exporting: %s", number_of(progress->samples, "sample").text);
	if (progress->total > 0)
		buffer_printf(&line, " (%.0f%% of pass %" PRIu32 ")",
		              100.0 * (double)progress->samples / (double)progress->total,
		              progress->pass);
	if (output->base.written > 0)
		buffer_printf(&line, ", %sB written",
		              number_short((double)output->base.written).text);
	/* Cut it to the terminal's width, since a line that wraps cannot be overwritten. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s\033[K", window.ws_col > 0 ? window.ws_col - 1 : 79,
	        buffer_text(&line));
}

void progress_output_clear_line(struct progress_output *output)
{
	if (output->is_drawn)
		fputs("\r\033[K", stderr);
	output->is_drawn = false;
}

static int write_bytes(struct export_output *base, const void *bytes, size_t size,
                       struct pmud_error *error)
{
	struct progress_output *output = (struct progress_output *)base;

	draw_line(output);
	return output_file_write(&output->file, bytes, size, error);
}

static int report_progress(struct export_output *base, const struct export_progress *progress,
                           struct pmud_error *error)
{
	struct progress_output *output = (struct progress_output *)base;

	output->progress = *progress;
	draw_line(output);
	return 0;
}

int progress_output_init(struct progress_output *output, const char *path,
                         const struct export_format *format, struct pmud_error *error)
{
	const int r =
		output_file_open(&output->file, path, format->is_private ? 0600 : 0666, error);

	if (r < 0)
		return r;
	if (!format->is_text && isatty(output->file.fd))
		return error_set(error, -EINVAL, "%s is not text, and %s is a terminal",
		                 format->name, output->file.name);

	output->base =
		(struct export_output){ .write = write_bytes, .report_progress = report_progress };
	output->draw_ns = isatty(STDERR_FILENO) && !isatty(output->file.fd)
	                          ? clock_now_ns(CLOCK_MONOTONIC) + DRAW_INTERVAL_MS * NS_PER_MS
	                          : UINT64_MAX;
	return 0;
}

void progress_output_deinit(struct progress_output *output)
{
	export_output_deinit(&output->base);
	output_file_deinit(&output->file);
}
