/*
 * The back end for the commands of "pmuctl stat": see command-counters.h. Such a profile never
 * changes, and ends with its connection, so its meter is never resumed.
 */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops command_backend_ops;
