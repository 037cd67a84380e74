/* Expands a pattern of CPU= into processor models, so that a profile can be checked for each. */
#pragma once

#include "lib/base/text.h"

/*
 * Adds to names each matching model that is not already in it. A glob expands to every Intel model
 * that lib/event/cores.txt lists, and to one AMD or Arm model for each type of core. If a model's
 * steppings have different events, one stepping is added for each set of events.
 */
int cpu_pattern_expand(const char *pattern, struct text_list *names);
