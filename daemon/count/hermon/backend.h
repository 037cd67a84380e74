/* The back end for Hermon monitor blocks. It keeps each block's driver running, and polls it. */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops hermon_backend_ops;
