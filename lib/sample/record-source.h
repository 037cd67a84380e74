/*
 * Where records come from: a perf.data file, or the daemon's history of a cgroup. Reports and
 * exports know no other difference between the two. An implementation embeds this struct, and owns
 * all that it points to.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/sample/record.h"

enum dso_kind {
	/* Offsets are into the file. */
	DSO_FILE,
	DSO_VDSO,
	/* Heap, stack and the like. From here on, an offset is the address itself. */
	DSO_ANONYMOUS,
	/* Executable anonymous memory. The path is /tmp/perf-PID.map. */
	DSO_JIT,
	DSO_KERNEL,
	DSO_MODULE,
	/* One function that the kernel made, such as a BPF program. The path is its name. */
	DSO_KSYMBOL
};

/* What a mapping shows. Processes that map the same file share one of these. */
struct dso {
	enum dso_kind kind;
	/* As its process saw it, but without " (deleted)". */
	const char *path;
	struct build_id build_id;
	/* 0 where unknown. */
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation;
	/* Some process mapped it as code. */
	bool has_code;
	/* The first process that mapped it. */
	uint32_t pid;
	/* The kernel's: a symbol, and where it was during the recording. NULL and 0 if unknown. */
	const char *anchor;
	uint64_t anchor_address;
	/* Of a module, and of the kernel itself: the kernel. */
	const struct dso *kernel;
	/* Counts from 0 in the order of appearance. */
	uint32_t index;
};

/* A build-id that is known apart from the mmap records. */
struct dso_build_id {
	const char *path;
	struct build_id build_id;
	bool is_kernel;
};

enum {
	HEADER_FEAT_BITS = 256
};

/*
 * A part of a perf.data file's header, as it is stored. data is NULL where there is none, and size
 * is then 0 unless there was one that was too large or of the other byte order.
 */
struct feature_section {
	const void *data;
	size_t size;
};

/* A negative errno ends the replay, which then returns it. The record is gone after the call. */
typedef int (*record_consumer)(void *context, const struct record *record,
                               struct pmud_error *error);

struct record_source {
	/* Gives the kernel's records in time order. Damage is no failure: see below. */
	int (*replay)(struct record_source *source, record_consumer consumer, void *context,
	              struct pmud_error *error);
	/* Whether replay() may be called again. A pipe cannot. */
	bool repeatable;

	/*
	 * Optional. A descriptor that the caller will close, or a negative errno: of the ELF file,
	 * for DSO_JIT of the perf map, and for DSO_KERNEL of kallsyms. After a failure the
	 * file is looked for on this host by build-id, and by path unless paths_are_foreign.
	 */
	int (*open_file)(struct record_source *source, const struct dso *file);
	/* Paths may be those of other mount namespaces, and are never opened as they stand. */
	bool paths_are_foreign;
	/* The records come from the kernel that is running now. */
	bool is_live;
	/* The kernel's addresses have been taken out, and the reader is not to learn them. */
	bool hides_kernel;
	/* Of a recording, in CLOCK_REALTIME: when its file was made, and last written. */
	uint64_t begun_ns;
	uint64_t ended_ns;

	/*
	 * All that follows is complete only after a replay, since a pipe tells it along the way. A
	 * string is NULL where unknown. An event never moves, and is here before its first record.
	 */
	struct evsel **events;
	size_t n_events;
	const struct dso_build_id *build_ids;
	size_t n_build_ids;
	/* By their HEADER_ number in perf. */
	struct feature_section sections[HEADER_FEAT_BITS];
	/* The file's name, or the cgroup that was asked for. */
	const char *name;
	/* Such as "Intel(R) Xeon(R) ...", "x86_64" and "6.1.0-18-amd64". */
	const char *cpu;
	const char *architecture;
	const char *kernel_release;
	const char *hostname;

	/* Samples that are missing, and that no LOST record in the replay accounts for. */
	uint64_t lost;
	/* Some may be missing, and the reader is not to learn how many. lost is then 0. */
	bool hides_lost;
	/* Sentences for whoever reads the result. */
	struct text_list notes;
	/* What is wrong with the file, and at which offset. All that was whole has been given. */
	const char *damage;
};

/* Adds a sentence to the notes, unless it is there already. Only -ENOMEM. */
int record_source_note(struct record_source *source, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
