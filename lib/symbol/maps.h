/*
 * The maps and thread names of every process in a recording, as of the last record that was passed
 * to maps_update(). It follows mmap, fork, exec and the reuse of PIDs, and owns the DSOs. A process
 * is kept after its exit, because its last samples come after its exit record.
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/sample/record-source.h"
#include "lib/symbol/map-list.h"

/* An address in a form that is the same in every process, wherever the DSO was mapped. */
struct dso_offset {
	/* NULL if nothing was mapped. offset is then the address. */
	const struct dso *dso;
	uint64_t offset;
};

/* The first half of a hashmap key for a position. The second half is its offset. */
static inline uint32_t dso_offset_key(struct dso_offset position)
{
	return position.dso ? position.dso->index : UINT32_MAX;
}

struct maps;

int maps_new(struct maps **ret);
void maps_free(struct maps *maps);
DEFINE_CLEANUP(struct maps *, maps_free)

/*
 * Must get every record, in time order. Ignores all types but mmap, ksymbol, comm, fork,
 * RECORD_POSITIONS and RECORD_TASK. Fails only with -ENOMEM.
 */
int maps_update(struct maps *maps, const struct record *record);

/* Call it after the replay: gives the DSOs the build-ids from the source's header. */
void maps_apply_build_ids(struct maps *maps, const struct record_source *source);

/* Valid until the next update. NULL where nothing is mapped. */
const struct map *maps_find(struct maps *maps, uint32_t pid, uint64_t address, enum cpumode mode);

/* The map of a sample's data, or NULL. It may be made up in room. */
const struct map *maps_find_data(struct maps *maps, const struct record *record, struct map *room);

static inline struct dso_offset map_resolve(const struct map *map, uint64_t address)
{
	if (!map)
		return (struct dso_offset){ NULL, address };
	return (struct dso_offset){ map->dso, address - map->start + map->offset };
}

static inline struct dso_offset maps_resolve(struct maps *maps, uint32_t pid, uint64_t address,
                                             enum cpumode mode)
{
	return map_resolve(maps_find(maps, pid, address, mode), address);
}

/* It rises with each update that may change what maps_find() gives, in any process. */
uint64_t maps_n_changes(const struct maps *maps);

/* A thread's name, or NULL. It is valid as long as the maps, and equal names are one pointer. */
const char *maps_comm(const struct maps *maps, uint32_t tid);

/*
 * A number for the process's address space, which changes with an exec and when the PID is reused.
 * 0 for an unknown process.
 */
uint32_t maps_exec_id(struct maps *maps, uint32_t pid);

/* A number that changes whenever the process's maps do, and that no other process has. */
uint64_t maps_version(struct maps *maps, uint32_t pid);

/* The highest address at which the process has had code. 0 for a kernel thread. */
uint64_t maps_highest_address(struct maps *maps, uint32_t pid);

/* The DSO with that index, or NULL after the last. */
const struct dso *maps_dso(const struct maps *maps, size_t index);
