/*
 * Decides which waiting job a free reader gets.
 *
 * Cgroups are served round-robin. Two jobs run at once, not counting those that have run for longer
 * than READ_JOB_SLOW_NS. Further limits apply to each cgroup, subtree and resource. So a hung file
 * system or process occupies only a few readers, and delays only those jobs of its own cgroup that
 * need it too.
 */
#pragma once

#include "daemon/sample/fetch/reader-pool.h"

/* A job that has run this long may be hung, and others start beside it. */
#define READ_JOB_SLOW_NS (50 * NS_PER_MS)

/* The job to start now, which is still in the pool's queue, or NULL. */
struct read_job *read_scheduler_pick(const struct reader_pool *pool, uint64_t now_ns);

/* Whether the cgroup may start reading a large file. */
bool read_scheduler_allows_large(const struct reader_pool *pool, uint64_t cgroup_id,
                                 uint64_t now_ns);
