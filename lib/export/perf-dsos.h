/*
 * The build-ids of a live source's programs and libraries. Its records know a file by its inode,
 * which means nothing elsewhere or later, and perf would take whatever has that path on the host
 * for a container's file.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/export/perf-encode.h"
#include "lib/symbol/symbolizer.h"

struct perf_dso {
	/* The device, and the inode. */
	struct hash_key key;
	const struct dso *file;
	struct build_id build_id;
};

struct perf_dsos {
	struct maps *maps;
	struct hashmap rows;
};

#define PERF_BINARIES_EMPTY                         \
	{                                           \
		.rows = HASHMAP_OF(struct perf_dso) \
	}

void perf_dsos_deinit(struct perf_dsos *dsos);

/* Takes every record of a replay, and then reads the files. Both fail only with -ENOMEM. */
int perf_dsos_observe(struct perf_dsos *dsos, const struct record *record);
int perf_dsos_identify(struct perf_dsos *dsos, struct record_source *source);

/* Copies any record, but gives a mapping its build-id in place of its inode. The size stays. */
void perf_dsos_put_record(const struct perf_dsos *dsos, const struct record *record,
                          struct buffer *out);
