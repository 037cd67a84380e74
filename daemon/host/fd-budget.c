#include "daemon/host/fd-budget.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/select.h>

enum {
	/* Standard streams, the event loop, the BPF hook, and files that are open for a moment. */
	OVERHEAD = 30,
	/* Clients get a quarter of the limit, up to this. */
	CONNECTIONS_MAX = 1024,
};

uint64_t budget_connections(const struct budget *budget)
{
	return MIN(budget->limit / 4, CONNECTIONS_MAX);
}

uint64_t budget_capacity(const struct budget *budget)
{
	const uint64_t reserved =
		OVERHEAD + budget->fixed + budget->sampling + budget_connections(budget);

	return budget->limit - MIN(reserved, budget->limit);
}

uint64_t budget_needed(const struct budget *budget)
{
	const uint64_t own =
		OVERHEAD + budget->fixed + budget->sampling + budget->used + budget->denied;

	return own + MIN((own - 1) / 3, CONNECTIONS_MAX);
}

void budget_update(struct budget *budget)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		budget->limit = MIN(limit.rlim_cur, INT32_MAX);
	else if (budget->limit == 0)
		budget->limit = FD_SETSIZE;
	snprintf(budget->shortage, sizeof(budget->shortage),
	         BUDGET_SHORTAGE ": pmud needs %" PRIu64 " and its limit is %" PRIu64
	                         "; raise LimitNOFILE=, or count fewer cgroups or events",
	         budget_needed(budget), budget->limit);
}
