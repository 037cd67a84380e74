/* A metric on each line, which may name those before it, compiled and then evaluated. */
#include "checks.h"
#include "lib/base/array.h"
#include "lib/metric/compiler.h"
#include "scratch.h"

static struct pmud_encoder *encoder;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	encoder = scratch_encoder("server", "tables");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = scratch_text(data, size);
	_cleanup_(event_list_deinit) struct pmud_event_list events = {};
	struct constants constants = { .encoder = encoder };
	struct metric metrics[8] = {};
	struct metric_scope scope = { encoder, &constants, &events, metrics, .open = size % 2 };
	char *rest = text;
	size_t offset = 0;

	CHECK(encoder_append(encoder, "{cycles/name=a/,cycles:u},faults/name=b/", &events, &offset,
	                     NULL) == 0);
	for (size_t i = 0; rest && i < ARRAY_SIZE(metrics); i++) {
		struct metric *metric = &metrics[scope.n_metrics];
		struct pmud_error error = {};
		const int r = metric_define(metric, &scope, strsep(&rest, "\n"), &offset, &error);

		check_explained(r, &error);
		if (r >= 0) {
			check_metric(metric, events.count);
			scope.n_metrics++;
		} else {
			metric_deinit(metric);
			*metric = (struct metric){};
		}
	}
	for (size_t i = 0; i < scope.n_metrics; i++)
		metric_deinit(&metrics[i]);
	return 0;
}
