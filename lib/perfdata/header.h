/*
 * What a perf.data file says about its records: events, build-ids and the machine. A file has it
 * before and after the records, and a pipe among them. It is kept in the record_source.
 */
#pragma once

#include "lib/base/id-map.h"
#include "lib/perfdata/input.h"
#include "lib/sample/cursor.h"
#include "lib/sample/source.h"

/* The records that a recorder adds to the kernel's. */
enum {
	DATA_RECORD_ATTR = 64,
	DATA_RECORD_TRACING_DATA = 66,
	DATA_RECORD_BUILD_ID = 67,
	DATA_RECORD_FINISHED_ROUND = 68,
	DATA_RECORD_AUXTRACE = 71,
	DATA_RECORD_EVENT_UPDATE = 78,
	DATA_RECORD_FEATURE = 80,
	DATA_RECORD_COMPRESSED = 81,
	DATA_RECORD_COMPRESSED2 = 83
};

/* The bits of perf's HEADER_ features. */
enum {
	DATA_FEATURE_TRACING = 1,
	DATA_FEATURE_BUILD_IDS = 2,
	DATA_FEATURE_HOSTNAME = 3,
	DATA_FEATURE_RELEASE = 4,
	DATA_FEATURE_ARCHITECTURE = 6,
	DATA_FEATURE_CPU_COUNTS = 7,
	DATA_FEATURE_CPU = 8,
	DATA_FEATURE_EVENTS = 12,
	DATA_FEATURE_NODES = 14,
	DATA_FEATURE_BRANCH_STACKS = 15,
	DATA_FEATURE_AUX_INDEX = 18,
	DATA_FEATURE_SAMPLE_TIME = 21,
	DATA_FEATURE_FOLDER = 24,
	DATA_FEATURE_COMPRESSION = 27,
	DATA_FEATURE_CLOCK = 29
};

/* "PERFILE2" in a little-endian file. */
#define DATA_MAGIC UINT64_C(0x32454c4946524550)

enum {
	DATA_HEADER_SIZE = 104,
	/* An entry's build-id is followed by its size, which is otherwise taken to be 20. */
	DATA_BUILD_ID_HAS_SIZE = 1 << 15,
	DATA_SECTION_SIZE_MAX = 64 * 1024 * 1024
};

/* Which features a file has, as its header stores it. */
struct data_features {
	uint64_t words[SOURCE_SECTIONS / 64];
};

static inline bool data_features_has(const struct data_features *features, uint64_t feature)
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
int data_header_add_id(struct data_header *header, struct record_event *event, uint64_t id);

/* Adds to one of the source's sections, which a pipe may bring in pieces. Only -ENOMEM. */
int data_header_keep_section(struct data_header *header, uint64_t feature, const void *bytes,
                             size_t size);

/* Takes what follows the header of a recorder's record, if it is of interest. -EBADMSG, -ENOMEM. */
int data_header_take_record(struct data_header *header, uint32_t type, uint16_t misc,
                            struct cursor *body);
