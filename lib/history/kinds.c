#include "lib/history/kinds.h"

#include "lib/history/counter-merge.h"

static const struct history_kind_ops *const kinds[HISTORY_KINDS_END] = {
	[HISTORY_COUNTERS] = &counter_kind_ops,
};

const struct history_kind_ops *history_kind_ops(uint32_t kind)
{
	return kind < HISTORY_KINDS_END ? kinds[kind] : NULL;
}
