/* Whom memory and readers are spent on, so that both can be shared out fairly. */
#pragma once

#include <stdint.h>

struct cgroup_key {
	uint64_t id;
	/* The same for all the cgroups beneath one that a profile matches. */
	uint64_t subtree;
};
