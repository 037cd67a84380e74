/* The member "history" of io.pmud.status. */
#pragma once

#include "daemon/history/write-queue.h"
#include "lib/config/diagnostics.h"

void store_status_write(const struct write_queue *queue, uint64_t interval_ns, struct buffer *out,
                        struct diagnostics *problems);
void store_status_write_off(const char *reason, struct buffer *out);
