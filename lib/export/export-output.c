#include "lib/export/export-output.h"

#include "lib/base/error.h"

#include <sys/param.h>

void export_output_deinit(struct export_output *output)
{
	buffer_deinit(&output->pending);
}

int export_output_flush_if_full(struct export_output *output, struct pmud_error *error)
{
	if (output->pending.length < EXPORT_OUTPUT_CHUNK_SIZE / 2 && !output->pending.failed)
		return 0;
	return export_output_flush(output, error);
}

int export_output_flush(struct export_output *output, struct pmud_error *error)
{
	struct buffer *pending = &output->pending;

	if (buffer_status(pending) < 0)
		return error_oom(error);
	for (size_t done = 0; done < pending->length; done += EXPORT_OUTPUT_CHUNK_SIZE) {
		const size_t size = MIN(pending->length - done, EXPORT_OUTPUT_CHUNK_SIZE);
		const int r = output->write(output, pending->data + done, size, error);

		if (r < 0)
			return r;
		output->written += size;
	}
	buffer_clear(pending);
	return 0;
}
