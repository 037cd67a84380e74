/* The kernel's structs that the walker reads, declared for CO-RE relocation. */
#pragma once

#include <linux/types.h>

/* Only the members that are used. libbpf finds where the running kernel keeps them. */
#define RELOCATED __attribute__((preserve_access_index))

enum {
	PF_KTHREAD = 0x200000,
	VM_EXEC = 0x4,
	VM_MAYSHARE = 0x80
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
} RELOCATED;

struct super_block {
	__u32 s_dev;
} RELOCATED;

/* The times have these names since Linux 6.11. libbpf ignores a suffix after three underscores. */
struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__s64 i_mtime_sec;
	__s64 i_ctime_sec;
	__u32 i_mtime_nsec;
	__u32 i_ctime_nsec;
} RELOCATED;

/* Linux 6.6 renamed the first, and 6.7 the second. */
struct inode___6_7 {
	struct timespec64 __i_ctime; /* NOLINT(*-reserved-identifier,cert-dcl*) */
	struct timespec64 __i_mtime; /* NOLINT(*-reserved-identifier,cert-dcl*) */
} RELOCATED;

struct inode___6_1 {
	struct timespec64 i_ctime;
	struct timespec64 i_mtime;
} RELOCATED;

struct file {
	struct inode *f_inode;
} RELOCATED;

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
} RELOCATED;

struct maple_tree {
	void *ma_root;
} RELOCATED;

struct maple_range_64 {
	unsigned long pivot[15];
} RELOCATED;

struct maple_arange_64 {
	unsigned long pivot[9];
} RELOCATED;

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long exec_vm;
	unsigned long start_code;
	unsigned long end_code;
	unsigned long start_stack;
	struct {
		void *vdso;
	} RELOCATED context;
} RELOCATED;

struct task_struct {
	unsigned int flags;
	struct mm_struct *mm;
	__u64 self_exec_id;
} RELOCATED;

/* Turns an address into a pointer that only bpf_probe_read_kernel() or _user() may follow. */
static inline const void *probe_pointer(__u64 address)
{
	return (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
}
