/* The answer to io.pmud.counters.Read, as far as the metrics need it. */
#pragma once

#include "cli/serve/label-sets.h"

#include <pmud/client.h>

/* No figure from the daemon is so large. */
#define COUNTER_UNKNOWN UINT64_MAX
#define COUNTER_ALL_CPUS UINT32_MAX

struct counter {
	/* As a label. */
	struct label_span event;
	/* As a label, and as the text of a number. Both are empty for a plain count. */
	struct label_span unit;
	struct label_span scale;
	enum pmud_state state;
	uint32_t cpu;
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t missed_ns;
};

struct counters {
	/* A subject's first and count are in items. */
	struct label_sets sets;
	struct counter *items;
	size_t count;
};

void counters_deinit(struct counters *counters);

/* Takes one reply. For a struct question. */
void counters_take(void *counters, struct json_reader *reader);
