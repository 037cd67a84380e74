/*
 * The back end for the commands of "pmuctl stat". It opens events on the client, which the client's
 * children inherit. A command needs no cgroup of its own, and is counted from its exec. The
 * client's own work is never counted.
 *
 * The events follow the tasks from CPU to CPU, so there are no per-CPU readings. They cannot be
 * opened on a child that is already running, so an event that is closed stays closed. Such a
 * profile never changes, and ends with its connection, so its meter is never resumed.
 */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops command_backend_ops;
