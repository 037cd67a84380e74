#include "lib/client/counter-state.h"

#include "lib/base/array.h"

static const char *const names[] = {
	[PMUD_STATE_COUNTED] = "counted",         [PMUD_STATE_ESTIMATED] = "estimated",
	[PMUD_STATE_PARTIAL] = "partial",         [PMUD_STATE_NOT_SCHEDULED] = "notScheduled",
	[PMUD_STATE_UNSUPPORTED] = "unsupported", [PMUD_STATE_IMPLAUSIBLE] = "implausible",
	[PMUD_STATE_SATURATED] = "saturated",     [PMUD_STATE_PAUSED] = "paused",
};

const char *pmud_state_name(enum pmud_state state)
{
	return (size_t)state < ARRAY_SIZE(names) ? names[state] : NULL;
}
