/* The two things that a command line compares: two ranges of one source, or two files. */
#pragma once

#include "cli/common/invocation.h"
#include "cli/diff/significance.h"

/* Whether --before, --after or a second --input is given. */
bool diff_sides_are_given(const struct invocation *invocation);

/*
 * Makes an invocation for each side, with its own input and window. They borrow from the given one.
 * Returns the exit status.
 */
int diff_sides_split(const struct invocation *invocation, struct invocation ret[N_SIDES]);

/* What to call the side in a message: its option, or nothing for a whole file, which names itself.
 */
const char *diff_side_prefix(const struct invocation *invocation, enum diff_side side);
