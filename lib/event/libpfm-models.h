/* Which of libpfm4's PMU models fits an x86 processor. libpfm4 can tell that only of the host. */
#pragma once

#include "event/cpu-model.h"

/* NULL if libpfm4 has no model for it. */
const char *libpfm_model_for(const struct cpu_model *cpu);

/* Whose event select register a model's events are for. */
enum cpu_vendor libpfm_model_vendor(const char *model);
