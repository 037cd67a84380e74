/*
 * The program that runs for each overflow of a sampling event. It sends the sample with its stack
 * to an output event, and keeps the kernel from writing one of its own. It wakes the daemon if the
 * sample cannot wait in its ring.
 */
#include "daemon/sample/walker/walk.bpf.h"

/* The kernel offers the helpers that read memory only to programs that declare this licence. */
char LICENSE[] SEC("license") = "GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walker_known_processes);
} known_processes SEC(".maps");

/* Its records say nothing. The kernel wakes the daemon only for the first that is unread. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} wakeups SEC(".maps");

/* There are no tables for 32-bit code, so the kernel follows its frame pointers. */
static __always_inline void follow_frame_pointers(struct walk *walk, void *context)
{
	__u64 *frames = &walk->words[AT_MOST(walk->header.n_kernel, WALKER_KERNEL_FRAMES_MAX)];

	walk->header.end = STACK_END_NONE;
	walk->header.n_user = count_frames(bpf_get_stack(
		context, frames, WALKER_KERNEL_FRAMES_MAX * sizeof(__u64), BPF_F_USER_STACK));
}

static __always_inline __u64 hash_add(__u64 hash, __u64 word)
{
	hash = (hash + word + 1) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Whether the walk has lately come through code that may be a JIT's, which has no table. */
static __always_inline bool has_met_jit_code(const struct walk *walk)
{
	bool has_met = false;

	for (__u64 i = 0; i < WALK_RECENT_CODE && i < walk->n_recent; i++)
		has_met |= walk->recent[i].binding.table == 0;
	return has_met;
}

/*
 * Whether this is the first sample of the process since it has started, called exec, moved to
 * another cgroup, mapped more code, or begun to run a JIT's. The daemon then has files to fetch.
 */
static __always_inline bool is_new_process(const struct walk *walk)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct walker_known_processes *known = bpf_map_lookup_elem(&known_processes, &(__u32){ 0 });
	__u64 hash = hash_add(bpf_get_current_pid_tgid() >> 32, (__u64)BPF_CORE_READ(task, mm));

	if (!known)
		return true;
	hash = hash_add(hash, task->self_exec_id);
	hash = hash_add(hash, walk->cgroup_id);
	hash = hash_add(hash, BPF_CORE_READ(task, mm, exec_vm));
	hash = hash_add(hash, has_met_jit_code(walk));

	__u32 *slot = &known->hashes[hash % WALKER_KNOWN_PROCESSES];

	if (*slot == (__u32)(hash >> 32))
		return false;
	*slot = (__u32)(hash >> 32);
	return true;
}

SEC("perf_event")
int on_sample(struct sample_context *context)
{
	struct walk *walk = walk_begin(WALKER_ON_SAMPLE);

	if (!walk)
		return 0;
	walk->header.period = context->period;
	walk->n_recent = 0;
	walk_kernel_stack(walk, context);
	if (task_has_user_stack()) {
		if (!load_user_registers(walk))
			follow_frame_pointers(walk, context);
		else if (amend_user_registers(walk, context))
			walk_user_stack(walk);
		else
			walk->header.end = STACK_CUT_NO_REGISTERS;
	}

	const __u64 cookie = bpf_get_attach_cookie(context);

	walk_limit_copy(walk, cookie >> 32);
	bpf_perf_event_output(context, &outputs, (__u32)cookie, &walk->header, walk_size(walk));

	/* Whole stacks may wait for seconds, and meanwhile leave less room for copies. */
	if (!walk->header.has_handover) {
		walk_follow_drains(walk);
		walk->copied += walk_size(walk);
	}

	/* A stack that is handed over may need a table, which is made from a file too. */
	if (is_new_process(walk) || walk->header.has_handover)
		bpf_ringbuf_output(&wakeups, &(__u64){ 0 }, sizeof(__u64), 0);
	return 0;
}
