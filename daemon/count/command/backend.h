/*
 * Counts the commands that a client starts, with events that they inherit from it. A command needs
 * no cgroup of its own, and is counted from its exec. The client's own work is never counted.
 */
#pragma once

#include "daemon/count/backend.h"

int children_backend_new(const struct backend_host *host, struct backend **ret,
                         struct pmud_error *error);
