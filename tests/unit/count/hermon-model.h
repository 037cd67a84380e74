/*
 * A model of the monitor block's registers, from the comments in Mellanox's header. It has its own
 * masks, and knows the true counts. Time passes at every access, so an overflow can fall anywhere.
 */
#pragma once

#include "daemon/count/hermon/monitor.h"

#include <stdint.h>

enum {
	MODEL_ENABLE = 0x1,
	MODEL_RESET = 0x10,
	MODEL_FLAG = 0x1000,
	MODEL_RESETS = 0x70,
	MODEL_FLAGS = 0x7000,
};

struct model {
	struct hermon_registers registers;
	uint32_t control;
	uint32_t counters[3];
	/* Since each counter's last reset. */
	uint64_t true_counts[3];
	/* What each counter gains before every access. */
	uint32_t steps[3];
	size_t n_writes;

	uint32_t maximum;
	/* Faults: bits that take no write, flags that never clear, and a card that is gone. */
	uint32_t read_only;
	uint32_t stuck_flags;
	bool dead;
};

static inline void model_count(struct model *model, size_t counter, uint64_t amount)
{
	const uint64_t sum = model->counters[counter] + amount;

	if (!(model->control & MODEL_ENABLE << counter))
		return;
	model->true_counts[counter] += amount;
	model->counters[counter] = (uint32_t)sum & model->maximum;
	if (sum > model->maximum)
		model->control |= MODEL_FLAG << counter;
}

static inline struct model *model_access(struct hermon_registers *registers)
{
	struct model *model = (struct model *)registers;

	for (size_t i = 0; i < 3; i++)
		model_count(model, i, model->steps[i]);
	return model;
}

static inline uint32_t model_read(struct hermon_registers *registers, size_t word)
{
	const struct model *model = model_access(registers);

	if (model->dead)
		return UINT32_MAX;
	return word == 0 ? model->control : model->counters[word - 1];
}

static inline void model_write(struct hermon_registers *registers, size_t word, uint32_t value)
{
	struct model *model = model_access(registers);
	const uint32_t writable = ~(MODEL_RESETS | MODEL_FLAGS | model->read_only);

	model->n_writes++;
	if (word > 0) {
		model->counters[word - 1] = value;
		return;
	}
	model->control = (model->control & ~writable) | (value & writable);
	model->control &= ~(value & MODEL_FLAGS & ~model->stuck_flags);
	for (size_t i = 0; i < 3; i++) {
		if (value & MODEL_RESET << i) {
			model->counters[i] = 0;
			model->true_counts[i] = 0;
		}
	}
}

static inline struct model model_new(uint32_t control)
{
	return (struct model){ .registers = { model_read, model_write },
		               .control = control,
		               .counters = { 111, 222, 333 },
		               .maximum = UINT32_MAX };
}
