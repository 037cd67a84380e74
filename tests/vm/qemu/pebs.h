/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Intel's precise sampling, in which an overflow writes a record to a buffer in the guest. */
#pragma once

#include "caches.h"
#include "msr.h"

struct pebs {
	/* A bit for each counter. */
	uint64_t enable;
	/* The groups of fields that an adaptive record has. */
	uint64_t data_config;
	uint64_t latency_threshold;
	/* The address of the "debug store" area, which describes the buffer. */
	uint64_t ds_area;
};

bool pebs_is_enabled(const struct pmu *pmu, int counter);

/* Whether the load latency event counts this load. */
bool pebs_is_slow_load(struct pmu *pmu, const struct access *load);

/* `access` may be NULL. Returns whether the buffer has reached its interrupt threshold. */
bool pebs_write_record(struct pmu *pmu, int counter, uint64_t ip, const struct access *access);

/* The value with which the counter goes on after a record. */
uint64_t pebs_reset_value(struct pmu *pmu, int counter);

bool pebs_msr(struct pmu *pmu, struct msr_access *msr);
