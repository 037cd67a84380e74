/*
 * The decoder of perf records, for both ring buffers and perf.data files. It reads nothing outside
 * the bytes that it is given, and copies nothing: a struct record points into those bytes, and is
 * valid only as long as they are.
 */
#pragma once

#include "lib/base/container-names.h"
#include "lib/codec/branch.h"
#include "lib/sample/evsel.h"

enum {
	RECORD_SIZE_MAX = UINT16_MAX,
	BUILD_ID_SIZE_MAX = 20,
	BRANCH_ENTRY_SIZE = 24,
	/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
	RECORD_FORMAT_LOST = 1 << 4
};

/* Since Linux 6.19: a record with the user callchain that a thread's earlier samples left out. */
#define RECORD_CALLCHAIN_DEFERRED 22
/*
 * Marks where the deferred user frames belong in a sample's callchain. A cookie follows it, and the
 * RECORD_CALLCHAIN_DEFERRED with those frames has the same cookie.
 */
#define RECORD_CONTEXT_USER_DEFERRED ((uint64_t)-640)

/*
 * Samples that a history has kept come as PERF_RECORD_SAMPLE too, and with these records. None of
 * them has bytes. Kept code has no address, so a number from record_position_address() stands in.
 */
enum {
	/* Adds to the positions that such numbers refer to. It takes the place of mmap records. */
	RECORD_POSITIONS = 1 << 16,
	/* Says which task the next samples are from. It takes the place of fork and comm records.
	 */
	RECORD_TASK,
	/* Equal entries of branch stacks. Their samples come separately, without those stacks. */
	RECORD_BRANCH_SUM
};

/* Not a valid address on any architecture. Each position takes two, for a return address. */
#define RECORD_POSITION_BASE UINT64_C(0x5a5a000000000000)

static inline uint64_t record_position_address(uint32_t index)
{
	return RECORD_POSITION_BASE + 2 * (uint64_t)index;
}

/*
 * An inode generation that no kernel reports. pmud puts it in the mmap records of a file that was
 * overwritten or not found.
 */
#define RECORD_GENERATION_LOST UINT64_MAX

/* Records in a file need not be aligned. */
typedef uint64_t record_word __attribute__((aligned(1), may_alias));

/* The privilege level that an address belongs to. */
enum cpumode {
	/* Not recorded, as for branch entries and data addresses. */
	CPUMODE_ANY,
	CPUMODE_USER,
	CPUMODE_KERNEL,
	/* A guest or the hypervisor, whose addresses are in none of the host's maps. */
	CPUMODE_GUEST
};

/* size is 0 if the build-id is unknown. */
struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_SIZE_MAX];
};

/* One value of PERF_SAMPLE_READ. */
struct record_counter {
	const struct evsel *event;
	uint64_t value;
	/* The increase since the last sample that read this counter. */
	uint64_t change;
};

struct dso;

/* A place in a DSO, or in none. The DSO is valid for as long as the record_source. */
struct record_position {
	const struct dso *dso;
	/* For data: what to add to an address to get the offset in a DSO that is mapped shared. */
	uint64_t offset;
	bool shared;
};

struct record_branch_sum {
	struct branch branch;
	/* The mean, weighted by period, which takes the place of branch.cycles. */
	double cycles;
	/* The ends of the branch that was taken before it. Both are 0 if that is unknown. */
	uint64_t older_from;
	uint64_t older_to;
};

/* What a sample from a history has besides. */
struct record_kept {
	/* The samples were taken in a window of this length, whose middle is the record's time. */
	uint64_t window_ns;
	/* The variance of the sum of their periods: see struct hist_stat. */
	double squares;
	/* The position of the data, or 0. The data's address may have been left out. */
	uint64_t data_position;
	/* For RECORD_BRANCH_SUM, whose count is that of the entries. */
	struct record_branch_sum branches;
};

