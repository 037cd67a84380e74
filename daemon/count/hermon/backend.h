/*
 * The back end for monitor blocks, the memory-mapped performance counters of Mellanox Hermon
 * adapters. It keeps each block's driver (monitor.h) running, and polls it.
 */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops hermon_backend_ops;
