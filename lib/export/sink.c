#include "lib/export/sink.h"

#include "lib/base/error.h"

#include <sys/param.h>

void sink_deinit(struct sink *sink)
{
	buffer_deinit(&sink->pending);
}

int sink_drain(struct sink *sink, struct pmud_error *error)
{
	if (sink->pending.length < SINK_CHUNK_SIZE / 2 && !sink->pending.failed)
		return 0;
	return sink_flush(sink, error);
}

int sink_flush(struct sink *sink, struct pmud_error *error)
{
	struct buffer *pending = &sink->pending;

	if (buffer_status(pending) < 0)
		return error_oom(error);
	for (size_t done = 0; done < pending->length; done += SINK_CHUNK_SIZE) {
		const size_t size = MIN(pending->length - done, SINK_CHUNK_SIZE);
		const int r = sink->write(sink, pending->data + done, size, error);

		if (r < 0)
			return r;
		sink->written += size;
	}
	buffer_clear(pending);
	return 0;
}
