/*
 * The cgroups that the store has been told about. Each is described when it is first recorded, and
 * again every hour while it is, so the store knows to within an hour when it was last in use.
 *
 * A cgroup's owners are those whom its profiles name while it exists. They stay as they were once
 * it has been removed, whoever is given its path afterwards.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/host/cgroupfs.h"
#include "lib/history/batch.h"

struct described_cgroups {
	const struct configuration *configuration;
	const struct cgroupfs *hierarchy;
	struct hashmap by_id;
};

void described_cgroups_init(struct described_cgroups *described,
                            const struct configuration *configuration,
                            const struct cgroupfs *hierarchy);
void described_cgroups_deinit(struct described_cgroups *described);

/* Describes the cgroup in the batch, unless the store has been told recently enough. */
void described_cgroups_add(struct described_cgroups *described, struct history_batch *batch,
                           uint64_t id, const char *path);

/* Whether that would describe it. */
bool described_cgroups_lacks(const struct described_cgroups *described,
                             const struct history_batch *batch, uint64_t id);

/* Describes it in a batch that will not be written. */
void described_cgroups_show(const struct described_cgroups *described, struct history_batch *batch,
                            uint64_t id, const char *path);

/* Has each described again at its next use, since the store or the profiles have changed. */
void described_cgroups_reset(struct described_cgroups *described);

/* Forgets those that have not been used for long. now_ns is CLOCK_MONOTONIC. */
void described_cgroups_expire(struct described_cgroups *described, uint64_t now_ns);
