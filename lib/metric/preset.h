/*
 * Expands the presets of lib/event/cores.txt into formulas for one processor. A preset's formula is
 * written in quantities, each spelt $NAME. cores.txt defines every quantity for each type of core,
 * in terms of that core's events.
 */
#pragma once

#include "lib/event/encoder.h"

/* *ret is the row of cores.txt that starts the preset. */
int preset_find(const char *name, const struct cpu_db_row **ret, struct pmud_error *error);

/* The name of the profile's section that takes the preset: Count or Uncore. */
const char *preset_section(const struct cpu_db_row *preset);

/*
 * row is one of a preset's "metric" rows. The caller frees *ret. Fails with -ENODEV if one of the
 * processor's types of core lacks a quantity.
 */
int preset_formula(const struct pmud_encoder *encoder, const struct cpu_db_row *row, char **ret);
