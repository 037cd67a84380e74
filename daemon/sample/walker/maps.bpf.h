/* The walker's maps, and the state of one walk. */
#pragma once

#include "daemon/sample/walker/layout.h"
#include "lib/unwind/table-format.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/*
 * The verifier checks a global function once, and not at each call, but it then assumes that any
 * pointer argument may be NULL.
 */
#define VERIFIED_ONCE __noinline

/*
 * The smaller of a value and a constant, for an index or a size. Written in C, the compiler may use
 * a copy that was made before the test, of which the verifier does not know the bound.
 */
#define AT_MOST(value, limit)                                                               \
	({                                                                                  \
		__u64 bounded_ = (value);                                                   \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(bounded_) : "i"(limit)); \
		bounded_;                                                                   \
	})

/* The programs that walk. One may interrupt another, so each has its own state on each CPU. */
enum walker_program {
	WALKER_ON_SAMPLE,
	WALKER_PROGRAMS
};

enum {
	WALK_FRAMES_MAX = WALKER_KERNEL_FRAMES_MAX + WALKER_USER_FRAMES_MAX,
	WALK_RECENT_CODE = 8,
	WALK_PREAMBLE_WORDS = 10,
	MAPLE_NODE_WORDS = 32,
	CACHED_RULES = 512,
	/* It divides every page size, so a block is either all readable or not at all. */
	STACK_BLOCK_SIZE = 512,
	STACK_BLOCKS = 2,
	/* No block starts here. */
	STACK_BLOCK_EMPTY = 1
};

/* An executable mapping, or the part of it that lies in one window of its file. */
struct mapped_code {
	__u64 start;
	__u64 end;
	/* An address less this is its offset in the file. */
	__u64 bias;
	struct walker_binding binding;
};

/* An aligned part of the user stack. Reading it costs little more than reading one word. */
struct stack_block {
	__u64 start;
	__u64 words[STACK_BLOCK_SIZE / sizeof(__u64)];
};

/* It is too large for the BPF stack. */
struct walk {
	__u64 program;
	__u64 cgroup_id;
	/* The bytes of copies and of waiting stacks since the value in drains was last seen to
	 * change. */
	__u64 copied;
	__u64 drain;
	/* The address of the task's struct mm_struct. */
	__u64 mm;
	/* The frame that is being unwound, its code and its rule. */
	struct unwind_regs regs;
	struct mapped_code code;
	struct unwind_rule rule;
	/* An enum stack_end: why the stack is cut if that frame is not in any code. */
	__u32 if_unmapped;
	/* The code that this walk has come through. Nothing is kept from one walk to the next. */
	struct mapped_code recent[WALK_RECENT_CODE];
	__u64 n_recent;
	struct stack_block blocks[STACK_BLOCKS];
	/* The file that was looked up last. */
	struct walker_file file;
	/* By perf's numbers. */
	__u64 registers[WALKER_REGISTERS];
	/* Room to read a node of the maple tree, or the task's struct pt_regs. */
	__u64 scratch[WALKER_REGISTERS + 1];

	/* Room for what a program sends before the header. */
	__u64 preamble[WALK_PREAMBLE_WORDS];
	/* What is sent. A handover follows the last frame, wherever that is. */
	struct walker_header header;
	__u64 words[WALK_FRAMES_MAX +
	            (sizeof(struct walker_handover) + WALKER_COPY_SIZE_MAX) / sizeof(__u64)];
};

struct cached_rule {
	__u64 offset;
	__u32 table;
	struct unwind_rule rule;
};

const volatile struct walker_host host SEC(".rodata.host");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WALKER_PROGRAMS);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, (WALKER_PROGRAMS * CACHED_RULES));
	__type(key, __u32);
	__type(value, struct cached_rule);
} cached_rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WALKER_BINDINGS_MAX);
	__type(key, struct walker_file);
	__type(value, struct walker_binding);
} bindings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WALKER_CHUNKS_MAX);
	__type(key, struct walker_chunk_key);
	__type(value, struct walker_chunk);
} chunks SEC(".maps");

/* The cgroups that are known not to be sampled. A new cgroup is not here, and so misses nothing. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WALKER_IGNORED_MAX);
	__type(key, __u64);
	__type(value, __u8);
} ignored SEC(".maps");

/* How many times the daemon has drained the rings. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} drains SEC(".maps");

/* The events whose rings get the samples, by the cookie of the link. The daemon sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} outputs SEC(".maps");
