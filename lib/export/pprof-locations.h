/*
 * Writes the Mapping, Location and Function messages of a pprof profile. A Location's ID is the
 * symbolizer's index of the location plus one. Each DSO has one Mapping, at the address where the
 * first process mapped it.
 */
#pragma once

#include "lib/export/pprof-encoder.h"
#include "lib/symbol/symbolizer.h"

struct pprof_mapping {
	/* The DSO's index. */
	struct hash_key key;
	/* Adding this to an offset in the DSO gives the address. */
	uint64_t bias;
	/* The first and last offset that the mapping covers. */
	uint64_t first;
	uint64_t last;
	/* NULL, with id 0, if no location is in the mapping. */
	const struct dso *dso;
	uint32_t id;
	bool has_functions;
	bool has_lines;
};

/*
 * Call it for each record, after maps_update(). It adds to mappings, a table of struct
 * pprof_mapping. Fails only with -ENOMEM.
 */
int pprof_locations_add_mmap(struct hashmap *mappings, struct maps *maps,
                             const struct record *record);

/* Call it after symbolizer_resolve(). is_used says for each location whether to write it. */
int pprof_locations_write(struct hashmap *mappings, const struct symbolizer *symbolizer,
                          const bool *is_used, struct pprof_encoder *encoder,
                          struct pmud_error *error);
