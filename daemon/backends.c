#include "daemon/backends.h"

#include "daemon/count/bpf/backend.h"
#include "daemon/count/cgroup-events/backend.h"
#include "daemon/count/command/backend.h"
#include "daemon/count/hermon/backend.h"
#include "daemon/count/rdma/backend.h"

const struct backend_ops *const backends[BACKEND_ID_COUNT] = {
	[BACKEND_ID_SHARED] = &shared_backend_ops,   [BACKEND_ID_KERNEL] = &kernel_backend_ops,
	[BACKEND_ID_COMMAND] = &command_backend_ops, [BACKEND_ID_RDMA] = &rdma_backend_ops,
	[BACKEND_ID_HERMON] = &hermon_backend_ops,
};
