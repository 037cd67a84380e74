/*
 * The back end for RDMA ports. It follows the ports as they come and go. Reading one is a query to
 * the firmware, which is made in a thread, so the back end refreshes asynchronously: a request
 * waits until its ports have been read, but no longer than PORT_READER_TIMEOUT_NS.
 */
#pragma once

#include "daemon/count/backend.h"

extern const struct backend_ops rdma_backend_ops;
