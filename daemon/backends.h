/*
 * The back ends that the daemon counts with. All other code calls them only through struct
 * backend_ops.
 */
#pragma once

#include "daemon/count/backend.h"

/* For counting_new(), which constructs one back end from each table of operations. */
extern const struct backend_ops *const backends[BACKEND_ID_COUNT];
