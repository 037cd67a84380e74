/* What decode and compose share: the kinds of register, and whose layout is meant. */
#pragma once

#include "cli/common/verb.h"
#include "lib/codec/register.h"

/*
 * Finds the KIND that the first argument names, and the enum cpu_vendor bit of --cpu, which is 0
 * without that option. Returns the exit status, having said what is wrong.
 */
int registers_select(const struct invocation *invocation, const struct register_layout **ret,
                     uint32_t *ret_vendor);
