/*
 * A stream of perf records: a perf.data file, or a query on the daemon's sample store. Reports and
 * exports read both through this interface. An implementation embeds this struct, and owns all that
 * it points to.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/event/cpu-model.h"
#include "lib/sample/stored-names.h"

/* A build-id that does not come from an mmap record, such as one from HEADER_BUILD_ID. */
struct dso_build_id {
	const char *path;
	struct build_id build_id;
	bool is_kernel;
};

enum {
	HEADER_CPUID = 9,
	HEADER_FEAT_BITS = 256
};

/*
 * One feature section of a perf.data file, as it is stored. data is NULL if it was not kept. size
 * is then 0 if the file has no such section, and not 0 if it was too large or in the other byte
 * order.
 */
struct feature_section {
	const void *data;
	size_t size;
};

/* A negative errno ends the replay, which returns it. The record is valid only during the call. */
typedef int (*record_consumer)(void *context, const struct record *record,
                               struct pmud_error *error);

struct record_source {
	/* Delivers the kernel's records in time order. A damaged file only sets damage, below. */
	int (*replay)(struct record_source *source, record_consumer consumer, void *context,
	              struct pmud_error *error);
	/* Whether replay() may be called again. False for a pipe. */
	bool repeatable;

	/*
	 * Optional. Opens a DSO's ELF file, or the perf map for DSO_JIT, or kallsyms for
	 * DSO_KERNEL. Returns a descriptor that the caller closes, or a negative errno. After a
	 * failure the file is looked for on this host by build-id, and by path unless
	 * paths_are_foreign.
	 */
	int (*open_file)(struct record_source *source, const struct dso *dso);
	/*
	 * Optional. Gets a debug file, or else the ELF file itself, from a server, after this host
	 * has been searched. Returns a descriptor that the caller closes, or a negative errno.
	 */
	int (*download)(const struct build_id *id, bool is_debug_file);
	/* If not NULL, all names come from here, and no file is opened. */
	const struct stored_names *stored_names;
	/* Paths may belong to other mount namespaces, so they must not be opened on this host. */
	bool paths_are_foreign;
	/* The samples are the daemon's. Unless there are stored names, the kernel is the running
	 * one. */
	bool is_live;
	/* Kernel addresses have been removed, because the client may not see them. */
	bool hides_kernel;
	/* When a recording's file was created and last written, in CLOCK_REALTIME. */
	uint64_t begun_ns;
	uint64_t ended_ns;

	/*
	 * The members from here on are complete only after a replay, because pipe mode sends this
	 * information among the records. A string is NULL if unknown. An evsel never moves, and is
	 * in events before its first record is delivered.
	 */
	struct evsel **events;
	size_t n_events;
	const struct dso_build_id *build_ids;
	size_t n_build_ids;
	/* Indexed by perf's HEADER_ number. */
	struct feature_section sections[HEADER_FEAT_BITS];
	/* The file's name, or the cgroup that was asked for. */
	const char *name;
	/* Such as "Intel(R) Xeon(R) ...", "x86_64" and "6.1.0-18-amd64". */
	const char *cpu;
	const char *architecture;
	const char *kernel_release;
	const char *hostname;

	/* Lost samples that no LOST record in the replay accounts for. */
	uint64_t lost;
	/* Samples may have been lost, but the client may not see how many. lost is then 0. */
	bool hides_lost;
	/* Remarks that are shown with the report or export. */
	struct text_list notes;
	/*
	 * What is wrong with the file and at which offset, or NULL. The intact records were still
	 * delivered.
	 */
	const char *damage;
};

/* Adds a sentence to the notes, unless it is there already. Fails only with -ENOMEM. */
int record_source_note(struct record_source *source, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The x86 processor that the samples were taken on. False if the source does not name one. */
bool record_source_cpu_model(const struct record_source *source, struct cpu_model *ret);
