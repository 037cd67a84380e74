/* What the BPF programs and the daemon agree on. */
#pragma once

#include <linux/types.h>

/*
 * Raise it with any change here, or in the programs. A daemon that finds a hook of an earlier
 * layout drains it and then replaces it, so keep what that takes. Layout 1 has no tail in its
 * entries, no task records, nothing after elapsed_ns in its losses, and only the first four links.
 */
#define HOOK_LAYOUT_VERSION 2

/* A bit each in a mask. */
#define HOOK_COLUMNS_MAX 64

/*
 * An entry of the accounts holds what one cgroup, without its descendants, has done on one CPU.
 * Every word only grows. The hook measures the first three itself, which is cheaper than asking
 * perf. Then comes a count for each plain column, three words for each timed one, and the tail.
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

/* How many of its nearest ancestors an entry names. */
#define HOOK_ANCESTORS 4

/*
 * The tail. Most of it is what the cgroup's tasks did around hidden switches, by the kernel's own
 * account of them. The counters' gain of that time, and the time itself, are in the root's entry.
 */
enum {
	HOOK_TAIL_SWITCHES,
	HOOK_TAIL_RUN_NS,
	HOOK_TAIL_MINOR_FAULTS,
	HOOK_TAIL_MAJOR_FAULTS,
	HOOK_TAIL_MIGRATIONS,
	/* Run time for which the timed columns got a share, less the others' time in those
	 * mixtures. */
	HOOK_TAIL_COVERED_NS,
	/* What may be the cgroup's, and has not been credited. */
	HOOK_TAIL_DOUBTFUL_NS,
	HOOK_TAIL_DOUBTFUL_FAULTS,
	/* Set once: how far each ancestor's ID lies below the cgroup's, in 32 bits, the parent
	 * lowest. */
	HOOK_TAIL_ANCESTORS,
	HOOK_TAIL_WORDS = HOOK_TAIL_ANCESTORS + HOOK_ANCESTORS / 2,
};

#define HOOK_WORDS_MAX (HOOK_WORD_COLUMNS + HOOK_COLUMNS_MAX * HOOK_TIMED_WORDS + HOOK_TAIL_WORDS)

#define HOOK_TASK_RECORD_SIZE 64

/* Of the host's whole hierarchy. */
#define HOOK_ROOT_CGROUP_ID 1

/* Set before loading, so that the verifier knows each loop's length. Plain columns come first. */
struct hook_columns {
	__u32 n_plain;
	__u32 n_timed;
	/* The plain column that counts all minor faults, or HOOK_COLUMNS_MAX. */
	__u32 faults;
	/* Slots for task records: a power of two. */
	__u32 n_tasks;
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

/*
 * The last two book nothing. HOOK_EVICT returns whether the entry is gone. HOOK_SETTLE credits what
 * tasks did unseen, for one batch of task records from the slot in key.
 */
enum {
	HOOK_RUN = 1,
	HOOK_STOP,
	HOOK_EVICT,
	HOOK_SETTLE
};

#define HOOK_SETTLE_BATCH 1024

#define HOOK_LOSS_BUCKETS 4096
#define HOOK_LOSS_BUCKET(id) ((__u64)(id)*0x9e3779b97f4a7c15ULL >> 52)

/* What found no room, and how many entries did. It only grows. */
struct hook_losses {
	__u64 entries_made;
	__u64 notices;
	__u64 bookings;
	/* Time that was not booked, by a hash of the cgroup's ID. */
	__u64 elapsed_ns[HOOK_LOSS_BUCKETS];
	__u64 hidden_switches;
	/* Times that a hidden switch left work which neither task around it accounts for. */
	__u64 unexplained;
};

enum {
	HOOK_NOTICE_MADE = 1,
	HOOK_NOTICE_REMOVED,
	HOOK_NOTICE_MOVED
};

#define HOOK_NOTICE_RING_SIZE (512 * 1024)

/* In the ring, name is only as long as it needs to be, and only HOOK_NOTICE_MADE has one.
 * HOOK_NOTICE_MOVED has nothing but its kind. */
struct hook_notice {
	__u64 kind;
	__u64 id;
	__u64 parent_id;
	/* CLOCK_MONOTONIC. */
	__u64 time_ns;
	char name[256];
};
