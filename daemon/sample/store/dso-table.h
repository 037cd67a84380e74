/*
 * The DSOs, or mapped files, that sampled code came from. There is one object for each version of
 * each file. It points to the file's entry in the symbol cache, so that the file is read only once.
 * It holds no descriptor.
 */
#pragma once

#include "daemon/sample/protocol/messages.h"
#include "daemon/sample/store/symbol-cache.h"
#include "lib/unwind/table.h"

/* What is known of the unwind table of one window of a file: see unwind/table-cache.h. */
struct unwind_part {
	struct unwind_part *next;
	uint32_t window;
	/* The table is valid while the entry is kept. */
	struct symbol_entry *entry;
	struct unwind_table table;
	/* As in struct dso_version. tried_ns is 0 if the next attempt need not wait. */
	int failure;
	uint64_t tried_ns;
};

struct dso_version {
	struct dso_table *table;
	size_t references;
	struct file_id id;
	/* The only cgroup for which that ID is trusted, or 0 if it is trusted for all. */
	uint64_t cgroup_id;
	/* NULL until it has been read. */
	struct symbol_entry *entry;
	/*
	 * The result of the last attempt to read it, or -EINPROGRESS, and when that was set
	 * (CLOCK_MONOTONIC).
	 */
	int failure;
	uint64_t tried_ns;
	/* While it is being read: the cgroups that will get a claim on the entry. */
	struct cgroup_key *waiting;
	size_t n_waiting;
	struct unwind_part *unwind_parts;
};

struct dso_table {
	struct id_map by_key;
	/* The newest version for each inode number, for dso_table_guess(). */
	struct id_map by_inode;
};

/* Every version must have been released. */
void dso_table_deinit(struct dso_table *table);

/*
 * Finds or adds the version that a process of that cgroup has mapped. Returns a reference, or NULL.
 */
struct dso_version *dso_table_get(struct dso_table *table, const struct file_id *id,
                                  uint64_t cgroup_id);

/*
 * The version that a mapping of that inode probably refers to, if its symbols are cached. Otherwise
 * NULL.
 */
const struct dso_version *dso_table_guess(const struct dso_table *table, uint64_t inode,
                                          uint64_t cgroup_id);

struct dso_version *dso_version_ref(struct dso_version *dso);
void dso_version_unref(struct dso_version *dso);

/* Gives the cgroup a claim on the cache entry: now, or once the file has been read. */
void dso_version_claim(struct dso_version *dso, struct cgroup_key cgroup);

/* Ends an attempt to read it, and takes over the reference to the entry, which may be NULL. */
void dso_version_end_read(struct dso_version *dso, struct symbol_entry *entry, int failure);

/* 0 if its symbols are cached, and otherwise why not: -ENOSPC if they have been evicted. */
int dso_version_failure(const struct dso_version *dso);
