/* The layout of s390's runtime instrumentation control block, and the kernel's rules for it. */
#pragma once

#include "lib/codec/register.h"

#include <pmud/s390-ri.h>

/* Indexed by enum pmud_ri_field. */
extern const struct register_layout ri_layout;

/* From the PMUD_RI_BLOCK_SIZE stored bytes. */
struct register_value ri_block_load(const void *bytes);
uint64_t ri_block_read(const struct register_value *block, enum pmud_ri_field field);
