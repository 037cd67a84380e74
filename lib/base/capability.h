/* Queries and changes this process's Linux capabilities. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

bool capability_held(uint32_t capability);

/* Takes a capability out of the effective set, or puts it back. */
int capability_set_effective(uint32_t capability, bool effective);

/* Removes a capability from the effective, permitted and inheritable sets. */
int capability_drop(uint32_t capability);

/* Makes a permitted capability ambient, so that the program executed next has it too. */
int capability_keep_through_exec(uint32_t capability);
