/* The layout of the maps and arguments that the BPF programs and the daemon share. */
#pragma once

#include "daemon/count/bpf/wait-layout.h"

/*
 * Raise it with any change here, or in the programs. A daemon that finds a hook of an earlier
 * layout drains it and then replaces it, so keep the code that drains earlier layouts. Layout 1 has
 * its entries in a hash table and no tail in them, no task records, no survey, nothing after
 * elapsed_ns in its losses, and only the first four links.
 */
#define HOOK_LAYOUT_VERSION 2

/* Each column has a bit in a 64-bit mask. */
#define HOOK_COLUMNS_MAX 64

/*
 * An entry of the accounts map holds what one cgroup, without its descendants, has done on one CPU.
 * It is an array of 64-bit words, which only grow. The hook measures the first three itself, which
 * is cheaper than asking perf. After HOOK_WORD_CREATED_NS come a count for each plain column, three
 * words for each timed one (columns.h defines both kinds), the tail, and the entry's key.
 */
enum {
	HOOK_WORD_ELAPSED_NS,
	HOOK_WORD_SWITCHES,
	HOOK_WORD_CGROUP_SWITCHES,
	/* Distinguishes an entry from an earlier one under the same key, which was evicted. */
	HOOK_WORD_CREATED_NS,
	HOOK_WORD_COLUMNS,
};

/*
 * The words of a timed column. The waiting time is stored in place of the running time, so that an
 * entry that is read in mid-update does not appear to have waited.
 */
enum {
	HOOK_TIMED_RAW,
	HOOK_TIMED_ENABLED_NS,
	HOOK_TIMED_WAITED_NS,
	HOOK_TIMED_WORDS,
};

/* How many of its nearest ancestors an entry names. */
#define HOOK_ANCESTORS 4

/*
 * The tail of an entry. Most of it is what the cgroup's tasks did around hidden switches, by the
 * kernel's statistics for them. The counts of that time, and the time itself, are in the root
 * cgroup's entry. See hidden-switches.bpf.h.
 */
enum {
	HOOK_TAIL_SWITCHES,
	HOOK_TAIL_RUN_NS,
	HOOK_TAIL_MINOR_FAULTS,
	HOOK_TAIL_MAJOR_FAULTS,
	HOOK_TAIL_MIGRATIONS,
	/*
	 * Run time for which the timed columns got a share of a mixed interval, less the time of
	 * other cgroups in those intervals.
	 */
	HOOK_TAIL_COVERED_NS,
	/* Time and faults that may be the cgroup's, and have not been credited. */
	HOOK_TAIL_UNCERTAIN_NS,
	HOOK_TAIL_UNCERTAIN_FAULTS,
	/*
	 * Set once: the cgroup's ID minus each ancestor's ID, in 32 bits each, with the parent's in
	 * the lowest bits.
	 */
	HOOK_TAIL_ANCESTORS,
	/* All of the cgroup's run-delay: see run-delay.bpf.h. */
	HOOK_TAIL_RUN_DELAY_NS = HOOK_TAIL_ANCESTORS + HOOK_ANCESTORS / 2,
	HOOK_TAIL_WORDS,
};

#define HOOK_WORDS_MAX (HOOK_WORD_COLUMNS + HOOK_COLUMNS_MAX * HOOK_TIMED_WORDS + HOOK_TAIL_WORDS)

#define HOOK_TASK_RECORD_SIZE 64

/* An entry takes whole cache lines, since its neighbours are other CPUs'. */
#define HOOK_LINE_WORDS 8

/* The start of each CPU's state, which the daemon reads. */
struct hook_cpu {
	/* CLOCK_MONOTONIC: the last attribution. */
	__u64 since_ns;
	/* What the last survey found: the ID of the running cgroup, or one of the two below. */
	__u64 running;
};

/* For a CPU on which the hook has missed a switch or a move, or is stopped. */
#define HOOK_RUNNING_UNKNOWN 0
#define HOOK_RUNNING_IDLE ((__u64)-1)

