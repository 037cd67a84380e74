/*
 * One run of one program: it begins with a fork or an exec, and ends with an exec or an exit. So a
 * PID has as many of these as it had programs, and a sample that points to one can never be
 * resolved against another's mappings.
 */
#pragma once

#include "daemon/sample/store/dso.h"
#include "lib/sample/record.h"

enum {
	PROCESS_NAME_SIZE = 16,
	PROCESS_REGIONS_MAX = 8192,
	PROCESS_THREAD_NAMES_MAX = 1024
};

/* A mapping. A process shares those that it inherited with its parent. */
struct region {
	uint32_t references;
	/* Of memory. */
	uint32_t bytes;
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	/* CLOCK_MONOTONIC: when it was made, or read from /proc. */
	uint64_t time_ns;
	uint64_t inode;
	uint32_t major;
	uint32_t minor;
	/* 0 where unknown. */
	uint32_t generation;
	bool executable;
	bool shared;
	/* It was read from /proc, and so stands for all earlier times too. */
	bool from_proc;

	/* A job is looking for its binary. In a worker: one of the daemon's was, at the fork. */
	bool is_sought;
	bool is_pending_in_daemon;
	/* When the last such job was made (CLOCK_MONOTONIC), and for which process. */
	uint64_t sought_ns;
	uint64_t sought_cgroup_id;
	uint32_t sought_pid;
	/* Why it has no binary, as a negative errno. */
	int failure;
	struct binary *binary;
	char path[];
};

/* What is known of a process's /tmp/perf-PID.map. */
struct process_perf_map {
	struct perf_map_owner owner;
	/* The text, once it has been read, and which file it was. */
	struct symbol_entry *entry;
	uint64_t file_key;
	/* Why it could not be read, as a negative errno, or 0. */
	int failure;
};

struct process {
	uint32_t pid;
	/* Of the latest sample. */
	uint32_t tid;
	uint32_t parent_pid;
	/* Of the latest sample. */
	uint64_t cgroup_id;
	/* CLOCK_MONOTONIC, or 0 where it is unknown or has not happened. */
	uint64_t born_ns;
	uint64_t ended_ns;
	uint64_t sampled_ns;
	/* When the next run of its PID began. */
	uint64_t replaced_ns;
	/* When /proc gave the mappings that came before. */
	uint64_t read_ns;
	/* It has been followed since its exec, or /proc has been asked for what came before. */
	bool complete;
	/* It is a fork that has not called exec. */
	bool is_copy;
	/* It has code that is in no file. */
	bool has_jit;
	/* Something is left to look up in /proc. */
	bool uninspected;

	char name[PROCESS_NAME_SIZE];
	/* By TID, for the threads that have a name of their own. */
	struct id_map thread_names;
	/* Oldest first. Where two overlap, the later one holds from its time on. */
	struct region **regions;
	size_t n_regions;
	struct process_perf_map perf_map;
	/* Of memory, as if it shared nothing. */
	size_t bytes;

	/* The table's. */
	TAILQ_ENTRY(process) link;
	TAILQ_ENTRY(process) inspection_link;
	size_t n_samples;
	size_t n_pins;
	uint32_t epoch;
	bool current;
	bool queued;

	/* The inspector's: sampled_ns at its last look, and when it asked for the mappings, or 0.
	 */
	uint64_t inspected_ns;
	uint64_t maps_job_ns;
	struct jit_watch *jit_watch;

	/* The history's: the chunk that is charged for its memory, and with how much. */
	struct chunk *payer;
	size_t charged;
};

struct process *process_new(uint32_t pid);
void process_free(struct process *process);

/* Takes over a parent's name and mappings. */
int process_inherit(struct process *process, const struct process *parent, uint32_t parent_tid);

int process_map(struct process *process, const struct record_mmap *map, uint64_t time_ns);

/* One line of a /proc/PID/maps, which it overwrites, and which ret->path points into. */
bool process_parse_mapping(char *line, struct record_mmap *ret);

/* Puts the lines of a /proc/PID/maps, which it overwrites, before the mappings that are known. */
int process_map_earlier(struct process *process, char *lines, uint64_t time_ns);
void process_forget_earlier(struct process *process);

/* What /proc showed in a range that had been mapped anew may not be what was there before. */
void process_doubt_earlier(struct process *process, uint64_t start, uint64_t length);

/* name may be NULL, for the process's own. */
void process_name_thread(struct process *process, uint32_t tid, const char *name);

/* NULL if the thread is not known to have a name of its own. */
const char *process_thread_name(const struct process *process, uint32_t tid);

/* It takes NULL. */
static inline bool process_is_running(const struct process *process)
{
	return process && process->current && process->ended_ns == 0;
}

static inline bool region_is_binary(const struct region *region)
{
	return region->executable && region->inode != 0;
}

/* 0 if the names of its code are at hand, and otherwise why not. */
static inline int region_failure(const struct region *region)
{
	return region->binary ? binary_failure(region->binary) : region->failure;
}

void region_unref(struct region *region);
