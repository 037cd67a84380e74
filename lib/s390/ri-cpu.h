/*
 * The instructions and the system call of s390 runtime instrumentation (RI), which all act on the
 * calling thread. Nothing else may be called unless has_facility() is true: it would raise SIGILL,
 * or on other architectures be NULL.
 */
#pragma once

#include <pmud/s390-ri.h>
#include <stdbool.h>

enum {
	/* In the first 32 bits of the program status word: the thread is being instrumented. */
	RI_PSW_ON = 0x80
};

enum ri_command {
	RI_COMMAND_START = 1,
	RI_COMMAND_STOP = 2
};

/* The condition code that the instructions RION and RIOFF set. */
enum ri_condition {
	RI_CONDITION_DONE = 0,
	RI_CONDITION_PROHIBITED = 2,
	RI_CONDITION_INVALID = 3
};

struct ri_controls {
	_Alignas(8) uint8_t bytes[PMUD_RI_BLOCK_SIZE];
};

struct ri_cpu {
	bool (*has_facility)(void);
	/* s390_runtime_instr(2), with a negative errno. */
	int (*command)(enum ri_command command);
	bool (*is_on)(void);
	/* The instructions RION, RIOFF, STRIC (store the controls) and MRIC (modify them). */
	enum ri_condition (*turn_on)(void);
	enum ri_condition (*turn_off)(void);
	void (*store)(struct ri_controls *ret);
	void (*modify)(const struct ri_controls *controls);
};

extern const struct ri_cpu ri_host_cpu;

/* Fails with -EOPNOTSUPP without the facility. */
int ri_cpu_check(const struct ri_cpu *cpu, struct pmud_error *error);
