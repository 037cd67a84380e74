/*
 * The driver of one Hermon monitor block. It programs the control word, and extends the three
 * counters to 64 bits by their overflow flags. It has never run on a card.
 */
#pragma once

#include "lib/base/clock.h"

#include <pmud/error.h>
#include <stdbool.h>
#include <stddef.h>

/*
 * A flag records one overflow only. Up to 4 GHz, a counter takes longer than this to overflow
 * twice.
 */
#define HERMON_SAFE_GAP_NS NS_PER_S

enum {
	/* One counts clock cycles, and the others count an event each. */
	HERMON_COUNTERS = 3
};

/* The block's four words, in the host's byte order. */
struct hermon_registers {
	uint32_t (*read)(struct hermon_registers *registers, size_t word);
	void (*write)(struct hermon_registers *registers, size_t word, uint32_t value);
};

struct hermon_counter {
	uint64_t total;
	/* The sum of the poll intervals in which total may have lost counts, and the last cause. */
	uint64_t missed_ns;
	const char *missed_cause;

	uint32_t last;
	/*
	 * The counter has been seen to exceed 24 bits, the width that Mellanox's header gives it.
	 */
	bool wide;
	/* Its flag was still set after it had been cleared. */
	bool stuck;
};

struct hermon_monitor {
	/* NULL while the monitor is stopped. */
	struct hermon_registers *registers;
	size_t n_counters;
	/*
	 * The control word as it was found, and as it was programmed, without reset and flag bits.
	 */
	uint32_t original;
	uint32_t programmed;
	uint64_t polled_ns;
	struct hermon_counter counters[HERMON_COUNTERS];
	/* Why the last poll could not read the counters, or NULL. */
	const char *fault;
};

/* Takes one or two event numbers. On failure the control word is as it was. */
int hermon_monitor_start(struct hermon_monitor *monitor, struct hermon_registers *registers,
                         const uint32_t *events, size_t n_events, uint64_t now_ns,
                         struct pmud_error *error);

void hermon_monitor_poll(struct hermon_monitor *monitor, uint64_t now_ns);

/* Restores the control word, unless something else has written it since. */
void hermon_monitor_stop(struct hermon_monitor *monitor);
