/* Finds the cached extracts and perf maps for the files that a replay's records name. */
#pragma once

#include "daemon/sample/store/process.h"
#include "lib/sample/record-source.h"

struct replay_files {
	/* A mapping for each device and inode that has been in a record. */
	struct id_map by_inode;
	/*
	 * A mapping for each path whose record was marked as lost. Its vma_failure() is the cause.
	 */
	struct id_map lost_by_path;
	/*
	 * For each PID, the process whose perf map it has, or this struct itself if that is
	 * ambiguous.
	 */
	struct id_map perf_maps;
};

void replay_files_deinit(struct replay_files *files);

/*
 * Gives the inode number for the record of a DSO's mapping: 0 if its symbols are lost, and a
 * made-up number for each later version of a file that was overwritten in place. Both functions
 * fail only with -ENOMEM.
 */
int replay_files_add(struct replay_files *files, const struct vma *vma, uint64_t *ret_inode);
int replay_files_add_perf_map(struct replay_files *files, const struct process *process);

/* The extract that replay_files_open() would give for a DSO, or NULL. */
const struct symbol_entry *replay_files_find_extract(const struct replay_files *files,
                                                     const struct dso *file);

/* Returns a descriptor of the entry's bytes. */
int replay_files_open_extract(const struct symbol_entry *entry);

/* Implements open_file() of struct record_source. */
int replay_files_open(const struct replay_files *files, const struct dso *file);
