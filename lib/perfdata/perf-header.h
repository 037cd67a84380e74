/*
 * The description of a recording: its events, its build-ids and the machine. In file mode that is
 * in the sections around the records, and in pipe mode in records of perf's own types. It is
 * collected in the embedded record_source. The constants have the names that they have in perf.
 */
#pragma once

#include "lib/base/id-map.h"
#include "lib/perfdata/input-file.h"
#include "lib/sample/cursor.h"
#include "lib/sample/record-source.h"

/* The record types that perf adds to the kernel's. */
enum {
	PERF_RECORD_HEADER_ATTR = 64,
	PERF_RECORD_HEADER_TRACING_DATA = 66,
	PERF_RECORD_HEADER_BUILD_ID = 67,
	PERF_RECORD_FINISHED_ROUND = 68,
	PERF_RECORD_AUXTRACE = 71,
	PERF_RECORD_EVENT_UPDATE = 78,
	PERF_RECORD_HEADER_FEATURE = 80,
	PERF_RECORD_COMPRESSED = 81,
	PERF_RECORD_COMPRESSED2 = 83
};

/* The numbers of the feature sections. */
enum {
	HEADER_TRACING_DATA = 1,
	HEADER_BUILD_ID = 2,
	HEADER_HOSTNAME = 3,
	HEADER_OSRELEASE = 4,
	HEADER_ARCH = 6,
	HEADER_NRCPUS = 7,
	HEADER_CPUDESC = 8,
	HEADER_EVENT_DESC = 12,
	HEADER_NUMA_TOPOLOGY = 14,
	HEADER_BRANCH_STACK = 15,
	HEADER_AUXTRACE = 18,
	HEADER_SAMPLE_TIME = 21,
	HEADER_DIR_FORMAT = 24,
	HEADER_COMPRESSED = 27,
	HEADER_CLOCK_DATA = 29
};

/* "PERFILE2" in a little-endian file. */
#define PERF_MAGIC UINT64_C(0x32454c4946524550)

enum {
	PERF_FILE_HEADER_SIZE = 104,
	/* In a build-id entry's misc: the size follows the build-id. Otherwise the size is 20. */
	RECORD_MISC_BUILD_ID_SIZE = 1 << 15,
	FEATURE_SIZE_MAX = 64 * 1024 * 1024
};

/* The bitmap in the file header that says which feature sections the file has. */
struct feature_bits {
	uint64_t words[HEADER_FEAT_BITS / 64];
};

static inline bool feature_bits_has(const struct feature_bits *features, uint64_t feature)
{
	return features->words[feature / 64] >> feature % 64 & 1;
}

struct perf_header {
	struct record_source source;
	struct id_map evsels_by_id;
	/* The file has the other byte order. */
	bool swap;
	/* Where the records are. end is UINT64_MAX if they go on to the end of the input. */
	uint64_t start;
	uint64_t end;
	/* From 'perf record --threads': most records are in other files of its directory. */
	bool is_dir_format;
	/* A message about the first damaged feature section, or NULL. */
	char *feature_error;
};

void perf_header_deinit(struct perf_header *header);

/* The arguments are those of file_evsel_new(). Fails with -EBADMSG or -ENOMEM. */
int perf_header_add_evsel(struct perf_header *header, struct cursor *attr, struct cursor *ids);

/* Keeps a copy of a feature section, and parses it if pmud uses it. -EBADMSG or -ENOMEM. */
int perf_header_read_feature(struct perf_header *header, uint64_t feature, struct cursor *content);

/* Assigns an ID to the event, unless some event has it already. Fails only with -ENOMEM. */
int perf_header_add_id(struct perf_header *header, struct evsel *evsel, uint64_t id);

/* Appends to a feature section, since a pipe may send one in pieces. Fails only with -ENOMEM. */
int perf_header_append_section(struct perf_header *header, uint64_t feature, const void *bytes,
                               size_t size);

/* Parses the body of a record of perf's own types, if pmud uses it. -EBADMSG or -ENOMEM. */
int perf_header_read_record(struct perf_header *header, uint32_t type, uint16_t misc,
                            struct cursor *body);
