/* A sample's stack, from its call chain or its LBR call stack. Every consumer takes it from here.
 */
#pragma once

#include "lib/sample/record.h"

enum {
	/* No record holds more. */
	FRAMES_MAX = RECORD_SIZE_MAX / sizeof(uint64_t) + 1
};

/* Whose address it is. */
enum address_mode {
	/* Branches and data addresses do not say. */
	ADDRESS_ANY,
	ADDRESS_USER,
	ADDRESS_KERNEL,
	/* A guest's or the hypervisor's, which no mapping here describes. */
	ADDRESS_FOREIGN
};

struct frame {
	/* For a caller, one less than the return address: that is still inside the call. */
	uint64_t address;
	enum address_mode mode;
};

/* The mode of a sample's ip. */
enum address_mode record_mode(const struct record *record);

/* Fills in at least one frame, and returns how many. The first is the sample's ip. */
size_t record_frames(const struct record *record, struct frame frames[static FRAMES_MAX]);
