/*
 * Finds the code at an address of the current task, in the kernel's own tree of its mappings. So
 * the walker keeps nothing about processes that a fork, an exec or a dlclose() could make stale.
 *
 * bpf_find_vma() will not do, since it works only once in each interrupt. The tree is read without
 * a lock instead, and the result counts only if it is this task's mapping of that address.
 */
#pragma once

#include "daemon/sample/walker/kernel-types.bpf.h"
#include "daemon/sample/walker/maps.bpf.h"
#include "lib/sample/stack-end.h"

#include <bpf/bpf_core_read.h>

/* See the kernel's lib/maple_tree.c. A pointer to a node has the node's type in its low bits. */
enum {
	MAPLE_HEIGHT_MAX = 8,
	MAPLE_LOW_BITS = 0xff,
	MAPLE_TYPE_SHIFT = 3,
	MAPLE_TYPE_MASK = 0xf,
	MAPLE_LEAF = 1,
	MAPLE_ALLOCATION_RANGE = 3
};

enum code_result {
	/* walk->code describes it. */
	CODE_FOUND,
	CODE_UNMAPPED,
	/* Only the daemon can say which table serves. walk->file is the file, or zero. */
	CODE_UNBOUND
};

static __always_inline __u64 maple_type(__u64 node)
{
	return node >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK;
}

/*
 * The slot of a node whose range has the address, or 0. A node consists of its parent, the last
 * address of each slot but the last (the pivots), and the slots. Unused pivots are 0.
 */
VERIFIED_ONCE __u64 maple_find_slot(struct walk *walk, __u64 node, __u64 address)
{
	const __u64 pivots_size = maple_type(node) == MAPLE_ALLOCATION_RANGE
	                                  ? bpf_core_field_size(struct maple_arange_64, pivot)
	                                  : bpf_core_field_size(struct maple_range_64, pivot);
	const __u64 n_pivots = pivots_size / sizeof(__u64);
	__u64 index = 0;

	if (!walk || bpf_probe_read_kernel(walk->scratch, MAPLE_NODE_WORDS * sizeof(__u64),
	                                   probe_pointer(node & ~(__u64)MAPLE_LOW_BITS)) < 0)
		return 0;
	for (; index < n_pivots && index < MAPLE_NODE_WORDS / 2; index++) {
		const __u64 pivot = walk->scratch[1 + index];

		if (pivot >= address || (pivot == 0 && index > 0))
			break;
	}
	return walk->scratch[AT_MOST(1 + n_pivots + index, MAPLE_NODE_WORDS - 1)];
}

/* May return NULL, or a mapping that has just been changed or freed. */
static __always_inline const struct vm_area_struct *find_vma(struct walk *walk, __u64 address)
{
	const struct mm_struct *mm = probe_pointer(walk->mm);
	__u64 node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);

	for (int height = 0; height < MAPLE_HEIGHT_MAX && node != 0; height++) {
		const __u64 slot = maple_find_slot(walk, node, address);

		if (maple_type(node) == MAPLE_LEAF)
			return probe_pointer(slot);
		node = slot;
	}
	return NULL;
}

static __always_inline __u64 stamp_ns(__s64 seconds, __u64 nanoseconds)
{
	return (__u64)seconds * 1000000000 + nanoseconds;
}

#define READ_STAMP(inode, member)                                                               \
	stamp_ns(BPF_CORE_READ(inode, member.tv_sec),         /* NOLINT(*-macro-parentheses) */ \
	         (__u64)BPF_CORE_READ(inode, member.tv_nsec)) /* NOLINT(*-macro-parentheses) */

static __always_inline void read_times(const struct inode *inode, struct walker_file *file)
{
	const struct inode___6_7 *renamed = (const void *)inode;
	const struct inode___6_1 *old = (const void *)inode;
	/* Since Linux 6.13, the top bit says that the time has been queried. */
	const __u32 nanosecond_bits = 0x7fffffff;

	if (bpf_core_field_exists(inode->i_ctime_sec)) {
		file->mtime_ns = stamp_ns(BPF_CORE_READ(inode, i_mtime_sec),
		                          BPF_CORE_READ(inode, i_mtime_nsec));
		file->ctime_ns = stamp_ns(BPF_CORE_READ(inode, i_ctime_sec),
		                          BPF_CORE_READ(inode, i_ctime_nsec) & nanosecond_bits);
		return;
	}
	file->mtime_ns = bpf_core_field_exists(old->i_mtime) ? READ_STAMP(old, i_mtime)
	                                                     : READ_STAMP(renamed, __i_mtime);
	file->ctime_ns = bpf_core_field_exists(old->i_ctime) ? READ_STAMP(old, i_ctime)
	                                                     : READ_STAMP(renamed, __i_ctime);
}

