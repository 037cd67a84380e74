/* The part of the hook's layout (see layout.h) that records why tasks were not running. */
#pragma once

#include <linux/types.h>

/*
 * Why a task waited. A cause is one of these with HOOK_WAIT_IS_KIND set, or else the ID of the
 * cgroup that had the CPU.
 */
enum hook_wait_kind {
	/* The time is in run-delay, and nothing more is known of it. */
	HOOK_WAIT_UNKNOWN,
	/* The CPU had yet to wake from idle. */
	HOOK_WAIT_IDLE,
	HOOK_WAIT_THROTTLED,
	/* The hypervisor took the CPU while the task ran. */
	HOOK_WAIT_STEAL,
	/* The task was blocked. */
	HOOK_WAIT_IO,
	HOOK_WAIT_LOCK,
	HOOK_WAIT_MEMORY,
	/* Only while a task sleeps: it is on a futex, which may or may not prove to be a lock. */
	HOOK_WAIT_FUTEX,
	/* The same: it is idle until a request comes. */
	HOOK_WAIT_INPUT,
};

#define HOOK_WAIT_IS_KIND (1ULL << 63)

/*
 * A slot of the waits map, an open-addressed hash table that the daemon maps. The hook claims a
 * slot by its tag, and adds to ns. The daemon takes ns, and frees the slot by zeroing the tag. One
 * pair may have several slots.
 */
struct hook_wait {
	__u64 tag;
	__u64 cgroup_id;
	__u64 cause;
	__u64 ns;
};

/* Never 0. A slot whose tag does not match its other members is still being claimed. */
#define HOOK_WAIT_TAG(cgroup_id, cause) \
	(((cgroup_id)*0x9e3779b97f4a7c15ULL + (cause)) * 0xbf58476d1ce4e5b9ULL | 1)

/* The hook knows the enum syscall_class of the system calls with lower numbers. */
#define HOOK_SYSCALLS 512

/* Bytes for each task, for each CPU, and for each futex, by which the daemon sizes the maps. */
#define HOOK_WAITER_SIZE 40
#define HOOK_CPU_WAITS_SIZE 7224
#define HOOK_FUTEX_SIZE 56

#define HOOK_FUTEX_SLOTS 1024
