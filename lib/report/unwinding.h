/* How many of a result's stacks are whole, and why the others are cut: as JSON, and in words. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/sample/record-source.h"
#include "lib/sample/stack-end.h"

#include <jansson.h>

/* Only samples with callchains are counted. */
struct unwinding {
	uint64_t samples[STACK_END_COUNT];
};

uint64_t unwinding_total(const struct unwinding *unwinding);

/* Whether so many stacks are cut that a function's total may be well above what they show. */
bool unwinding_is_low(const struct unwinding *unwinding);

/* The reason that cuts the most stacks, of those that come after the given one, or STACK_END_NONE.
 */
enum stack_end unwinding_next_cut(const struct unwinding *unwinding, enum stack_end previous);

/* Completes "They are cut because". */
const char *unwinding_reason_text(enum stack_end reason);

/* Appends "99.5% of the stacks are whole". */
void unwinding_describe(const struct unwinding *unwinding, struct buffer *out);

/* Adds a note if the share is low. Fails only with -ENOMEM. */
int unwinding_note(const struct unwinding *unwinding, struct record_source *source);

/* Writes the member "unwinding", unless no sample was counted. */
void unwinding_write(const struct unwinding *unwinding, struct buffer *out);

/* Reads that member of an object. All counts are 0 if it has none. */
struct unwinding unwinding_read(const json_t *object);
