/*
 * s390 runtime instrumentation (RI): access to the fields of its control block, on any host, and
 * recording by the calling thread. Recording has never run on a processor that has the facility.
 * See pmud.devices(7).
 */
#pragma once

#include <pmud/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
	/* The functions take a block in its stored form: big-endian, at any alignment. */
	PMUD_RI_BLOCK_SIZE = 64,
	/* A buffer's address and its size must both be multiples of this. */
	PMUD_RI_BUFFER_ALIGNMENT = 4096
};

/* The numbers are ABI: new fields are added at the end. */
enum pmud_ri_field {
	/* The kernel's first layout, which covers all 64 bytes. */
	PMUD_RI_BUF_CURRENT,
	PMUD_RI_BUF_ORIGIN,
	PMUD_RI_BUF_LIMIT,
	PMUD_RI_VALID,
	PMUD_RI_PSTATE,
	PMUD_RI_PSTATE_SET_BUF,
	PMUD_RI_HOME_SPACE,
	PMUD_RI_ALTERED,
	PMUD_RI_PAD0,
	PMUD_RI_PSTATE_SAMPLE,
	PMUD_RI_SSTATE_SAMPLE,
	PMUD_RI_PSTATE_COLLECT,
	PMUD_RI_SSTATE_COLLECT,
	PMUD_RI_PAD1,
	PMUD_RI_HALTED_INT,
	PMUD_RI_INT_REQUESTED,
	PMUD_RI_BUFFER_FULL_INT,
	PMUD_RI_KEY,
	PMUD_RI_PAD2,
	PMUD_RI_RGS,
	PMUD_RI_MODE,
	PMUD_RI_NEXT,
	PMUD_RI_MAE,
	PMUD_RI_PAD3,
	PMUD_RI_CALL_TYPE_BR,
	PMUD_RI_RETURN_TYPE_BR,
	PMUD_RI_OTHER_TYPE_BR,
	PMUD_RI_BC_OTHER_TYPE,
	PMUD_RI_EMIT,
	PMUD_RI_TX_ABORT,
	PMUD_RI_PAD4,
	PMUD_RI_BP_XN,
	PMUD_RI_BP_XT,
	PMUD_RI_BP_TI,
	PMUD_RI_BP_NI,
	PMUD_RI_SUPPR_Y,
	PMUD_RI_SUPPR_Z,
	PMUD_RI_DC_MISS_EXTRA,
	PMUD_RI_LAT_LEV_IGNORE,
	PMUD_RI_IC_LAT_LEV,
	PMUD_RI_DC_LAT_LEV,
	PMUD_RI_RESERVED1,
	PMUD_RI_SCALING_FACTOR,
	PMUD_RI_RSIC,
	PMUD_RI_RESERVED2,

	/*
	 * Later kernels split PAD2 into the first two, and joined SUPPR_Y and SUPPR_Z into the
	 * third.
	 */
	PMUD_RI_RESERVED3,
	PMUD_RI_T,
	PMUD_RI_RESERVED6,
};

/* The values of PMUD_RI_MODE: what the interval between samples counts. */
enum pmud_ri_mode {
	PMUD_RI_MODE_CYCLES,
	PMUD_RI_MODE_INSTRUCTIONS,
	/* Nothing: the program asks for each sample with the RINEXT instruction. */
	PMUD_RI_MODE_DIRECTED,
};

/* Fails with -EINVAL for a field that this version does not know. */
PMUD_EXPORT int pmud_ri_get(const void *block, enum pmud_ri_field field, uint64_t *ret);

/* Fails with -ERANGE, and leaves the block alone, if the value does not fit the field. */
PMUD_EXPORT int pmud_ri_set(void *block, enum pmud_ri_field field, uint64_t value);

/*
 * The kernel's ptrace() accepts only a block that satisfies certain rules. This gives the index-th
 * rule that the block breaks, as a static sentence, or NULL past the last. So index 0 gives NULL
 * for a valid block.
 */
PMUD_EXPORT const char *pmud_ri_broken_rule(const void *block, size_t index);

/*
 * Has the processor write records about the calling thread into the buffer, which must stay valid
 * until that thread has called pmud_ri_stop() or ended. The format of the records is not public.
 * New threads and children are not instrumented. A scaling factor of 0 keeps the kernel's.
 *
 * Fails with -EOPNOTSUPP without the facility, as do the next two; with -EBUSY if the thread has a
 * control block already; and with -EIO if the processor does not accept a setting.
 */
PMUD_EXPORT int pmud_ri_start(void *buffer, size_t size, enum pmud_ri_mode mode,
                              uint64_t scaling_factor, struct pmud_error *error);

/*
 * Moves what was recorded to out, and continues with an empty buffer. Returns 1 if the buffer was
 * full, so that records may be missing after these, and else 0.
 *
 * Fails with -ENOBUFS, and keeps the records, if the *ret_size bytes exceed the capacity; with
 * -ESRCH if the calling thread is not recording into this buffer; and with -EIO if the records were
 * moved but recording could not be resumed.
 */
PMUD_EXPORT int pmud_ri_drain(const void *buffer, void *out, size_t capacity, size_t *ret_size,
                              struct pmud_error *error);

/*
 * Stops recording. The records that were not drained are the first *ret_size bytes of the buffer.
 * Returns 1, 0 or -ESRCH as pmud_ri_drain() does.
 */
PMUD_EXPORT int pmud_ri_stop(const void *buffer, size_t *ret_size, struct pmud_error *error);

#ifdef __cplusplus
}
#endif
