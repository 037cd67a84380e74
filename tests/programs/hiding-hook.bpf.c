/*
 * The hook as it would run on a kernel that hides context switches from BPF, and that lacks
 * bpf_perf_event_read_value(). A task's name says which of its switches are hidden:
 *
 *     hide-in      those to it
 *     hide-out     those away from it
 *     hide-all     both
 *     hide-some    one in four of either, at random
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

struct task_struct___named {
	char comm[16];
} __attribute__((preserve_access_index));

static __always_inline bool hides(const void *any_task, char direction)
{
	const struct task_struct___named *task = any_task;

	if (task->comm[0] != 'h' || task->comm[1] != 'i' || task->comm[4] != '-')
		return false;
	if (task->comm[5] == 's')
		return bpf_get_prandom_u32() % 4 == 0;
	return task->comm[5] == 'a' || task->comm[5] == direction;
}

#define SWITCH_IS_HIDDEN(previous, next) (hides(previous, 'o') || hides(next, 'i'))

/* A helper that only programs for network packets may call. */
#define bpf_perf_event_read_value(map, index, value, size) \
	bpf_skb_load_bytes(map, index, value, size)

/* NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "daemon/count/bpf/hook.bpf.c"
