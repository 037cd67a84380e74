/* Turns what the off-CPU programs send into a sample in the store. */
#pragma once

#include "daemon/sample/collect/collector.h"

/*
 * The cursor is at a struct offcpu_header. record is the perf record that it came in, or NULL if it
 * is from a sweep. Fails if the sample is lost.
 */
int offcpu_sample_store(const struct collector *collector, struct sampler *sampler,
                        struct cursor *cursor, const struct record *record);

/* Stores the time of the sleeps whose samples the kernel has lost, as WAIT_KIND_LOST. */
void offcpu_sample_store_losses(const struct collector *collector, struct sampler *sampler);
