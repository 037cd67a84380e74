/*
 * The build-ids of a live source's DSOs, for its perf.data file. A live source is the daemon's
 * stored samples, as opposed to a recording. Its MMAP2 records identify a file by its inode, which
 * means nothing on another host or at a later time. Without a build-id, perf would read whatever
 * file has the same path on the host, even for a container's DSO.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/export/perf-encode.h"
#include "lib/symbol/symbolizer.h"

struct perf_dso {
	/* The device, and the inode. */
	struct hash_key key;
	const struct dso *dso;
	struct build_id build_id;
};

struct perf_dsos {
	struct maps *maps;
	/* The caller initialises it with HASHMAP_OF(struct perf_dso). */
	struct hashmap table;
};

void perf_dsos_deinit(struct perf_dsos *dsos);

/*
 * Call perf_dsos_add_record() for every record of a replay, and then perf_dsos_read_build_ids(),
 * which reads the files. Both fail only with -ENOMEM.
 */
int perf_dsos_add_record(struct perf_dsos *dsos, const struct record *record);
int perf_dsos_read_build_ids(struct perf_dsos *dsos, struct record_source *source);

/*
 * Appends a copy of the record. In an MMAP2 the build-id replaces the inode, which keeps the size.
 */
void perf_dsos_put_record(const struct perf_dsos *dsos, const struct record *record,
                          struct buffer *out);