#define HOOK_CPU_STATE_SIZE 2176

/* The root of the host's whole hierarchy, whatever the cgroup namespace. */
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
	/* Slots in the waits map: a power of two, or 0 if no profile counts run-delay. */
	__u32 n_waits;
	/* An enum hook_syscall for each system call. */
	__u8 syscalls[HOOK_SYSCALLS];
};

/* An entry's key has the CPU's number in this many low bits, and the cgroup's ID above them. */
#define HOOK_CPU_BITS 13

/*
 * The arguments of the flush program. It attributes the counts so far, and then applies the mode.
 */
struct hook_flush {
	/* 0 to keep the mode, or one of the following. */
	__u64 mode;
	/* With HOOK_RUN, the columns whose events are open on this CPU. Or an event's ID. */
	__u64 live;
	/* With HOOK_RUN, those of them that are Intel's top-down fields: see read_field(). */
	__u64 fields;
	/* The first slot of a batch of task records, the number of CPUs, or an event's index. */
	__u64 key;
};

/*
 * The last five attribute nothing. HOOK_SURVEY sets hook_cpu.running for every CPU. HOOK_RECONCILE
 * credits what tasks did unseen, for one batch of task records from the slot in key.
 * HOOK_RECONCILE_MARKED does so only for tasks outside the root cgroup, which is much quicker.
 * HOOK_BLOCKED records the waits of one batch of tasks that are still blocked. HOOK_CHECK_EVENT
 * returns whether the events map has an enabled event with the ID in live at the index in key.
 */
enum {
	HOOK_RUN = 1,
	HOOK_STOP,
	HOOK_SURVEY,
	HOOK_RECONCILE,
	HOOK_RECONCILE_MARKED,
	HOOK_BLOCKED,
	HOOK_CHECK_EVENT
};

#define HOOK_RECONCILE_BATCH 1024

#define HOOK_LOSS_BUCKETS 4096
#define HOOK_LOSS_BUCKET(id) ((__u64)(id)*0x9e3779b97f4a7c15ULL >> 52)

#define HOOK_MADE_LOG_SIZE 1024
#define HOOK_MADE(number, slot) (((__u64)(number) + 1) << 32 | (slot))

/* What the hook could not record, and some other statistics. Every member only grows. */
struct hook_losses {
	__u64 entries_made;
	/* How often the ring buffer was full, and how often the accounts map was. */
	__u64 notifications;
	__u64 map_full;
	/* Time that was lost because the map was full, by a hash of the cgroup's ID. */
	__u64 elapsed_ns[HOOK_LOSS_BUCKETS];
	__u64 hidden_switches;
	/* Times that a hidden switch left work which neither task around it accounts for. */
	__u64 unexplained;
	/* Time for which the waits map had no room. */
	__u64 waits_ns;
	/* Slots of the waits map that have been claimed. */
	__u64 waits_claimed;
	/* Steps that the kernel has taken to bring CPUs up or down. */
	__u64 hotplug_steps;
	/* Slots of the accounts map that have ever been taken. It may exceed the capacity. */
	__u64 slots_used;
	/* The slots of the last entries, by their number in entries_made. These do not grow. */
	__u64 made[HOOK_MADE_LOG_SIZE];
};

enum {
	HOOK_NOTIFY_MKDIR = 1,
	HOOK_NOTIFY_RMDIR,
	HOOK_NOTIFY_MOVE
};

#define HOOK_RINGBUF_SIZE (512 * 1024)

/*
 * A record in the ring buffer. Only HOOK_NOTIFY_MKDIR has a name, which is only as long as it needs
 * to be. HOOK_NOTIFY_MOVE has nothing but its kind.
 */
struct hook_notification {
	__u64 kind;
	__u64 id;
	__u64 parent_id;
	/* CLOCK_MONOTONIC. */
	__u64 time_ns;
	char name[256];
};
