/* Where a sampled load or store found its data: perf's data_src word, in the host's byte order. */
#pragma once

#include <pmud/error.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers are ABI: new fields are added at the end. */
enum pmud_data_src_field {
	/* The layout of Linux 4.14, which covers all 64 bits. */
	PMUD_MEM_OP,
	PMUD_MEM_LVL,
	PMUD_MEM_SNOOP,
	PMUD_MEM_LOCK,
	PMUD_MEM_DTLB,
	PMUD_MEM_LVL_NUM,
	PMUD_MEM_REMOTE,
	PMUD_MEM_SNOOPX,
	PMUD_MEM_RSVD,

	/* Fields that later kernels defined within RSVD. */
	PMUD_MEM_BLK,
	PMUD_MEM_HOPS,
	PMUD_MEM_REGION,
};

/* Fails with -EINVAL for a field that this version does not know. */
PMUD_EXPORT int pmud_data_src_get(uint64_t word, enum pmud_data_src_field field, uint64_t *ret);

/* Fails with -ERANGE, and leaves *word alone, if the value does not fit the field. */
PMUD_EXPORT int pmud_data_src_set(uint64_t *word, enum pmud_data_src_field field, uint64_t value);

/* The largest value that the field holds, or 0 for an unknown field. The smallest is always 0. */
PMUD_EXPORT uint64_t pmud_data_src_max(enum pmud_data_src_field field);

#ifdef __cplusplus
}
#endif
