/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The data caches and the TLB, which decide the data source of each load and store. */
#pragma once

#include "guest-interface.h"
#include "retired.h"

struct pmu;

enum {
	LINE_SIZE = 64,
	L1_LINES = 32 * 1024 / LINE_SIZE,
	L2_LINES = 1024 * 1024 / LINE_SIZE,
	TLB_ENTRIES = 2048,
};

struct access {
	uint64_t address;
	enum access_type type;
	enum data_source source;
	bool missed_tlb;
};

/* A CPU's own caches. Each entry is the version of a line; see caches.c. */
struct caches {
	uint64_t l1[L1_LINES];
	uint64_t l2[L2_LINES];
	uint64_t tlb[TLB_ENTRIES];
	uint64_t versions_made;
};

/* Fills in source and missed_tlb. Returns false if the access will fault, or is to a device. */
bool caches_serve(struct pmu *pmu, struct access *access);
