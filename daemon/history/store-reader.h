/* Opens the store in a worker, which has the daemon's queue as it was at the fork. It blocks. */
#pragma once

#include "daemon/history/write-queue.h"

/*
 * last is the interval of the newest batch, and preview may be NULL. From here on the worker is
 * ended if it keeps SQLite's log from being emptied for too long.
 */
int store_reader_open(const struct write_queue *queue, const struct timeline_interval *last,
                      const struct history_batch *preview, struct history_db **ret,
                      struct pmud_error *error);
