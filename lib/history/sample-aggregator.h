/* Sums the samples of a record_source into blocks. Its caller says which block each belongs to. */
#pragma once

#include "lib/history/sample-block.h"
#include "lib/sample/callchain.h"
#include "lib/symbol/maps.h"

struct sample_aggregator {
	struct sample_names *names;
	/*
	 * Optional. Returns the key under which a DSO's symbols will be stored, with a digest of
	 * them. Without it, or with KEPT_SYMBOLS_NOW, the caller must have the file named before it
	 * frees the aggregator.
	 */
	uint64_t (*find_symbols)(void *userdata, const struct dso *dso, uint64_t *ret_digest);
	void *userdata;
	/* How many samples' branch stacks the next one stands for. With 0 it is left out. */
	uint32_t branch_weight;

	struct maps *maps;
	/* The index of the file for each DSO, as code, as data and as shared data. */
	struct hashmap files;
	/* The index of the task for each PID and TID, with the names that it had. */
	struct hashmap tasks;
	struct callchain_frame *frames;
};

/* Fails with -ENOMEM. Always deinit it. */
int sample_aggregator_init(struct sample_aggregator *aggregator, struct sample_names *names);
void sample_aggregator_deinit(struct sample_aggregator *aggregator);

/* Adds a sample. Pass all other records to maps_update(). Fails only with -ENOMEM. */
int sample_aggregator_add(struct sample_aggregator *aggregator, const struct record *record,
                          struct sample_block *block, uint32_t window, uint32_t event);
