/* The rows of pmus.txt: the PMUs that Linux gives a model, beside those of its cores. */
#pragma once

#include "lib/base/text.h"
#include "lib/event/cores.h"

/* Adds their names, which have no number of an instance. */
int known_pmus_list(const struct cpu_model *cpu, struct text_list *ret);

/* Calls take for each row about that PMU, in order, until it fails. */
int known_pmus_walk(const struct cpu_model *cpu, const char *name,
                    int (*take)(const struct core_row *row, void *userdata), void *userdata);
