/* Expands a pattern of CPU= into processor models, so that a profile can be checked for each. */
#pragma once

#include "lib/base/text.h"

/*
 * Adds the names of the models that match, unless they are there. A glob gives each of Intel's
 * models that cores.txt lists, and one of AMD's or Arm's for each type of core. A model whose
 * steppings have different events gives one stepping of each kind.
 */
int cpu_pattern_expand(const char *pattern, struct text_list *names);
