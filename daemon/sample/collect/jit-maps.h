/*
 * The inspector's part that follows the perf maps of sampled processes with code from a JIT.
 *
 * A map grows for as long as its process runs, and goes with its container. So descriptors of the
 * process's /tmp, and of the map once there is one, are held until the process ends. Then the text
 * goes into the symbol cache, and both are let go. They are O_PATH, and only readers use or close
 * them. A report on a running process reads its map afresh.
 */
#pragma once

#include "daemon/sample/store/process.h"

struct inspector;
struct jit_watch;

struct jit_maps {
	struct inspector *inspector;
	LIST_HEAD(, jit_watch) watches;
	/* How many descriptors each subtree holds, as a size_t. */
	struct id_map held_by_subtree;
	size_t descriptors;
	size_t descriptors_max;
};

void jit_maps_init(struct jit_maps *maps, struct inspector *inspector);
void jit_maps_deinit(struct jit_maps *maps);

/* Follows the process's map from now on. In a worker, it asks for the text as it is now. */
void jit_maps_watch(struct jit_maps *maps, struct process *process);

/* Looks for the maps that are due, and takes those whose processes have ended. */
void jit_maps_run(struct jit_maps *maps);

/* Follows none any more. No job may be left. */
void jit_maps_clear(struct jit_maps *maps);

/* Fills the array, which has room for maps->descriptors, and returns how many there are. */
size_t jit_maps_list_descriptors(const struct jit_maps *maps, int *ret);

/* In a worker: closes its copies of the descriptors, but for those of the processes in the map. */
void jit_maps_close_others(struct jit_maps *maps, const struct id_map *processes);