/* Narrows walk->code to the window that has the address. inode is NULL for the vDSO. */
static __always_inline int bind_code(struct walk *walk, const struct inode *inode, __u64 address)
{
	struct mapped_code *code = &walk->code;
	const __u64 offset = address - code->bias;
	const __u64 window_size = 1ULL << WALKER_WINDOW_BITS;
	const __u64 into_window = offset % window_size;
	struct walker_file file = { .cgroup_id = walk->cgroup_id,
		                    .window = (__u32)(offset / window_size) };

	if (address - code->start > into_window)
		code->start = address - into_window;
	if (code->end - address > window_size - into_window)
		code->end = address - into_window + window_size;
	if (inode) {
		file.inode = BPF_CORE_READ(inode, i_ino);
		file.size = (__u64)BPF_CORE_READ(inode, i_size);
		file.device = BPF_CORE_READ(inode, i_sb, s_dev);
		read_times(inode, &file);
	}
	walk->file = file;

	struct walker_binding *binding = bpf_map_lookup_elem(&bindings, &file);

	if (!binding)
		return CODE_UNBOUND;
	if (!binding->is_used)
		binding->is_used = 1;
	code->binding = *binding;
	return CODE_FOUND;
}

/* Returns an enum code_result. */
VERIFIED_ONCE int look_up_code(struct walk *walk, __u64 address)
{
	if (!walk)
		return CODE_UNMAPPED;

	const struct mm_struct *mm = probe_pointer(walk->mm);
	const struct vm_area_struct *vma = find_vma(walk, address);
	const __u64 flags = BPF_CORE_READ(vma, vm_flags);
	const struct file *file = BPF_CORE_READ(vma, vm_file);
	struct mapped_code *code = &walk->code;

	walk->file = (struct walker_file){};
	*code = (struct mapped_code){ .start = BPF_CORE_READ(vma, vm_start),
		                      .end = BPF_CORE_READ(vma, vm_end) };
	code->bias = code->start;
	if (address < code->start || address >= code->end || !(flags & VM_EXEC) ||
	    BPF_CORE_READ(vma, vm_mm) != mm)
		return CODE_UNMAPPED;

	/* Loaders map files privately. Shared code is a JIT's, and its file may change all the
	 * time. */
	if (file && !(flags & VM_MAYSHARE)) {
		code->bias -= BPF_CORE_READ(vma, vm_pgoff) * host.page_size;
		return bind_code(walk, BPF_CORE_READ(file, f_inode), address);
	}
	if (code->start == (__u64)BPF_CORE_READ(mm, context.vdso))
		return bind_code(walk, NULL, address);

	/* The program has copied its text into other memory, as for huge pages. */
	if (address >= BPF_CORE_READ(mm, start_code) && address < BPF_CORE_READ(mm, end_code))
		return CODE_UNBOUND;
	return CODE_FOUND;
}

static __always_inline bool code_contains(const struct mapped_code *code, __u64 address)
{
	return address - code->start < code->end - code->start;
}

/* The same, but it tries first the code that the walk has come through. */
VERIFIED_ONCE int find_code(struct walk *walk, __u64 address)
{
	if (!walk)
		return CODE_UNMAPPED;
	if (code_contains(&walk->code, address))
		return CODE_FOUND;
	for (__u64 i = 0; i < WALK_RECENT_CODE && i < walk->n_recent; i++) {
		if (code_contains(&walk->recent[i], address)) {
			walk->code = walk->recent[i];
			return CODE_FOUND;
		}
	}

	const int result = look_up_code(walk, address);

	walk->recent[walk->n_recent++ % WALK_RECENT_CODE] = walk->code;
	return result;
}
