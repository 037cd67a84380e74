/*
 * What each number in a compact answer of the daemon is: its label sets, and the columns of each
 * profile. Making the labels costs more than all else in a scrape, so a layout is kept for as long
 * as the daemon says that it holds. Once finished it is shared, and its meaning is fixed.
 */
#pragma once

#include "cli/serve/label-sets.h"
#include "lib/client/counter-state.h"

/* One event of a profile, or one of its sampling sections. */
struct layout_column {
	/* Labels: the event, and that followed by the kind if the column is a section. */
	struct label_span event;
	struct label_span labels;
	/* A label, which is empty if the event has no unit. */
	struct label_span unit;
	double scale;
	/* Of labels. */
	uint64_t hash;
	/* The ends of lines, for exposition_common_count(): alone, and with each state. */
	struct label_text tail;
	struct label_text state_tails[N_COUNTER_STATES];
};

struct layout_profile {
	/* From label_sets_copy(). device is empty if the profile's series are of cgroups. */
	struct label_span name;
	struct label_span device;
	struct layout_column *columns;
	size_t n_columns;
	uint64_t name_hash;
	uint64_t columns_hash;
};

/*
 * Neighbouring label sets, whose series make one kept part of a family. Where a group ends depends
 * only on its last set, so a cgroup that comes or goes leaves the other groups as they were.
 */
struct set_group {
	size_t first;
	size_t end;
	/* Of all the labels of its sets and of their columns. */
	uint64_t hash;
};

struct series_layout {
	size_t n_refs;
	/* The daemon's name for it, or 0. */
	uint64_t id;
	size_t values_per_column;
	size_t n_values;
	struct label_sets sets;
	struct layout_profile *profiles;
	size_t n_profiles;
	uint32_t *cpus;
	size_t n_cpus;
	/* The text of the columns' tails. */
	struct buffer tails;
	struct set_group *groups;
	size_t n_groups;
};

/* Returns NULL if memory runs out. */
struct series_layout *series_layout_new(size_t values_per_column);

/* Both take NULL. */
struct series_layout *series_layout_ref(struct series_layout *layout);
void series_layout_unref(struct series_layout *layout);

/* These read one item of a reply's "profiles" and of its "series". */
void series_layout_read_profile(struct series_layout *layout, struct json_reader *reader);
void series_layout_read_series(struct series_layout *layout, struct json_reader *reader);

/* Makes the labels, and hashes that start from seed. Fails only with -ENOMEM. */
int series_layout_finish(struct series_layout *layout, uint64_t seed);

static inline const struct layout_profile *series_layout_profile(const struct series_layout *layout,
                                                                 const struct label_set *set)
{
	return &layout->profiles[set->profile_index];
}
