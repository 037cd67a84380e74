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

/* Makes a capability that is held ambient, so that the program executed next has it too. */
int capability_keep_through_exec(uint32_t capability);
