/* Writes records as the kernel would, for what the history holds in another form. */
#pragma once

#include "daemon/sample/store/sample-store.h"

/* The fields that every forged sample has, whatever the kernel's had. */
#define FORGE_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PERIOD)

/* Each function fills it with one record. */
struct forge {
	/* Whose trailer the record gets. It has TID, TIME, CPU and IDENTIFIER, and no other. */
	const struct evsel *event;
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;

	size_t size;
	_Alignas(uint64_t) uint8_t bytes[RECORD_SIZE_MAX];
};

/* attr is what the sample was taken with. */
void forge_sample(struct forge *forge, const struct entry *entry,
                  const struct perf_event_attr *attr);

/* The process's birth, of no parent. */
void forge_fork(struct forge *forge);
void forge_comm(struct forge *forge, const char *name, bool is_exec);
void forge_cgroup(struct forge *forge, uint64_t id, const char *path);

/* Without its identity, no file is ever taken for the region's. */
void forge_mmap(struct forge *forge, const struct region *region, bool with_identity);
