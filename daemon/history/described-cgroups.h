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
#include "daemon/names/name-table.h"
#include "lib/history/batch.h"

struct described_cgroups {
	const struct configuration *configuration;
	const struct cgroupfs *hierarchy;
	const struct name_table *names;
	struct hashmap by_id;
	/* Of the name table, when the store was last told of its changes. */
	uint64_t names_generation;
};

void described_cgroups_init(struct described_cgroups *described,
                            const struct configuration *configuration,
                            const struct cgroupfs *hierarchy, const struct name_table *names);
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

/*
 * Describes those again whose names have come or changed since, even if they have ended. Unless the
 * batch is to be written, they remain to be described.
 */
void described_cgroups_add_renamed(struct described_cgroups *described, struct history_batch *batch,
                                   bool is_written);

/* Has each described again at its next use, since the store or the profiles have changed. */
void described_cgroups_reset(struct described_cgroups *described);

/* Forgets those that have not been used for long. now_ns is CLOCK_MONOTONIC. */
void described_cgroups_expire(struct described_cgroups *described, uint64_t now_ns);
