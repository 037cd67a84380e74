/*
 * The mappings, locations and functions of a profile. A site's number plus one is its location's
 * id. There is one mapping for each file, however many processes had it: that of the first.
 */
#pragma once

#include "lib/export/pprof-encoder.h"
#include "lib/symbol/symbolizer.h"

struct pprof_mapping {
	/* The file's index. */
	struct hash_key key;
	/* Added to a place's offset, it gives the address. */
	uint64_t bias;
	/* The offsets that it covers. */
	uint64_t first;
	uint64_t last;
	/* NULL, and id 0, if no location is in it. */
	const struct dso *file;
	uint32_t id;
	bool has_functions;
	bool has_lines;
};

/* Takes every record after the spaces have. mappings has struct pprof_mapping. Only -ENOMEM. */
int pprof_locations_observe(struct hashmap *mappings, struct maps *maps,
                            const struct record *record);

/* After the symbols are resolved. */
int pprof_locations_write(struct hashmap *mappings, const struct symbolizer *symbols,
                          struct pprof_encoder *encoder, struct pmud_error *error);
