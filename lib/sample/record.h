/*
 * The one decoder of perf records, for rings and for files. It reads nothing outside the bytes that
 * it is given, and copies nothing: a struct record points into them, and lives no longer.
 */
#pragma once

#include "lib/codec/branch.h"

#include <linux/perf_event.h>

enum {
	RECORD_SIZE_MAX = UINT16_MAX,
	BUILD_ID_SIZE_MAX = 20,
	BRANCH_ENTRY_SIZE = 24,
	/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
	RECORD_FORMAT_LOST = 1 << 4
};

/* From Linux 6.19: the callers in user space that earlier samples of the thread have left out. */
#define RECORD_CALLCHAIN_DEFERRED 22
/* In a call chain, it stands for those. A cookie follows, which that record has too. */
#define RECORD_CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* No kernel gives it. pmud marks with it a mapping whose file was overwritten or not found. */
#define RECORD_GENERATION_LOST UINT64_MAX

/* Records in a file need not be aligned. */
typedef uint64_t record_word __attribute__((aligned(1), may_alias));

/* size is 0 where it is unknown. */
struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_SIZE_MAX];
};

/* An event that records come from. Decoding needs only attr. */
struct evsel {
	/* In the host's byte order, cut or padded with zeros to the size that this build knows. */
	struct perf_event_attr attr;
	/* What a newer recorder stored after that, or NULL. */
	const void *attr_tail;
	size_t attr_tail_size;
	/* What its records carry as their id. */
	const uint64_t *ids;
	size_t n_ids;
	const char *name;
	/* Why it stands in for the event that was wanted, as a sentence, or NULL. */
	const char *fallback;
	/* Its place among the events of its source. */
	size_t index;
};

/* It is there for its side records, and takes no sample. */
static inline bool evsel_is_dummy(const struct evsel *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Whether its periods are nanoseconds. */
static inline bool evsel_is_clock(const struct evsel *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
	        event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool evsel_has_callchain(const struct evsel *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
	       (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* Whether it records the last branches, as against the callers. */
static inline bool evsel_has_branch_stack(const struct evsel *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

/* One value of PERF_SAMPLE_READ. */
struct record_counter {
	const struct evsel *event;
	uint64_t value;
	/* Since the last sample that read it. */
	uint64_t change;
};

struct record_sample {
	uint64_t ip;
	uint64_t address;
	/* What the sample weighs: as recorded, else the event's fixed period, else 1. */
	uint64_t period;
	/* The latency. Of a weight struct these are its three fields. */
	uint64_t weight;
	uint16_t weight2;
	uint16_t weight3;
	/* It holds some of the user's stack, from which callers could be unwound. */
	bool has_stack_copy;
	uint64_t data_src;
	uint64_t transaction;
	uint64_t physical_address;
	uint64_t cgroup_id;
	uint64_t data_page_size;
	uint64_t code_page_size;
	/* With its PERF_CONTEXT_ marks. sample/frames.h makes a stack of it. */
	const record_word *callchain;
	size_t n_callchain;
	/* Newest first. See record_branch(). */
	const uint8_t *branches;
	size_t n_branches;
	/* PERF_SAMPLE_READ as it is stored. See record_read(). */
	const record_word *reads;
	size_t n_reads;
	/* The same with events and changes, from a source that keeps track of them. */
	const struct record_counter *counters;
	size_t n_counters;
};

/* PERF_RECORD_MMAP and MMAP2. The latter has either an inode or a build-id. */
struct record_mmap {
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	/* Tells apart the files that have had one inode number. 0 where unknown. */
	uint64_t generation;
	struct build_id build_id;
	bool executable;
	bool shared;
	const char *path;
};

/* RECORD_CALLCHAIN_DEFERRED. The frames are innermost first, and have no context marks. */
struct record_deferred {
	uint64_t cookie;
	const record_word *frames;
	size_t n_frames;
};

struct record {
	/* The whole record with its header, in the host's byte order. */
	const void *bytes;
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	const struct evsel *event;
	/* A sample's cgroup as a path, which its source fills in where it knows it. */
	const char *cgroup;

	/* The PERF_SAMPLE_ bits that were recorded. What was not is 0, but pid and tid are -1. */
	uint64_t fields;
	/* Of mmap, comm, fork and exit: the task that the record is about. */
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t id;

	union {
		struct record_sample sample;
		struct record_mmap mmap;
		struct record_deferred deferred;
		/* An exec has PERF_RECORD_MISC_COMM_EXEC in misc. */
		const char *comm;
		/* PERF_RECORD_FORK and EXIT. */
		struct {
			uint32_t pid;
			uint32_t tid;
		} parent;
		/* PERF_RECORD_LOST and LOST_SAMPLES. */
		uint64_t lost;
		struct {
			uint64_t start;
			uint32_t length;
			bool removed;
			const char *name;
		} ksymbol;
		struct {
			uint64_t id;
			const char *path;
		} new_cgroup;
	};
};

/*
 * Decodes the record that starts the size bytes. Of a type that it does not know, it gives the
 * header and the trailing time and task. Fails with -EBADMSG if the record is cut or malformed.
 */
int record_decode(const struct evsel *event, const void *bytes, size_t size, struct record *ret,
                  struct pmud_error *error);

/*
 * The same for a record of the other byte order, whose header has been swapped already. It turns
 * the rest into the host's order in place. Raw data, user stacks and AUX data stay as they are.
 */
int record_decode_foreign(const struct evsel *event, void *bytes, size_t size, struct record *ret,
                          struct pmud_error *error);

/*
 * Finds the id that tells which event a record belongs to, before it can be decoded. attr is that
 * of any event in the same stream. False if the record has none.
 */
bool record_peek_id(const struct perf_event_attr *attr, const void *bytes, size_t size,
                    uint64_t *ret);

/* A sample's time, for putting it in order before it is decoded. 0 if it has none. */
uint64_t record_peek_time(const struct perf_event_attr *attr, const void *bytes, size_t size);

/* Of a record of a newer type, nothing but the header is certain. */
static inline bool record_is_known(const struct record *record)
{
	return record->type <= RECORD_CALLCHAIN_DEFERRED;
}

static inline struct branch record_branch(const struct record *record, size_t index)
{
	return branch_decode(record->sample.branches + index * BRANCH_ENTRY_SIZE);
}

/* One of the n_reads values. *ret_id is 0 without PERF_FORMAT_ID. */
uint64_t record_read(const struct record *record, size_t index, uint64_t *ret_id);
