/*
 * The vendors' event tables for one processor: a checkout of intel/perfmon, or Linux's pmu-events
 * directories for AMD. mapfile.csv is read at once, and each file that it names when that is first
 * needed.
 */
#pragma once

#include "lib/event/cpu-model.h"
#include "lib/event/table-event.h"

enum {
	TABLES_FILE_SIZE_MAX = 32 * 1024 * 1024
};

enum table_kind {
	TABLE_CORE,
	TABLE_UNCORE,
	/* Intel's metrics in its own format, with the top-down tree, and some of them in perf's. */
	TABLE_METRICS,
	TABLE_PERF_METRICS,
	TABLE_LATENCIES,
};

struct table_file {
	enum table_kind kind;
	/* The hybrid's core PMU that it is for, or NULL. Static. */
	const char *pmu;
	bool amd;
	char *path;
	bool loaded;
	/* Why it could not be loaded, or NULL. */
	char *fault;
	struct table_event *events;
	size_t n_events;
	/* The parsed file, for metrics and latencies. */
	json_t *json;
};

struct tables {
	/* NULL if there are none. */
	char *directory;
	struct table_file *files;
	size_t count;
};

/* directory is NULL for the standard ones, which may be missing. */
int tables_new(const char *directory, const struct cpu_model *cpu, struct tables **ret,
               struct pmud_error *error);
void tables_free(struct tables *tables);

/* Whether the tables have a file for that core PMU of a hybrid, such as cpu_atom. */
bool tables_have_hybrid_pmu(const struct tables *tables, const char *pmu);

/*
 * Whether the name could be in the uncore tables. Intel's are megabytes in size, so they are read
 * only if this is true.
 */
bool tables_may_have_uncore(const struct tables *tables, const char *name);

/*
 * Steps *file, which starts as NULL, to the next file of that kind, and loads it. pmu is the core
 * PMU that the file must apply to, or NULL for any. Returns 1, or 0 at the end. A file that is
 * missing or damaged is empty, with its fault set: the call fails only for lack of memory or
 * descriptors.
 */
int tables_next(const struct tables *tables, enum table_kind kind, const char *pmu,
                const struct table_file **file, struct pmud_error *error);

struct table_match {
	const struct table_file *file;
	const struct table_event *event;
	/* What follows the name in the text. */
	const char *rest;
};

/*
 * Finds the event that the text starts with. The longest name wins, since some names contain
 * colons. pmu is a core PMU, or NULL for the uncore tables. Returns 1, or 0 if there is none.
 */
int tables_search(const struct tables *tables, const char *pmu, const char *text,
                  struct table_match *ret, struct pmud_error *error);

/* Why a name that Intel publishes may not have been found, or NULL. */
const char *tables_why_missing(const struct tables *tables, enum table_kind kind);

DEFINE_CLEANUP(struct tables *, tables_free)
