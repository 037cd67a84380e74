/* The x86 event select register: PERFEVTSEL on Intel, PERF_CTL on AMD. */
#pragma once

#include <pmud/error.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers are ABI: new fields are added at the end. */
enum pmud_perfevtsel_field {
	/* The Core 2 layout, which covers all 64 bits. */
	PMUD_SEL_EVENT_SELECT,
	PMUD_SEL_UNIT_MASK,
	PMUD_SEL_USR,
	PMUD_SEL_OS,
	PMUD_SEL_EDGE,
	PMUD_SEL_PC,
	PMUD_SEL_INT,
	PMUD_SEL_RES1,
	PMUD_SEL_EN,
	PMUD_SEL_INV,
	PMUD_SEL_CNT_MASK,
	PMUD_SEL_RES2,

	/* Fields that later Intel processors defined within RES1 and RES2. */
	PMUD_SEL_ANY_THREAD,
	PMUD_SEL_IN_TX,
	PMUD_SEL_IN_TXCP,
	PMUD_SEL_ADAPTIVE_PEBS,
	PMUD_SEL_BRANCH_COUNTER,
	PMUD_SEL_EQ,
	PMUD_SEL_RDPMC_USER_DISABLE,
	PMUD_SEL_UNIT_MASK2,

	/* Fields that AMD defined within RES2. */
	PMUD_SEL_EVENT_SELECT_HIGH,
	PMUD_SEL_GUEST_ONLY,
	PMUD_SEL_HOST_ONLY,
};

/* Fails with -EINVAL for a field that this version does not know. */
PMUD_EXPORT int pmud_perfevtsel_get(uint64_t reg, enum pmud_perfevtsel_field field, uint64_t *ret);

/* Fails with -ERANGE, and leaves *reg alone, if the value does not fit the field. */
PMUD_EXPORT int pmud_perfevtsel_set(uint64_t *reg, enum pmud_perfevtsel_field field,
                                    uint64_t value);

#ifdef __cplusplus
}
#endif
