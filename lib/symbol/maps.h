/*
 * The address spaces and thread names of a recording, as they are at the record last given. Follows
 * mmap, fork, exec and the reuse of PIDs. A process stays known after its exit, since the samples
 * of its last moments come later.
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/sample/callchain.h"
#include "lib/sample/record-source.h"

struct map {
	uint64_t start;
	uint64_t end;
	/* The offset that start has. */
	uint64_t offset;
	/* Lives as long as the spaces. */
	const struct dso *file;
	bool shared;
};

/* An address in a form that means the same in every process, and at every time. */
struct dso_offset {
	/* NULL where nothing is mapped. offset is then the address. */
	const struct dso *file;
	uint64_t offset;
};

/* With the offset, this is a key for a place. */
static inline uint32_t dso_offset_key(struct dso_offset place)
{
	return place.file ? place.file->index : UINT32_MAX;
}

struct maps;

int maps_new(struct maps **ret);
void maps_free(struct maps *maps);
DEFINE_CLEANUP(struct maps *, maps_free)

/* Takes every record, in time order, and ignores those that change nothing. Only -ENOMEM. */
int maps_update(struct maps *maps, const struct record *record);

/* After the replay: gives files the build-ids that the source knows apart from its records. */
void maps_apply_build_ids(struct maps *maps, const struct record_source *source);

/* Valid until the next update. NULL where nothing is mapped. */
const struct map *maps_find(struct maps *maps, uint32_t pid, uint64_t address, enum cpumode mode);

static inline struct dso_offset map_resolve(const struct map *mapping, uint64_t address)
{
	if (!mapping)
		return (struct dso_offset){ NULL, address };
	return (struct dso_offset){ mapping->file, address - mapping->start + mapping->offset };
}

static inline struct dso_offset maps_resolve(struct maps *maps, uint32_t pid, uint64_t address,
                                             enum cpumode mode)
{
	return map_resolve(maps_find(maps, pid, address, mode), address);
}

/* A thread's name, which lives as long as the spaces, or NULL. Equal names are one pointer. */
const char *maps_comm(const struct maps *maps, uint32_t tid);

/* Tells one program run from another: it changes with an exec, and when a PID is used again. */
uint32_t maps_exec_id(struct maps *maps, uint32_t pid);

/* By index, or NULL past the last. */
const struct dso *maps_dso(const struct maps *maps, size_t index);
