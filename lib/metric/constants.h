/*
 * The constants of the host that a formula may use, under perf's names: #num_packages, #smt_on and
 * so on.
 */
#pragma once

#include "lib/event/encoder.h"

enum {
	CONSTANTS_COUNT = 10
};

/* Each is looked up once. It starts zeroed but for the encoder. */
struct constants {
	const struct pmud_encoder *encoder;
	bool known[CONSTANTS_COUNT];
	double values[CONSTANTS_COUNT];
};

/* name has its '#'. A constant that cannot be found out here is NAN. */
int constants_get(struct constants *constants, const char *name, double *ret,
                  struct pmud_error *error);

/*
 * Whether a constant that has been looked up has changed since, because CPUs went online or
 * offline.
 */
bool constants_are_stale(const struct constants *constants, const struct pmud_encoder *encoder);
