/*
 * With kernel.perf_event_paranoid at 2, an ordinary user may count only what runs in user mode.
 * Like perf stat, this narrows a profile's events to that, and gives them the modifier u so that
 * nobody takes them for the whole.
 */
#pragma once

#include "lib/config/profile.h"
#include "lib/event/syntax.h"

struct user_mode {
	/* For each event: it was asked for in all modes, and lacks the kernel's share. */
	bool narrowed[SYNTAX_EVENTS_MAX];
};

/*
 * Returns 0 if this process may count its children in every mode, and 1 if only in user mode. Fails
 * if it may not count them at all.
 */
int user_mode_is_required(struct pmud_error *error);

/*
 * An event that happens only in the kernel, such as context-switches, is left as it is. It then
 * fails to open, where perf would show a count of 0.
 */
void user_mode_narrow(struct user_mode *mode, struct profile *profile, const struct pmu_set *pmus);

/* Renames a narrowed event. If the profile has that name already, the event is hidden instead. */
int user_mode_rename(struct pmud_event_list *events, size_t index);

/* Whether the metric sets user mode against all modes, which is meaningless once both are one. */
bool user_mode_spoils_metric(const struct user_mode *mode, const struct profile *profile,
                             const struct metric *metric);
