/*
 * Makes perf records, as the kernel would write them, from the stored samples, processes and
 * cgroups.
 */
#pragma once

#include "daemon/sample/store/sample-store.h"

/* The fields that every synthesized sample has, whether or not the kernel's had them. */
#define SYNTHESIZED_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PERIOD)

/* The caller sets the first four members, and each function writes one record to bytes. */
struct synthesized_record {
	/*
	 * The event that the record belongs to. Its sample_id has TID, TIME, CPU and IDENTIFIER
	 * only.
	 */
	const struct evsel *event;
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;

	size_t size;
	_Alignas(uint64_t) uint8_t bytes[RECORD_SIZE_MAX];
};

/* attr is what the sample was taken with. */
void synthesize_sample(struct synthesized_record *out, const struct stored_sample *sample,
                       uint64_t period, const struct perf_event_attr *attr);

/* A fork of the process from no parent. */
void synthesize_fork(struct synthesized_record *out);
void synthesize_comm(struct synthesized_record *out, const char *name, bool is_exec);
void synthesize_cgroup(struct synthesized_record *out, uint64_t id, const char *path);

/*
 * inode is written in place of the mapping's own. If it is 0 for the mapping of a file, the record
 * is marked as lost, so that no other file is ever taken for the mapped one.
 */
void synthesize_mmap(struct synthesized_record *out, const struct vma *vma, uint64_t inode);
