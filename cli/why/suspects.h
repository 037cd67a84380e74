/*
 * Finds the cgroups whose activity rose and fell together with another's cost for each instruction.
 * They may share its caches, memory or core. That is a correlation, so they are only suspects.
 */
#pragma once

#include "cli/why/evidence.h"

enum {
	SUSPECTS_MAX = 3
};

struct suspect {
	/* NULL after the last one. */
	char *path;
	double correlation;
};

/*
 * cost is the event to set against instructions. The closest come first, and the caller frees their
 * paths. If the history cannot tell, there are none, and the evidence gets a note.
 */
void suspects_find(struct evidence *evidence, const char *cost,
                   struct suspect ret[static SUSPECTS_MAX]);
