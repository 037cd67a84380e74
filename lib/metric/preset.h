/* The presets of cores.txt, written out as formulas for one processor's types of core. */
#pragma once

#include "lib/event/encoder.h"

/* ret is the preset's section. */
int preset_find(const char *name, const struct core_row **ret, struct pmud_error *error);

/* row is one of its metrics. Fails with -ENODEV if some type of core lacks a quantity. */
int preset_formula(const struct pmud_encoder *encoder, const struct core_row *row, char **ret);
