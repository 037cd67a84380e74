/*
 * A filter for branch records, as PERF_SAMPLE_BRANCH_ bits. A branch is recorded if it has one of
 * the filter's types, one of its privilege levels, and the transaction state that it names. Linux's
 * x86 drivers accept several filters that no branch can pass, so those are detected here.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/encoder.h"

#define BRANCH_FILTER_LEVELS ((uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL)
#define BRANCH_FILTER_TRANSACTION ((uint64_t)(PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX))
#define BRANCH_FILTER_TYPES (~(BRANCH_FILTER_LEVELS | BRANCH_FILTER_TRANSACTION))

/* Adds one word of Filter=, such as "any_call". */
int branch_filter_add(uint64_t *filter, const char *word, struct pmud_error *error);

/* Appends the filter as Filter= would spell it. */
void branch_filter_format(struct buffer *out, uint64_t filter);

/* The narrowest filter that passes every branch which either does. */
uint64_t branch_filter_merge(uint64_t a, uint64_t b);

/*
 * Changes a filter so that the encoder's processor records the requested branches. If other
 * branches are then recorded too, *ret_note is a static string that says why, and otherwise NULL.
 * Fails with -ENODEV if no branch can pass the filter on this processor, and with -EINVAL if none
 * can on any processor of the architecture.
 */
int branch_filter_adapt(uint64_t *filter, const struct pmud_encoder *encoder, const char **ret_note,
                        struct pmud_error *error);
