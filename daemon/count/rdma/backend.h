/*
 * Counts on RDMA ports. Its refresh takes what the port's reader has read so far, so whoever wants
 * fresh totals first asks, and waits until the meter is done.
 */
#pragma once

#include "daemon/count/backend.h"
#include "daemon/count/rdma/port-reader.h"

int rdma_backend_new(const struct backend_host *host, struct backend **ret,
                     struct pmud_error *error);

/* The times are CLOCK_MONOTONIC. */
void rdma_meter_ask(struct meter *meter, uint64_t since_ns);
bool rdma_meter_is_done(const struct meter *meter, uint64_t since_ns);

/* The wait is over: a counter that has not been read since then is late, until it has. */
void rdma_meter_set_due(struct meter *meter, uint64_t since_ns);

/* The port is gone, so the totals stay as they were last read. */
void rdma_meter_set_gone(struct meter *meter);
