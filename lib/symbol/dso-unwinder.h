/*
 * Unwinds the stack copies in a recording. It has the symbol parser make the unwind tables of only
 * those parts of each file that stacks lead through, and keeps them by build-id. A file that fails
 * is not tried again, and only stacks through its code are cut.
 */
#pragma once

#include "lib/symbol/dso-finder.h"
#include "lib/symbol/maps.h"

struct dso_unwinder;

/* It looks for files as the finder does, but with a parser and time limits of its own. */
int dso_unwinder_new(const struct dso_finder *finder, struct dso_unwinder **ret);
void dso_unwinder_free(struct dso_unwinder *unwinder);

/* Whether the sample leaves its user stack to be unwound. Some recorders have done that already. */
bool dso_unwinder_is_needed(const struct record *sample);

/*
 * Gives the sample a callchain with its user frames and a stack_end_marker(), which is valid until
 * the next call. It blocks, within the parser's time limits. Fails only with -ENOMEM.
 */
int dso_unwinder_unwind(struct dso_unwinder *unwinder, struct maps *maps, struct record *sample);
