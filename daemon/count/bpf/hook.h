/*
 * A hook is one loaded copy of the programs and maps in hook.bpf.c. It is held as bare descriptors,
 * so one that was stored or pinned through a restart works like one that was just loaded. Its sizes
 * are fixed, so new columns need a new hook.
 */
#pragma once

#include "daemon/count/bpf/layout.h"
#include "daemon/state/fd-store.h"

#include <pmud/error.h>
#include <stdint.h>

enum hook_fd {
	HOOK_FD_EVENTS,
	HOOK_FD_ACCOUNTS,
	HOOK_FD_LOSSES,
	HOOK_FD_RINGBUF,
	HOOK_FD_FLUSH,
	/* The links, which keep the other programs loaded and attached. */
	HOOK_FD_ON_SWITCH,
	HOOK_FD_ON_MKDIR,
	HOOK_FD_ON_RMDIR,
	HOOK_FD_ON_MOVE,
	HOOK_FD_ON_FORK,
	HOOK_FD_ON_FREE,
	HOOK_FD_ON_HOTPLUG,
	/* More maps. */
	HOOK_FD_STATES,
	HOOK_FD_SLOTS,
	HOOK_FD_FREE_SLOTS,
	/* Only a hook that counts run-delay has these two links and two maps. */
	HOOK_FD_ON_WAKING,
	HOOK_FD_ON_MIGRATE,
	HOOK_FD_WAITS,
	HOOK_FD_LOCK_WAITS,
	HOOK_FD_COUNT,
};

/* How the names of a hook's descriptors in the store begin. */
#define HOOK_STORE_PREFIX "hook-"

struct hook_config {
	/* HOOK_LAYOUT_VERSION, unless the hook was adopted from an earlier pmud. */
	uint32_t layout;
	uint32_t n_plain;
	uint32_t n_timed;
	/* The most entries in the accounts map. */
	uint32_t capacity;
	/* As in struct hook_columns. */
	uint32_t faults;
	uint32_t n_tasks;
	uint32_t n_waits;
};

struct hook {
	/*
	 * CLOCK_MONOTONIC at loading. It is in its descriptors' names in the store, to tell hooks
	 * apart.
	 */
	uint64_t generation;
	/* A hash of the kernel's IDs for what is in fds. It shows if a pin has been replaced. */
	uint64_t identity;
	struct hook_config config;
	int fds[HOOK_FD_COUNT];
	const volatile struct hook_losses *losses;
	/* NULL for layout 1. */
	const char *states;
	struct hook_wait *waits;
};

/* The index of the first word of an entry's tail (see layout.h). */
static inline size_t hook_tail(const struct hook_config *config)
{
	return HOOK_WORD_COLUMNS + config->n_plain + (size_t)config->n_timed * HOOK_TIMED_WORDS;
}

static inline size_t hook_words(const struct hook_config *config)
{
	return hook_tail(config) + (config->layout > 1 ? HOOK_TAIL_WORDS : 0);
}

/* The words from one entry of the accounts map to the next. */
static inline size_t hook_stride(const struct hook_config *config)
{
	return (hook_words(config) / HOOK_LINE_WORDS + 1) * HOOK_LINE_WORDS;
}

/* Bytes of kernel memory, all of which is allocated at the start. */
uint64_t hook_memory(const struct hook_config *config);

/*
 * Sets n_tasks, n_waits unless that is 0, and a capacity for twice max_cgroups on every CPU, as far
 * as memory_max allows.
 */
int hook_config_fit(struct hook_config *config, uint64_t max_cgroups, uint64_t memory_max,
                    struct pmud_error *error);

/* The new hook is stopped on every CPU that is online. */
int hook_load(const struct hook_config *config, uint64_t generation, struct hook **ret,
              struct pmud_error *error);

/* Fails with -ENOENT if a descriptor is missing, and -ESTALE if it is some other object's. */
int hook_adopt(const struct hook_config *config, uint64_t generation, uint64_t identity,
               struct fd_store *store, struct hook **ret);
void hook_free(struct hook *hook);

void hook_store(const struct hook *hook, const struct fd_store *store);
void hook_unstore(const struct hook *hook, const struct fd_store *store);

/* Runs the flush program on a CPU. Returns 1 if the hook was stopped there, 0 if not, or -errno. */
int hook_flush(const struct hook *hook, uint32_t cpu, const struct hook_flush *arguments);

/* Sets hook_cpu.running for every CPU, and interrupts none. */
int hook_survey(const struct hook *hook);

/* NULL for a CPU that the kernel cannot have, and for layout 1. */
const volatile struct hook_cpu *hook_cpu(const struct hook *hook, uint32_t cpu);

/*
 * Credits what tasks that are not running did between two hidden switches. in_root includes those
 * of the root cgroup itself, which are most of a host's.
 */
int hook_reconcile_tasks(const struct hook *hook, bool in_root);

/* Puts in the waits map how long tasks that are still blocked have been so. */
int hook_record_blocked(const struct hook *hook);

/* Puts an event in the events map or, if fd is -1, removes it. */
int hook_set_event(const struct hook *hook, uint32_t cpu, size_t column, int fd);

/* Whether the events map has the event with that ID there, and it is enabled. */
bool hook_has_event(const struct hook *hook, uint32_t cpu, size_t column, uint64_t id);

static inline uint64_t hook_key(uint64_t cgroup_id, uint32_t cpu)
{
	return cgroup_id << HOOK_CPU_BITS | cpu;
}
