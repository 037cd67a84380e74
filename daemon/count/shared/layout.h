/* What the BPF programs and the daemon agree on. */
#pragma once

#include <linux/types.h>

/*
 * Raise it with any change here, or in the programs: a daemon adopts only maps of its own layout.
 */
#define HOOK_LAYOUT_VERSION 1

/* A bit each in a mask. */
#define HOOK_COLUMNS_MAX 64

/*
 * An entry of the accounts holds what one cgroup, without its descendants, has done on one CPU.
 * Every word only grows. The hook measures the first three itself, which is cheaper than asking
 * perf. Then comes a count for each plain column, and three words for each timed one.
 */
enum {
	HOOK_WORD_ELAPSED_NS,
	HOOK_WORD_SWITCHES,
	HOOK_WORD_CGROUP_SWITCHES,
	/* Tells an entry from an earlier one under the same key, which was evicted. */
	HOOK_WORD_CREATED_NS,
	HOOK_WORD_COLUMNS,
};

/* Time waited, not time run: a reader that sees half an update must not find a wait in it. */
enum {
	HOOK_TIMED_RAW,
	HOOK_TIMED_ENABLED_NS,
	HOOK_TIMED_WAITED_NS,
	HOOK_TIMED_WORDS,
};

#define HOOK_WORDS_MAX (HOOK_WORD_COLUMNS + HOOK_COLUMNS_MAX * HOOK_TIMED_WORDS)

/* Set before loading, so that the verifier knows each loop's length. Plain columns come first. */
struct hook_columns {
	__u32 n_plain;
	__u32 n_timed;
	/* The kernel refuses bpf_perf_event_read_value(): see event-times.bpf.h. */
	__u32 lacks_read_value;
};

/* An entry's key is the cgroup's ID above the CPU's number. */
#define HOOK_CPU_BITS 13

/* The arguments of a flush. It books what is due, and then goes on as they say. */
struct hook_flush {
	/* 0 to keep the mode, or one of the following. */
	__u64 mode;
	/* With HOOK_RUN, the columns whose events are open on this CPU. */
	__u64 live;
	/* With HOOK_EVICT, an entry of this CPU to delete, unless it has changed from that time. */
	__u64 key;
	__u64 elapsed_ns;
};

/* HOOK_EVICT books nothing, and returns whether the entry is gone. */
enum {
	HOOK_RUN = 1,
	HOOK_STOP,
	HOOK_EVICT
};

#define HOOK_LOSS_BUCKETS 4096
#define HOOK_LOSS_BUCKET(id) ((__u64)(id)*0x9e3779b97f4a7c15ULL >> 52)

/* What found no room, and how many entries did. It only grows. */
struct hook_losses {
	__u64 entries_made;
	__u64 notices;
	__u64 bookings;
	/* Time that was not booked, by a hash of the cgroup's ID. */
	__u64 elapsed_ns[HOOK_LOSS_BUCKETS];
};

enum {
	HOOK_NOTICE_MADE = 1,
	HOOK_NOTICE_REMOVED,
	HOOK_NOTICE_MOVED
};

#define HOOK_NOTICE_RING_SIZE (512 * 1024)

/* In the ring, name is only as long as it needs to be, and only HOOK_NOTICE_MADE has one. */
struct hook_notice {
	__u64 kind;
	__u64 id;
	__u64 parent_id;
	/* CLOCK_MONOTONIC. */
	__u64 time_ns;
	char name[256];
};
