/* Counts on Hermon monitor blocks: it keeps each one's driver running, and polls it. */
#pragma once

#include "daemon/count/backend.h"

int hermon_backend_new(const struct backend_host *host, struct backend **ret,
                       struct pmud_error *error);
