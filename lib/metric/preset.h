/*
 * Expands the presets of cores.txt into formulas for one processor's types of core. A quantity is a
 * $NAME in a preset's formula, which each type of core defines in its own events.
 */
#pragma once

#include "lib/event/encoder.h"

/* ret is the preset's section. */
int preset_find(const char *name, const struct cpu_db_row **ret, struct pmud_error *error);

/* row is one of its metrics. Fails with -ENODEV if some type of core lacks a quantity. */
int preset_formula(const struct pmud_encoder *encoder, const struct cpu_db_row *row, char **ret);
