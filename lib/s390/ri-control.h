/*
 * The instruction sequences that start, drain and stop s390 runtime instrumentation (RI).
 * pmud_ri_start() and the other public calls run them on the host's processor, and tests run them
 * on a simulated one. All state is in the thread's control block, so none goes stale at a fork. A
 * block that points at another buffer belongs to other code, such as a JVM, and is left unchanged.
 */
#pragma once

#include "lib/s390/ri-cpu.h"

int ri_control_start(const struct ri_cpu *cpu, void *buffer, size_t size, enum pmud_ri_mode mode,
                     uint64_t scaling_factor, struct pmud_error *error);
int ri_control_drain(const struct ri_cpu *cpu, const void *buffer, void *out, size_t capacity,
                     size_t *ret_size, struct pmud_error *error);
int ri_control_stop(const struct ri_cpu *cpu, const void *buffer, size_t *ret_size,
                    struct pmud_error *error);
