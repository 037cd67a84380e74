#include "lib/count/fd-budget.h"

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

uint64_t fd_budget_connections(const struct fd_budget *budget)
{
	return MIN(budget->limit / 4, CONNECTIONS_MAX);
}

uint64_t fd_budget_capacity(const struct fd_budget *budget)
{
	const uint64_t reserved =
		OVERHEAD + budget->fixed + budget->sampling + fd_budget_connections(budget);

	return budget->limit - MIN(reserved, budget->limit);
}

uint64_t fd_budget_needed(const struct fd_budget *budget)
{
	const uint64_t own =
		OVERHEAD + budget->fixed + budget->sampling + budget->used + budget->denied;

	return own + MIN((own - 1) / 3, CONNECTIONS_MAX);
}

void fd_budget_update(struct fd_budget *budget)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		budget->limit = MIN(limit.rlim_cur, INT32_MAX);
	else if (budget->limit == 0)
		budget->limit = FD_SETSIZE;
	if (budget->stated_needed == fd_budget_needed(budget) &&
	    budget->stated_limit == budget->limit)
		return;
	budget->stated_needed = fd_budget_needed(budget);
	budget->stated_limit = budget->limit;
	snprintf(budget->shortage, sizeof(budget->shortage),
	         FD_BUDGET_SHORTAGE ": pmud needs %" PRIu64 " and its limit is %" PRIu64
	                            "; raise LimitNOFILE=, or count fewer cgroups or events",
	         budget->stated_needed, budget->stated_limit);
}
