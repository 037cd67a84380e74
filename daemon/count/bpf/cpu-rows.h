/*
 * What a meter has counted on each CPU on which its cgroup has run.
 *
 * A row is 64-bit words: how long the cgroup has run there, and each event's raw count. That is all
 * that an event needs while it is always on the hardware. For anything else that is to be known of
 * an event, a field is added to every row when it is first other than 0.
 *
 * If the budget or the memory runs out, all the rows are dropped for good.
 */
#pragma once

#include "daemon/count/per-cpu-budget.h"

#include <stddef.h>

enum {
	CPU_ROW_RAN_NS,
	CPU_ROW_RAW
};

/* They wrap at 2^64. */
enum cpu_field {
	/* What scaling has added to the raw count. */
	CPU_FIELD_SCALED,
	/* The enabled time less the running time. */
	CPU_FIELD_WAITED_NS,
	/* The row's time less the enabled time. */
	CPU_FIELD_DISABLED_NS,
	CPU_FIELD_MISSED_NS,
	CPU_FIELD_UNCERTAIN_COUNT,
	CPU_FIELD_UNCERTAIN_NS,
	N_CPU_FIELDS,
};

struct cpu_rows {
	uint64_t *words;
	/* The CPU slot of each row, in rising order. */
	uint16_t *slots;
	uint16_t count;
	/* Words in a row. */
	uint16_t width;
	uint16_t n_events;
	bool dropped;
	/* By event and field: its word in a row, or 0. NULL until there is a field. */
	uint16_t (*places)[N_CPU_FIELDS];
	struct per_cpu_budget *budget;
};

void cpu_rows_init(struct cpu_rows *rows, size_t n_events, struct per_cpu_budget *budget);
void cpu_rows_deinit(struct cpu_rows *rows);
void cpu_rows_drop(struct cpu_rows *rows);

/* The index of the CPU's row, which is added if need be. SIZE_MAX if the rows have been dropped. */
size_t cpu_rows_ensure(struct cpu_rows *rows, size_t slot);

/* NULL if the rows have been dropped. It is valid until a row or a field is added. */
static inline uint64_t *cpu_rows_at(const struct cpu_rows *rows, size_t index)
{
	return index < rows->count ? rows->words + index * rows->width : NULL;
}

/* Does nothing if the rows have been dropped. */
void cpu_rows_add(struct cpu_rows *rows, size_t index, size_t event, enum cpu_field field,
                  uint64_t amount);

static inline uint64_t cpu_rows_get(const struct cpu_rows *rows, size_t index, size_t event,
                                    enum cpu_field field)
{
	const size_t place = rows->places ? rows->places[event][field] : 0;

	return place > 0 && index < rows->count ? rows->words[index * rows->width + place] : 0;
}

/* Keeps the rows for other events. from has the present index of each of them, or SIZE_MAX. */
void cpu_rows_select(struct cpu_rows *rows, const size_t *from, size_t n_events);
