/* What the BPF walker and the daemon exchange: the maps' keys and values, and a sample's data. */
#pragma once

#include "lib/unwind/regs.h"

enum {
	WALKER_KERNEL_FRAMES_MAX = 128,
	WALKER_USER_FRAMES_MAX = 1024,
	WALKER_COPY_SIZE_MAX = 20 * 1024,
	/* arm64 has the most. */
	WALKER_REGISTERS = 33,
	/*
	 * A table covers one window of its file, of 16 MiB. So a large program takes memory only
	 * for the parts that run.
	 */
	WALKER_WINDOW_BITS = 24,
	/* With the kernel's overhead, a chunk fills one page. */
	WALKER_CHUNK_WORDS = 1008,
	WALKER_CHUNKS_MAX = 32768,
	WALKER_BINDINGS_MAX = 16384,
	WALKER_IGNORED_MAX = 8192,
	WALKER_KNOWN_PROCESSES = 16384
};

/* Set by the daemon before it loads the programs. */
struct walker_host {
	__u64 address_mask;
	__u64 page_size;
};

/*
 * The key of a binding: one window of one version of a file, as the kernel's inode describes it.
 * The cgroup is part of the key, so what was learnt from one cgroup never serves another.
 */
struct walker_file {
	__u64 cgroup_id;
	/* These five are 0 for the vDSO. */
	__u64 inode;
	__u64 size;
	__u64 mtime_ns;
	__u64 ctime_ns;
	__u32 device;
	__u32 window;
};

/* Says which table serves a walker_file. */
struct walker_binding {
	/* 0 for none. A number is never used twice. */
	__u32 table;
	/* An enum stack_end: why the stack is cut if the frame pointer fails where no rule is. */
	__u32 lack;
	/* From the table's header. */
	__u32 first_page;
	__u32 n_pages;
	__u32 n_rows;
	/* Set by the walker, and cleared by the daemon. */
	__u32 is_used;
};

/* A table's words (see lib/unwind/table-format.h) are stored in chunks. */
struct walker_chunk_key {
	__u32 table;
	__u32 index;
};

struct walker_chunk {
	__u32 words[WALKER_CHUNK_WORDS];
};

/*
 * The processes that the daemon has been woken for. One part of a process's hash picks the slot,
 * which holds the other part. A process that is displaced only causes another wake-up.
 */
struct walker_known_processes {
	__u32 hashes[WALKER_KNOWN_PROCESSES];
};

/* A link's cookie has the index of its output event, and above it the size of that ring. */
#define WALKER_COOKIE(output, ring_size) ((__u64)(ring_size) << 32 | (output))

/* What the daemon needs to finish a walk that has come to code without a binding. */
struct walker_handover {
	/* Of the frame in that code, which is not yet among the frames. */
	struct unwind_regs regs;
	/* The code's file and its offset there. All zero if it has no file. */
	struct walker_file file;
	__u64 offset;
	/* Of the innermost frame, by perf's numbers. */
	__u64 registers[WALKER_REGISTERS];
	__u64 copy_start;
	__u64 copy_size;
};

/*
 * A sample's PERF_SAMPLE_RAW starts with this. The kernel's frames follow, then the user's, and
 * then perhaps a struct walker_handover and its copy of the stack.
 */
struct walker_header {
	__u64 period;
	__u16 n_kernel;
	__u16 n_user;
	/* An enum stack_end. */
	__u16 end;
	__u16 has_handover;
};
