/* The daemon's side of the hook's waits map (see wait-layout.h). */
#pragma once

#include "daemon/count/bpf/hook.h"
#include "daemon/host/cgroup-table.h"

/* Says what a sleep in each of this architecture's system calls means. */
void wait_table_classify_syscalls(__u8 ret[static HOOK_SYSCALLS]);

/* Whether the kernel keeps each task's run-delay. */
bool wait_table_is_supported(void);

/*
 * Empties the map into the meters that count run-delay. A wait belongs to its cgroup and to each
 * ancestor, for which waiting behind a descendant is waiting for its own threads.
 */
void wait_table_drain(const struct hook *hook, const struct cgroup_table *table);
