#include "lib/history/kinds.h"

#include "lib/history/counter-merge.h"
#include "lib/history/sample-upkeep.h"
#include "lib/perf/sample-kind.h"

static const struct history_kind_ops *const kinds[HISTORY_KINDS_END] = {
	[HISTORY_COUNTERS] = &counter_kind_ops,
	[HISTORY_SAMPLES] = &symbols_kind_ops,
	[HISTORY_SAMPLES + 1 ... HISTORY_SAMPLES + N_SAMPLE_KINDS] = &sample_kind_ops,
};

const struct history_kind_ops *history_kind_ops(uint32_t kind)
{
	return kind < HISTORY_KINDS_END ? kinds[kind] : NULL;
}
