/*
 * The performance monitor block of Mellanox's Hermon (ConnectX) adapters, and the adapter's event
 * record, which carries a copy of the block. The functions take both in their stored form: as
 * big-endian words, at any alignment.
 */
#pragma once

#include <pmud/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
	PMUD_HERMON_BLOCK_SIZE = 16,
	PMUD_HERMON_EVENT_SIZE = 28
};

/* The numbers are ABI: new fields are added at the end. */
enum pmud_hermon_field {
	/* The control word: enable, reset, interrupt and overflow for counters 0 to 2. */
	PMUD_HERMON_E0,
	PMUD_HERMON_E1,
	PMUD_HERMON_E2,
	PMUD_HERMON_RESERVED0,
	PMUD_HERMON_R0,
	PMUD_HERMON_R1,
	PMUD_HERMON_R2,
	PMUD_HERMON_RESERVED1,
	PMUD_HERMON_I0,
	PMUD_HERMON_I1,
	PMUD_HERMON_I2,
	PMUD_HERMON_RESERVED2,
	PMUD_HERMON_F0,
	PMUD_HERMON_F1,
	PMUD_HERMON_F2,
	PMUD_HERMON_RESERVED3,
	PMUD_HERMON_EV_CNT1,
	PMUD_HERMON_RESERVED4,
	PMUD_HERMON_EV_CNT2,
	PMUD_HERMON_RESERVED5,

	PMUD_HERMON_CLOCK_COUNTER,
	PMUD_HERMON_EVENT_COUNTER1,
	PMUD_HERMON_EVENT_COUNTER2,

	/* What the event adds to the block. */
	PMUD_HERMON_MONITOR_NUMBER,
	PMUD_HERMON_EVENT_RESERVED0,
	PMUD_HERMON_EVENT_RESERVED1,
	PMUD_HERMON_EVENT_RESERVED2,
};

/*
 * Fails with -EINVAL unless size is that of the block or the event, and the field lies within that
 * size.
 */
PMUD_EXPORT int pmud_hermon_get(const void *bytes, size_t size, enum pmud_hermon_field field,
                                uint64_t *ret);

/* Also fails, with -ERANGE, if the value does not fit the field. A failure changes no byte. */
PMUD_EXPORT int pmud_hermon_set(void *bytes, size_t size, enum pmud_hermon_field field,
                                uint64_t value);

#ifdef __cplusplus
}
#endif
