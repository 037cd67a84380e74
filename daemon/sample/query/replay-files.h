/* The binaries and perf maps of a replay, by the names that its consumers know them by. */
#pragma once

#include "daemon/sample/store/process.h"
#include "lib/sample/record-source.h"

struct replay_files {
	/* A region for each device and inode that has been announced. */
	struct id_map by_inode;
	/* A region for each path that has been announced without those, to say why. */
	struct id_map lost_by_path;
	/* The process whose perf map stands for each PID, or these files if that is in doubt. */
	struct id_map perf_maps;
};

void replay_files_deinit(struct replay_files *files);

/*
 * Gives the inode number to announce a binary's region with: 0 if its names are lost, and a made-up
 * one for each later version of a file that was overwritten in place. Both fail only with -ENOMEM.
 */
int replay_files_add(struct replay_files *files, const struct region *region, uint64_t *ret_inode);
int replay_files_add_perf_map(struct replay_files *files, const struct process *process);

/* As a record source's open_file(). */
int replay_files_open(const struct replay_files *files, const struct dso *file);
