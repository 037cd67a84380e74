/* The input is a perf.data file, of which each kind of report is made. None of its DSOs exists. */
#include "checks.h"
#include "lib/base/json-writer.h"
#include "lib/perfdata/recording.h"
#include "lib/report/report.h"
#include "scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = scratch_write("input.data", data, size);

	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		const struct report_options options = {
			.kind = kind,
			.rows = size % 4,
			.with_trees = size % 3 == 0,
			.by = (enum owner_kind)(size / 4 % N_OWNER_KINDS),
		};
		_cleanup_(recording_freep) struct record_source *source = NULL;
		_cleanup_(buffer_deinit) struct buffer out = {};
		struct pmud_error error = {};
		int r = recording_open(path, &source, &error);

		json_begin_object(&out, NULL);
		if (r >= 0)
			r = report_write(source, &options, &out, &error);
		json_end_object(&out);
		check_explained(r, &error);
		if (r < 0)
			break;
		check_json(out.data, out.length);
	}
	return 0;
}
