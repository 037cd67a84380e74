/*
 * Kept samples as a record_source, for reports and exports.
 *
 * It holds one block at a time, and the names of all. Each row becomes one record, whose time is
 * the date (CLOCK_REALTIME) of the middle of its window. Records are not in time order. Past a
 * limit of rows it thins the blocks as it reads them, so what is made from it stays small too.
 */
#pragma once

#include "lib/base/id-map.h"
#include "lib/history/sample-selection.h"

enum {
	SAMPLE_SOURCE_ROWS_MAX = 256 * 1024
};

struct sample_source {
	struct record_source source;
	struct sample_selection selection;
	struct stored_names stored_names;
	/* The real bounds, as dates. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* By their indices in the names: a struct dso for each file, and a struct evsel for each
	 * event. */
	struct id_map dsos;
	struct id_map evsels;
	/* NULL unless it has opened the history itself. */
	struct history_db *own_db;
};

/*
 * Selects the samples, and fails as sample_selection_init() does. Always deinit the source, which
 * must not move.
 */
int sample_source_init(struct sample_source *source, struct history_db *db,
                       const struct sample_request *request, struct pmud_error *error);

/* The same for a file that `pmuctl export history` wrote. */
int sample_source_open(struct sample_source *source, const char *path,
                       const struct sample_request *request, struct pmud_error *error);
void sample_source_deinit(struct sample_source *source);

/* Writes source, cgroups, fromNs, toNs, durationNs and throttled, as io.pmud.reports has them. */
void sample_source_write_json(const struct sample_source *source, struct buffer *out);
