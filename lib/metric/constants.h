/*
 * The constants of the host that a formula may use, under perf's names: #num_packages, #smt_on and
 * so on.
 */
#pragma once

#include "lib/event/encoder.h"

enum {
	CONSTANTS_COUNT = 10
};

/* A cache, so that each constant is looked up once. Initialise it to zero, except for encoder. */
struct constants {
	const struct pmud_encoder *encoder;
	bool known[CONSTANTS_COUNT];
	double values[CONSTANTS_COUNT];
};

/* name includes the leading '#'. *ret is NAN if the value cannot be determined on this host. */
int constants_get(struct constants *constants, const char *name, double *ret,
                  struct pmud_error *error);

/*
 * Whether a constant that has been looked up has changed since, because CPUs went online or
 * offline.
 */
bool constants_are_stale(const struct constants *constants, const struct pmud_encoder *encoder);
