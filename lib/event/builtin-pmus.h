/*
 * The PMUs that Linux gives a processor model beside its core PMUs, according to pmus.txt. They
 * stand in for sysfs when events are encoded for another host.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/event/cpu-db.h"

/* Adds their names, which have no instance number. */
int builtin_pmus_list(const struct cpu_model *cpu, struct text_list *ret);

/* Calls take for each row about that PMU, in order, until it fails. */
int builtin_pmus_walk(const struct cpu_model *cpu, const char *name,
                      int (*visit)(const struct cpu_db_row *row, void *userdata), void *userdata);
