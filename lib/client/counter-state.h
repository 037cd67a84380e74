/* The states of a counter. docs/counting.md defines them, and pmud_state_name() names them. */
#pragma once

#include <pmud/client.h>

enum {
	N_COUNTER_STATES = PMUD_STATE_PAUSED + 1
};

/* Whether the value covers all of its time and CPUs, so that rates and metrics may use it. */
static inline bool counter_state_is_complete(enum pmud_state state)
{
	return state == PMUD_STATE_COUNTED || state == PMUD_STATE_ESTIMATED;
}
