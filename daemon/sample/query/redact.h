/* Takes the kernel's addresses out of a sample. It keeps its weight, and all of its user mode. */
#pragma once

#include "daemon/sample/query/synthesize.h"

/* On s390 the kernel has an address space of its own, and only a sample's mode tells. */
static inline bool address_is_kernels(uint64_t address)
{
	return address > UINTPTR_MAX / 2;
}

/*
 * Rewrites the sample that forge_sample() has just made. Fails with -EOPNOTSUPP if the event has a
 * field that is not known to be harmless.
 */
int redact_sample(struct forge *forge, struct pmud_error *error);
