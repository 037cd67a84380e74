/*
 * A filter for branch records, as PERF_SAMPLE_BRANCH_ bits. A branch is recorded if it is of one of
 * the filter's types, at one of its privilege levels, and in the state of transaction that it
 * names. Linux's x86 drivers accept several filters that no branch can pass, so those are found
 * here.
 */
#pragma once

#include "lib/event/encoder.h"

#define BRANCH_FILTER_LEVELS ((uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL)
#define BRANCH_FILTER_TRANSACTION ((uint64_t)(PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX))
#define BRANCH_FILTER_TYPES (~(BRANCH_FILTER_LEVELS | BRANCH_FILTER_TRANSACTION))

/* The narrowest filter that passes every branch which either does. */
uint64_t branch_filter_merge(uint64_t a, uint64_t b);

/*
 * Turns a filter into one that has the encoder's processor record those branches. If others come
 * with them, ret_note says why; it is static, or NULL. Fails with -ENODEV if only other processors
 * of the architecture could record any, and with -EINVAL if none could.
 */
int branch_filter_adapt(uint64_t *filter, const struct pmud_encoder *encoder, const char **ret_note,
                        struct pmud_error *error);
