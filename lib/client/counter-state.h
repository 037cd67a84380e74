/* The names of the states that a counter can be in. */
#pragma once

#include <pmud/client.h>

enum {
	N_COUNTER_STATES = PMUD_STATE_PAUSED + 1
};

int state_parse(const char *name, enum pmud_state *ret);

/* Whether the value stands for all that happened, so that arithmetic on it means something. */
static inline bool counter_state_is_complete(enum pmud_state state)
{
	return state == PMUD_STATE_COUNTED || state == PMUD_STATE_ESTIMATED;
}
