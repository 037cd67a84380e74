/*
 * The layout of the x86 event select register. lib/event/raw-config.h has the kernel's rules for
 * it.
 */
#pragma once

#include "lib/codec/register.h"

#include <pmud/perfevtsel.h>

/* Indexed by enum pmud_perfevtsel_field. */
extern const struct register_layout perfevtsel_layout;

static inline uint64_t perfevtsel_mask(enum pmud_perfevtsel_field field)
{
	return register_field_mask(&perfevtsel_layout.fields[field]);
}
