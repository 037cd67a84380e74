/*
 * The address spaces and thread names of a recording, as they are at the record last given. Follows
 * mmap, fork, exec and the reuse of PIDs. A process stays known after its exit, since the samples
 * of its last moments come later.
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/sample/frames.h"
#include "lib/sample/source.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	/* The offset that start has. */
	uint64_t offset;
	/* Lives as long as the spaces. */
	const struct mapped_file *file;
	bool shared;
};

/* An address in a form that means the same in every process, and at every time. */
struct place {
	/* NULL where nothing is mapped. offset is then the address. */
	const struct mapped_file *file;
	uint64_t offset;
};

/* With the offset, this is a key for a place. */
static inline uint32_t place_file_key(struct place place)
{
	return place.file ? place.file->index : UINT32_MAX;
}

struct spaces;

int spaces_new(struct spaces **ret);
void spaces_free(struct spaces *spaces);
DEFINE_CLEANUP(struct spaces *, spaces_free)

/* Takes every record, in time order, and ignores those that change nothing. Only -ENOMEM. */
int spaces_update(struct spaces *spaces, const struct record *record);

/* After the replay: gives files the build-ids that the source knows apart from its records. */
void spaces_take_build_ids(struct spaces *spaces, const struct record_source *source);

/* Valid until the next update. NULL where nothing is mapped. */
const struct mapping *spaces_find(struct spaces *spaces, uint32_t pid, uint64_t address,
                                  enum address_mode mode);

static inline struct place mapping_place(const struct mapping *mapping, uint64_t address)
{
	if (!mapping)
		return (struct place){ NULL, address };
	return (struct place){ mapping->file, address - mapping->start + mapping->offset };
}

static inline struct place spaces_place(struct spaces *spaces, uint32_t pid, uint64_t address,
                                        enum address_mode mode)
{
	return mapping_place(spaces_find(spaces, pid, address, mode), address);
}

/* A thread's name, which lives as long as the spaces, or NULL. Equal names are one pointer. */
const char *spaces_comm(const struct spaces *spaces, uint32_t tid);

/* Tells one program run from another: it changes with an exec, and when a PID is used again. */
uint32_t spaces_run(struct spaces *spaces, uint32_t pid);

/* By index, or NULL past the last. */
const struct mapped_file *spaces_file(const struct spaces *spaces, size_t index);
