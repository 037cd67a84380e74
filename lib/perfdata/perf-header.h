/*
 * What a perf.data file says about its records: events, build-ids and the machine. A file has it
 * before and after the records, and a pipe among them. It is kept in the record_source.
 */
#pragma once

#include "lib/base/id-map.h"
#include "lib/perfdata/input-file.h"
#include "lib/sample/cursor.h"
#include "lib/sample/record-source.h"

/* The records that a recorder adds to the kernel's. */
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

/* The bits of perf's HEADER_ features. */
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
	/* An entry's build-id is followed by its size, which is otherwise taken to be 20. */
	RECORD_MISC_BUILD_ID_SIZE = 1 << 15,
	FEATURE_SIZE_MAX = 64 * 1024 * 1024
};

/* Which features a file has, as its header stores it. */
struct feature_bits {
	uint64_t words[HEADER_FEAT_BITS / 64];
};

static inline bool feature_bits_has(const struct feature_bits *features, uint64_t feature)
{
	return features->words[feature / 64] >> feature % 64 & 1;
}

struct data_header {
	struct record_source source;
	struct id_map events_by_id;
	/* The file has the other byte order. */
	bool swap;
	/* Where the records are. end is UINT64_MAX if they go on to the end of the input. */
	uint64_t start;
	uint64_t end;
	/* Most records are in other files of its directory. */
	bool has_parts;
	/* The first flaw in what follows the records, or NULL. */
	char *flaw;
};

void data_header_deinit(struct data_header *header);

/* The arguments are those of data_event_new(). -EBADMSG, -ENOMEM. */
int data_header_add_event(struct data_header *header, struct cursor *attr, struct cursor *ids);

/* Keeps a feature's content, and takes from it what is of interest. -EBADMSG, -ENOMEM. */
int data_header_take_feature(struct data_header *header, uint64_t feature, struct cursor *content);

/* Makes an id known as the event's, unless it is known already. Only -ENOMEM. */
int data_header_add_id(struct data_header *header, struct evsel *event, uint64_t id);

/* Adds to one of the source's sections, which a pipe may bring in pieces. Only -ENOMEM. */
int data_header_keep_section(struct data_header *header, uint64_t feature, const void *bytes,
                             size_t size);

/* Takes what follows the header of a recorder's record, if it is of interest. -EBADMSG, -ENOMEM. */
int data_header_take_record(struct data_header *header, uint32_t type, uint16_t misc,
                            struct cursor *body);
