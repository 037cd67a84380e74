/* Which of libpfm4's PMU models fits an x86 processor. libpfm4 can tell that only of the host. */
#pragma once

#include "lib/event/cpu-model.h"

/* NULL if libpfm4 has no model for it. */
const char *libpfm_model_for(const struct cpu_model *cpu);

/* Whose event select register a model's events are for. */
enum cpu_vendor libpfm_model_vendor(const char *model);

/* Whether the model is one of the uncore PMUs that go with a core model, which may be NULL. */
bool libpfm_model_is_uncore_of(const char *model, const char *core_model);

/*
 * Whether an uncore model, such as skx_unc_imc0, is of that PMU's kind. With exact, the instance
 * must agree too.
 */
bool libpfm_model_counts_on(const char *model, const char *pmu, bool exact);

/* One of the processors that an Intel core model is for. False for any other model. */
bool libpfm_model_intel_cpu(const char *model, struct cpu_model *ret);
