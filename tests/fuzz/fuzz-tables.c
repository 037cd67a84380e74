/* Intel's tables: the map, the events and the metrics in both formats, with a form feed between
 * them. */
#include "checks.h"
#include "lib/base/array.h"
#include "lib/metric/compiler.h"
#include "lib/metric/intel.h"
#include "lib/metric/topdown-tree.h"
#include "scratch.h"

#include <sys/stat.h>

static struct pmud_encoder *encoder;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	encoder = scratch_encoder("server", NULL);
	mkdir("input", 0700);
	mkdir("input/perf", 0700);
	return 0;
}

static void encode_all(enum table_kind kind)
{
	const struct table_file *file = NULL;

	while (tables_next(encoder->tables, kind, NULL, &file, NULL) > 0)
		for (size_t i = 0; i < file->n_events; i++) {
			_cleanup_(event_list_deinit) struct pmud_event_list events = {};
			size_t offset = 0;

			encoder_append(encoder, file->events[i].name, &events, &offset, NULL);
			check_events(&events);
		}
}

static void define_all(void)
{
	struct constants constants = { .encoder = encoder };
	struct intel_metric published;

	for (size_t i = 0; intel_metric_get(encoder, i, &published, NULL) > 0; i++) {
		_cleanup_(event_list_deinit) struct pmud_event_list events = {};
		_cleanup_(metric_deinit) struct metric metric = {};
		const struct metric_scope scope = { encoder, &constants, &events, .open = true };

		if (metric_define_intel(&metric, &scope, published.name, NULL) >= 0)
			check_metric(&metric, events.count);
	}
}

static void write_tree(void)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct pmud_error error = {};

	check_explained(topdown_tree_write(&out, encoder, false, &error), &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const paths[] = { "input/mapfile.csv", "input/events.json",
		                             "input/perf/metrics_perf.json", "input/metrics.json" };
	_cleanup_free_ char *text = scratch_text(data, size);
	struct pmud_error error = {};
	char *rest = text;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		const char *part = strsep(&rest, "\f") ?: "";

		scratch_write(paths[i], part, strlen(part));
	}

	const int r = pmud_encoder_set_tables(encoder, "input", &error);

	check_explained(r, &error);
	if (r < 0)
		return 0;
	encode_all(TABLE_CORE);
	encode_all(TABLE_UNCORE);
	define_all();
	/* A tree takes far longer than the rest, so only some inputs get one. */
	if (size % 16 == 0)
		write_tree();
	return 0;
}
