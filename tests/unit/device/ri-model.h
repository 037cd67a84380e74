/*
 * A stand-in for one thread's runtime instrumentation, after the kernel's source and what CRIU and
 * OpenJ9 expect of the instructions. It does not use the codec.
 *
 * On s390x the real instructions run, and reach the stand-in through the SIGILL that they raise
 * without the facility. That tests their encoding, their operands and their condition codes.
 */
#pragma once

#include "lib/s390/ri-cpu.h"

enum {
	MODEL_CURRENT,
	MODEL_ORIGIN,
	MODEL_LIMIT,
	MODEL_FLAGS,
	MODEL_SCALING_FACTOR = 5,
	MODEL_GROUP_SIZE = 32
};

#define MODEL_DEFAULT_FLAGS UINT64_C(0xe0a0000000000000)

struct ri_model {
	uint64_t words[8];
	bool is_on;
	/* A letter for each step: S and E start and end, + and - turn on and off, M modifies. */
	char steps[64];
	uint8_t next_byte;

	bool lacks_facility;
	bool keeps_scaling_factor;
	int command_result;
	enum ri_condition turn_on_result;
};

extern struct ri_model model;

/* Resets the model. */
struct ri_cpu ri_model_init(void);

/* Writes groups of records, whose bytes count up, while instrumentation is on and there is room. */
void ri_model_run(size_t groups);
