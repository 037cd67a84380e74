/*
 * The layout of the performance monitor block of Mellanox's Hermon adapters, and of the adapter's
 * event record, which starts with a copy of the block.
 */
#pragma once

#include "lib/codec/register.h"

#include <pmud/hermon.h>

/* Indexed by enum pmud_hermon_field. */
extern const struct register_layout hermon_layout;
