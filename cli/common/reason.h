/*
 * The daemon gives each counter a whole reason, such as "cannot open cycles on CPU 0: CAUSE". For
 * people, the reasons that differ only in their event become one, and that of a host without a PMU
 * becomes a few words.
 */
#pragma once

#include "lib/base/text.h"

#define REASON_NO_PMU "this host has no hardware PMU"

static inline bool reason_is_no_pmu(const char *reason)
{
	return strstr(reason, REASON_NO_PMU) != NULL;
}

static inline const char *reason_shorten(const char *reason)
{
	return reason_is_no_pmu(reason) ? REASON_NO_PMU : reason;
}

/*
 * Adds the reason, unless the list has one of the same cause, which is then reworded to fit both.
 * Returns its index, -ENOSPC if the list has max already, or -ENOMEM.
 */
int reason_add_once(struct text_list *reasons, const char *reason, size_t max);

/* Reasons, each with the events that it applies to. */
struct reason_list {
	struct text_list reasons;
	/* For each reason. NULL until there is one. */
	struct text_list *events;
};

void reason_list_deinit(struct reason_list *list);

/*
 * Past a limit, further reasons are dropped. Otherwise *ret_first, if wanted, is the first event
 * that had the reason. Fails only with -ENOMEM.
 */
int reason_list_add(struct reason_list *list, const char *event, const char *reason,
                    const char **ret_first);

/* "EVENT, EVENT: REASON", which the caller frees. NULL without memory. */
char *reason_list_format(const struct reason_list *list, size_t index);
