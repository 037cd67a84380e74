/* The layout of Hermon's monitor block, and of the event that starts with it. */
#pragma once

#include "lib/codec/register.h"

#include <pmud/hermon.h>

/* Indexed by enum pmud_hermon_field. */
extern const struct register_layout hermon_layout;
