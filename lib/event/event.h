/*
 * An encoded event, and lists of them. The members of a group are adjacent in their list, and the
 * first is its leader.
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/event/cpu-model.h"

#include <linux/perf_event.h>
#include <pmud/event.h>

enum {
	EVENT_PMU_NAME_MAX = 63,
	EVENT_UNIT_MAX = 31
};

/* Where a name was found. */
enum event_source {
	/* There is no name: the text gives the numbers. */
	EVENT_SOURCE_TEXT,
	EVENT_SOURCE_GENERIC,
	EVENT_SOURCE_SYSFS,
	EVENT_SOURCE_TABLES,
	EVENT_SOURCE_BUILT_IN,
	EVENT_SOURCE_LIBPFM,
	EVENT_SOURCE_TRACEFS,
};

/* Which CPUs count an event. Saved state holds these numbers. */
enum event_coverage {
	EVENT_COVERS_ALL,
	/*
	 * Only the CPUs of the PMUs that count it, because the text names a PMU, as in
	 * cpu_core/.../.
	 */
	EVENT_COVERS_NAMED,
	/*
	 * Only the CPUs of the PMUs on which it was found, although the text asks for all CPUs. The
	 * count is partial if a type of core lacks the event.
	 */
	EVENT_COVERS_FOUND,
};

/*
 * An event that several PMUs count, such as the core types of a hybrid or the instances of an
 * uncore PMU, is a chain of these structs, linked by next, with one for each PMU. Each is called a
 * part. The members down to warnings belong to the whole event, and only its first part has them.
 */
struct pmud_event {
	char *name;
	/* Where the event starts in the text of its list. */
	size_t offset;
	/* Its line in its profile, or 0. */
	uint32_t line;
	size_t leader;
	/* The modifiers after its group's closing brace. */
	char group_modifiers[16];
	enum event_coverage coverage;
	/* Its group may be broken up if it does not fit. */
	bool weak;
	/* Its group does not fit the PMU, so no other profile should share its counter. */
	bool group_too_large;
	/*
	 * A duplicate of another event, added so that a metric has all its inputs in one group.
	 * Never shown.
	 */
	bool hidden;
	/*
	 * If not 0, the negative errno for why it has no encoding. Only its name and position are
	 * valid then.
	 */
	int failure;
	char *failure_reason;
	/* Why its counts are implausible, or NULL. A static string. */
	const char *implausible;
	/*
	 * Why it may never be scheduled on a counter, if pmud's own events are the cause, or NULL.
	 * A static string.
	 */
	const char *starvation;
	struct text_list warnings;

	struct perf_event_attr attr;
	char pmu[EVENT_PMU_NAME_MAX + 1];
	/*
	 * The PMU's type number is not known: Linux assigns it at boot, and the PMU is another
	 * host's.
	 */
	bool type_unknown;
	/* The PMU counts for a socket or a device, and cannot count for a cgroup. */
	bool host_wide;
	/*
	 * exclude_guest was not asked for: pmud set it because KVM's mediated PMU is enabled (see
	 * kvm.h).
	 */
	bool guests_left_out;
	/* The name came from the tables of another processor than the encoder's. */
	bool foreign;
	/* The vendor whose event select register attr.config is for, if any. */
	enum cpu_vendor vendor;
	uint64_t perfevtsel;
	/* The general counters that can count it, a bit each. 0 if no constraint is known. */
	uint32_t counters;
	/*
	 * Intel's fixed counters that can count it. A topdown-* event has the fixed counter of the
	 * slots event.
	 */
	uint32_t fixed_counters;
	/* No general counter can count it, so no event select register is written for it. */
	bool fixed_only;
	/* It also takes the general counter after its own, as AMD's event for FLOPs does. */
	bool paired;
	/* ldlat= on an IBS PMU that has no such term. Sampling applies it in software. */
	uint16_t min_latency;
	double scale;
	char unit[EVENT_UNIT_MAX + 1];
	enum event_source source;
	/* The file or the model in which the name was found, or NULL. */
	char *origin;
	struct pmud_event *next;
};

struct pmud_event_list {
	struct pmud_event *events;
	size_t count;
};

void event_deinit(struct pmud_event *event);

/*
 * On failure both leave the event partly built. event_copy_part() copies only that part, with the
 * name and the warnings of source.
 */
int event_copy(struct pmud_event *event, const struct pmud_event *source);
int event_copy_part(struct pmud_event *event, const struct pmud_event *source,
                    const struct pmud_event *part);

/* Moves part, and its chain and warnings, to the end of the event. */
int event_add_part(struct pmud_event *event, struct pmud_event *part);

/* The part that counts on that PMU, or NULL. */
const struct pmud_event *event_part_on(const struct pmud_event *event, const char *pmu);

/* Whether the event needs no PMU counter, and so is never multiplexed. */
bool event_is_software(const struct pmud_event *event);

/* Whether the kernel writes the part's perfevtsel to a register when it counts it. */
bool event_has_perfevtsel(const struct pmud_event *part);

/* The source's name in JSON output. */
const char *event_source_name(enum event_source source);

/* Adds a formatted warning, unless the event has it. */
#define event_warn(event, ...) text_list_add_once(&(event)->warnings, __VA_ARGS__)

/* Takes ownership of name. Fails with -ENOMEM if name is NULL. */
int event_rename(struct pmud_event *event, char *name);
void event_set_pmu(struct pmud_event *event, const char *pmu, uint32_t type);

/* Returns 1, and warns, for a term such as period= that means nothing to a count. Otherwise 0. */
int event_ignore_sampling_term(struct pmud_event *event, const char *key, struct pmud_error *error);

/* Whether the two events have the same encoding, whatever their names. */
bool event_same_encoding(const struct pmud_event *a, const struct pmud_event *b);

/*
 * Whether one event may continue the other's total: their names and encodings agree, ignoring an
 * exclude_guest that is due to guests_left_out.
 */
bool event_same_counter(const struct pmud_event *a, const struct pmud_event *b);

void event_list_deinit(struct pmud_event_list *list);

/* Frees the events from that index on. */
void event_list_truncate(struct pmud_event_list *list, size_t count);

/* The event with exactly that name, or NULL. */
struct pmud_event *event_list_find_name(const struct pmud_event_list *list, const char *name);

/* Moves an event to the end of the list, as a group of its own. */
int event_list_add(struct pmud_event_list *list, struct pmud_event *event);

/*
 * Marks an event that is about to be added to the list as hidden, and renames it to NAME#2 or the
 * next free number.
 */
int event_list_name_hidden(const struct pmud_event_list *list, struct pmud_event *event);

/* Whether any event has guests_left_out. */
bool event_list_leaves_out_guests(const struct pmud_event_list *list);

/* The number of events in the group that starts at leader. */
size_t event_list_group_size(const struct pmud_event_list *list, size_t leader);

/* The index of the first event for which event_same_counter() holds, or SIZE_MAX. */
size_t event_list_find_counter(const struct pmud_event_list *list, const struct pmud_event *event);

DEFINE_CLEANUP(struct pmud_event_list *, pmud_event_list_free)

/*
 * For an event that a preset or a formula adds. If its name is taken by an event in the list that
 * counts only some modes, such as {cycles}:u, this appends ":ukh" (every mode) to the name.
 */
int event_list_make_name_unique(const struct pmud_event_list *list, struct pmud_event *event);
