/* One encoded event, and lists of them. The members of a group are neighbours in their list. */
#pragma once

#include "base/cleanup.h"
#include "base/text.h"
#include "event/cpu-model.h"

#include <linux/perf_event.h>
#include <pmud/event.h>

enum {
	EVENT_PMU_NAME_MAX = 63,
	EVENT_UNIT_MAX = 31
};

struct pmud_event {
	char *name;
	/* Where the event starts in the text of its list. */
	size_t offset;
	size_t leader;

	/* Why the event has no encoding, if so. Only its name and place mean anything then. */
	int failure;
	char *failure_reason;

	struct perf_event_attr attr;
	char pmu[EVENT_PMU_NAME_MAX + 1];
	/* The PMU counts for a socket or a device, and knows nothing of cgroups. */
	bool host_wide;
	/* The name came from the tables of another processor than the encoder's. */
	bool foreign;
	/* Whose event select register attr.config is for, if anyone's. */
	enum cpu_vendor vendor;
	uint64_t perfevtsel;
	double scale;
	char unit[EVENT_UNIT_MAX + 1];
	struct text_list warnings;
};

struct pmud_event_list {
	struct pmud_event *events;
	size_t count;
};

void event_deinit(struct pmud_event *event);
void event_set_pmu(struct pmud_event *event, const char *pmu, uint32_t type);

/* Returns 1, and warns, for a term such as period= that means nothing to a count. Otherwise 0. */
int event_ignore_sampling_term(struct pmud_event *event, const char *key, struct pmud_error *error);

/* Whether the two ask the same of the kernel, whatever their names. */
bool event_same_encoding(const struct pmud_event *a, const struct pmud_event *b);

/* Whether a total of one may go on as a total of the other. */
bool event_same_counter(const struct pmud_event *a, const struct pmud_event *b);

void event_list_deinit(struct pmud_event_list *list);

/* The number of events in the group that starts at leader. */
size_t event_list_group_size(const struct pmud_event_list *list, size_t leader);

/* The index of the same counter in the list, or SIZE_MAX. */
size_t event_list_find_counter(const struct pmud_event_list *list, const struct pmud_event *event);

DEFINE_CLEANUP(struct pmud_event_list *, pmud_event_list_free)
