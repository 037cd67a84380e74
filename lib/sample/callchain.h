/*
 * Turns a sample's ip, callchain and LBR call stack into one list of frames. Reports and exports
 * all get their stacks from here, so that they agree.
 */
#pragma once

#include "lib/sample/record.h"
#include "lib/sample/stack-end.h"

enum {
	/* More frames than this do not fit in a record. */
	CALLCHAIN_FRAMES_MAX = RECORD_SIZE_MAX / sizeof(uint64_t) + 1
};

struct callchain_frame {
	/* For a caller, the return address minus one, which is still inside the call. */
	uint64_t address;
	enum cpumode mode;
};

/* Fills in at least one frame, and returns how many. The first is the sample's ip. */
size_t callchain_from_sample(const struct record *record,
                             struct callchain_frame frames[static CALLCHAIN_FRAMES_MAX]);

/* What the sample's own marker says, or STACK_END_NONE if it has none. */
static inline enum stack_end callchain_end(const struct record_sample *sample)
{
	return sample->n_callchain > 0
	               ? stack_end_of_marker(sample->callchain[sample->n_callchain - 1])
	               : STACK_END_NONE;
}
