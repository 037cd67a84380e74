/* A sample's stack, from its call chain or its LBR call stack. Every consumer takes it from here.
 */
#pragma once

#include "lib/sample/record.h"

enum {
	/* No record holds more. */
	CALLCHAIN_FRAMES_MAX = RECORD_SIZE_MAX / sizeof(uint64_t) + 1
};

/* Whose address it is. */
enum cpumode {
	/* Branches and data addresses do not say. */
	CPUMODE_ANY,
	CPUMODE_USER,
	CPUMODE_KERNEL,
	/* A guest's or the hypervisor's, which no mapping here describes. */
	CPUMODE_GUEST
};

struct callchain_frame {
	/* For a caller, one less than the return address: that is still inside the call. */
	uint64_t address;
	enum cpumode mode;
};

/* The mode of a sample's ip. */
enum cpumode record_cpumode(const struct record *record);

/* Fills in at least one frame, and returns how many. The first is the sample's ip. */
size_t callchain_from_sample(const struct record *record,
                             struct callchain_frame frames[static CALLCHAIN_FRAMES_MAX]);
