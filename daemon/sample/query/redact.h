/*
 * Removes kernel addresses from a sample, for a tenant: a client that is neither root nor in the
 * group pmud. The sample's period and all its user-mode addresses are kept.
 */
#pragma once

#include "daemon/sample/query/synthesize.h"

/*
 * On s390 the kernel has an address space of its own, so this test fails there, and only a sample's
 * cpumode identifies a kernel address.
 */
static inline bool address_in_kernel(uint64_t address)
{
	return address > UINTPTR_MAX / 2;
}

/*
 * Rewrites the sample that synthesize_sample() has just made. Fails with -EOPNOTSUPP if the event
 * has a field that is not known to be harmless.
 */
int redact_sample(struct synthesized_record *out, struct pmud_error *error);
