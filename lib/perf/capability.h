/* This process's own capabilities. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

bool capability_held(uint32_t capability);

/* Takes a capability out of the effective set, or puts it back. */
int capability_set_effective(uint32_t capability, bool effective);

/* Gives a capability up for good. */
int capability_drop(uint32_t capability);