struct record_sample {
	uint64_t ip;
	uint64_t address;
	/* The recorded period, or else the event's fixed period, or else 1. */
	uint64_t period;
	/* How many samples it stands for: 1, unless it was kept. period is then their sum. */
	uint64_t count;
	/* The latency. With PERF_SAMPLE_WEIGHT_STRUCT these are that struct's three fields. */
	uint64_t weight;
	uint16_t weight2;
	uint16_t weight3;
	/* An enum perf_sample_regs_abi. user_regs has one word for each bit of sample_regs_user. */
	uint16_t user_abi;
	const record_word *user_regs;
	/* The bytes of PERF_SAMPLE_STACK_USER that the kernel could copy, from the stack pointer
	 * up. */
	const uint8_t *stack;
	size_t stack_size;
	uint64_t data_src;
	uint64_t transaction;
	uint64_t physical_address;
	uint64_t cgroup_id;
	uint64_t data_page_size;
	uint64_t code_page_size;
	/* Includes the PERF_CONTEXT_ markers. See callchain_from_sample(). */
	const record_word *callchain;
	size_t n_callchain;
	/* Newest first. See record_branch(). */
	const uint8_t *branches;
	size_t n_branches;
	/* PERF_SAMPLE_READ as it is stored. See record_read(). */
	const record_word *reads;
	size_t n_reads;
	/* The same values with their events and increases, if the record_source tracks those. */
	const struct record_counter *counters;
	size_t n_counters;

	/* NULL unless it comes from a history. */
	const struct record_kept *kept;
};

/* PERF_RECORD_MMAP and MMAP2. The latter has either an inode or a build-id. */
struct record_mmap {
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	/* Distinguishes files that have had the same inode number. 0 if unknown. */
	uint64_t generation;
	struct build_id build_id;
	bool executable;
	bool writable;
	bool shared;
	const char *path;
};

/* RECORD_CALLCHAIN_DEFERRED. The frames are innermost first, and have no context markers. */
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
	/* The path of a sample's cgroup, if the record_source knows it. */
	const char *cgroup;
	/* Of its pod and container, or NULL. They last as long as the record_source. */
	const struct container_names *names;

	/* The PERF_SAMPLE_ bits that were recorded. Other fields are 0, but pid and tid are -1. */
	uint64_t fields;
	/* In mmap, comm, fork and exit records: the task that the record is about. */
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
		struct {
			const struct record_position *items;
			size_t count;
		} positions;
		/* Equal names are one pointer, and are valid for as long as the record_source. */
		struct {
			const char *comm;
			const char *process_comm;
			/* From 1, and different for each process. */
			uint32_t exec_id;
		} task;
	};
};

/*
 * Decodes the record at the start of the bytes. For an unknown type it decodes only the header and
 * the trailer, which is the sample_id that ends a record under sample_id_all. Fails with -EBADMSG
 * if the record is truncated or malformed.
 */
int record_decode(const struct evsel *event, const void *bytes, size_t size, struct record *ret,
                  struct pmud_error *error);

/*
 * The same for a record in the other byte order, whose header has been swapped already. It swaps
 * the rest in place, except for raw data, user stacks and AUX data.
 */
int record_decode_foreign(const struct evsel *event, void *bytes, size_t size, struct record *ret,
                          struct pmud_error *error);

/*
 * Reads the ID that identifies a record's event, which must be known before the record can be
 * decoded. attr is that of any event in the same stream. False if the record has no ID.
 */
bool record_peek_id(const struct perf_event_attr *attr, const void *bytes, size_t size,
                    uint64_t *ret);

/* Reads a sample's time without decoding the rest, for sorting. 0 if it has none. */
uint64_t record_peek_time(const struct perf_event_attr *attr, const void *bytes, size_t size);

/* The cpumode of a sample's ip, or of an mmap record's addresses. */
static inline enum cpumode record_cpumode(const struct record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return CPUMODE_ANY;
	case PERF_RECORD_MISC_KERNEL:
		return CPUMODE_KERNEL;
	case PERF_RECORD_MISC_USER:
		return CPUMODE_USER;
	default:
		return CPUMODE_GUEST;
	}
}

/* If this is false, the type is newer than pmud, and only the header can be relied on. */
static inline bool record_is_known(const struct record *record)
{
	return record->type <= RECORD_CALLCHAIN_DEFERRED;
}

static inline bool record_has_data(const struct record_sample *sample)
{
	return sample->address != 0 || (sample->kept && sample->kept->data_position != 0);
}

/* The sum of the squares of the periods that it stands for. */
static inline double record_squares(const struct record_sample *sample)
{
	return sample->kept ? sample->kept->squares
	                    : (double)sample->period * (double)sample->period;
}

static inline struct branch record_branch(const struct record *record, size_t index)
{
	return branch_decode(record->sample.branches + index * BRANCH_ENTRY_SIZE);
}

/* Returns one of the n_reads values. *ret_id is 0 without PERF_FORMAT_ID. */
uint64_t record_read(const struct record *record, size_t index, uint64_t *ret_id);
