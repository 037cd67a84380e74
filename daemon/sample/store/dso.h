/*
 * The files that sampled code came from. A binary is one version of one file, and leads to what the
 * symbol cache has of it, so that the file is read once. It holds no descriptor.
 */
#pragma once

#include "daemon/sample/reader/protocol.h"
#include "daemon/sample/store/symbol-cache.h"

struct binary {
	struct binaries *binaries;
	size_t references;
	struct file_id id;
	/* The one cgroup for which that id is believed, or 0 for all. */
	uint64_t cgroup_id;
	/* NULL until it has been read. */
	struct symbol_entry *entry;
	/* Of the last attempt: -EINPROGRESS while it lasts, and when it ended (CLOCK_MONOTONIC). */
	int failure;
	uint64_t tried_ns;
	/* The cgroups that will claim the entry, while it is being read. */
	struct cgroup_key *waiting;
	size_t n_waiting;
};

struct binaries {
	struct id_map by_key;
	/* The newest for each inode number, by which a mapping's binary can be guessed. */
	struct id_map by_inode;
};

/* Every binary must have been released. */
void binaries_deinit(struct binaries *binaries);

/* A reference to the binary, which may be new, as a process of that cgroup saw it. Or NULL. */
struct binary *binaries_get(struct binaries *binaries, const struct file_id *id,
                            uint64_t cgroup_id);

/* A binary whose names are at hand, and which a mapping with that inode may well be of. Or NULL. */
const struct binary *binaries_guess(const struct binaries *binaries, uint64_t inode,
                                    uint64_t cgroup_id);

struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary);

/* Claims its entry for the cgroup: now, or once it has been read. */
void binary_claim(struct binary *binary, struct cgroup_key cgroup);

/* Ends an attempt to read it, and takes over the reference to the entry, which may be NULL. */
void binary_settle(struct binary *binary, struct symbol_entry *entry, int failure);

/* 0 if its names are at hand, and otherwise why not: -ENOSPC if they were dropped for room. */
int binary_failure(const struct binary *binary);
