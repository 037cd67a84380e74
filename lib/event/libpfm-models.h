/*
 * Maps an x86 processor to libpfm4's PMU models, such as skx. libpfm4 itself can detect only the
 * host's.
 */
#pragma once

#include "lib/event/cpu-model.h"

/* NULL if libpfm4 has no model for it. */
const char *libpfm_model_for(const struct cpu_model *cpu);

/* The vendor whose event select register the model's events are for. */
enum cpu_vendor libpfm_model_vendor(const char *model);

/*
 * Whether the model is one of the uncore PMUs of the processor with that core model. core_model may
 * be NULL.
 */
bool libpfm_model_is_uncore_of(const char *model, const char *core_model);

/*
 * Whether an uncore model, such as skx_unc_imc0, is of that PMU's kind. With exact, the instance
 * must agree too.
 */
bool libpfm_model_counts_on(const char *model, const char *pmu, bool exact);

/* One of the processors that an Intel core model is for. False for any other model. */
bool libpfm_model_intel_cpu(const char *model, struct cpu_model *ret);
