/*
 * A DSO is, as in perf, whatever a map refers to: an ELF file, the kernel, a module, JIT code or
 * anonymous memory. All processes that map the same file share one struct dso.
 */
#pragma once

#include "lib/sample/record.h"

/* The path of the perf map of the process with that PID. */
#define DSO_PERF_MAP_FORMAT "/tmp/perf-%u.map"

enum dso_kind {
	/* In these two kinds, an offset is a position in the ELF file. */
	DSO_FILE,
	DSO_VDSO,
	/* Heap, stack and the like. In this and the later kinds, an offset is the address. */
	DSO_ANONYMOUS,
	/* Executable memory that is anonymous or shared. The path is /tmp/perf-PID.map. */
	DSO_JIT,
	DSO_KERNEL,
	DSO_MODULE,
	/* A function that the kernel generated, such as a BPF program. The path is its name. */
	DSO_KSYMBOL
};

struct dso {
	enum dso_kind kind;
	/* The path in the mount namespace of the process, without " (deleted)". */
	const char *path;
	struct build_id build_id;
	/* 0 where unknown. */
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation;
	/* At least one process mapped it as executable. */
	bool has_code;
	/* The first process that mapped it. */
	uint32_t pid;
	/*
	 * See dso_may_be_jit(). Each such mapping has a DSO of its own, and adding jit_bias to an
	 * offset gives the address.
	 */
	bool may_be_jit;
	uint64_t jit_bias;
	/*
	 * For the kernel: perf's relocation reference, which is a symbol such as _text and the
	 * address that it had during the recording. NULL and 0 if unknown.
	 */
	const char *ref_symbol;
	uint64_t ref_address;
	/* For a module and for the kernel itself: the kernel's DSO. */
	const struct dso *kernel;
	/* For JIT code that a fork has inherited: the same code's DSO in the parent. */
	const struct dso *parent;
	/* Counts from 0 in the order of appearance. */
	uint32_t index;
};

/* What a mapping in user space is of. */
enum dso_kind dso_kind_of(const struct record_mmap *mmap);

/* Whether it is of a file that has either an ELF file's code or a JIT's, as only its content tells.
 */
bool dso_may_be_jit(const struct record_mmap *mmap);

bool dso_is_named_like_library(const char *path);
