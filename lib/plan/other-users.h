/*
 * Finds who else may be using the counters that a group lacks. Linux does not say who has pinned
 * one, so these are only likely causes.
 */
#pragma once

#include "lib/base/buffer.h"

/* Appends a clause that names the likely users, and says what would help. */
void other_users_describe(struct buffer *out);
