/*
 * The plan lists the profiles in force. It has an entry for each profile that counts cgroups, and
 * one for each device that a profile counts. A device's entry has a profile of its own, with the
 * same name. An entry says which back end counts it, and whether its events are predicted to fit on
 * the PMU.
 */
#pragma once

#include "daemon/count/backend.h"
#include "lib/plan/fit-prediction.h"

struct plan_entry {
	struct profile *profile;
	enum backend_choice backend;
	/* Why that back end was chosen. The text is static, or the plan's refusal. */
	const char *reason;
	/* For each event, the last cause that was logged, so as not to log it for every cgroup. */
	const char **logged;
	/* Whether the events fit on the PMU. Empty unless they are perf events. */
	struct fit_prediction prediction;
};

struct plan {
	struct plan_entry *items;
	size_t count;
	/* All profiles in force, including those that have no entry because they lack events. */
	struct profile **profiles;
	size_t n_profiles;
	/* Why the shared back end cannot be used, if it was wanted and cannot. Else empty. */
	struct pmud_error refusal;
	/* What competes with pmud's sampling events for the hardware counters. */
	struct pmu_contention contention;
	/*
	 * The plan was made while a client held the hardware counters, so no trial run could show
	 * which counters other programs have pinned.
	 */
	bool provisional;
};

/* Also packs the events of new profiles into groups. */
int plan_init(struct plan *plan, struct profile *const *profiles, size_t count,
              enum backend_choice choice, const struct planner *planner,
              const struct backend_ops *shared);
void plan_deinit(struct plan *plan);

/* Copies what was logged for unchanged profiles, so that a reload does not log it again. */
void plan_keep_logged(const struct plan *plan, const struct plan *old);

/* The back end that counts a profile. The choice only matters for one that counts cgroups. */
enum backend_id plan_backend_id(const struct profile *profile, enum backend_choice choice);

/* Whether that back end would count the device for the named profile. NULL stands for any. */
bool plan_selects_device(const struct plan *plan, const struct backend_ops *ops,
                         const char *profile, const char *device);

/*
 * Adds an entry at the end, and takes a reference. The entry's backend and reason are set as for a
 * device.
 */
int plan_add(struct plan *plan, struct profile *profile);

/* Removes the entries for that kind of device, among those from first up to end. */
void plan_remove_devices(struct plan *plan, enum device_kind kind, size_t first, size_t end);

/* Reassigns the shared back end's profiles to the kernel back end. */
void plan_fall_back(struct plan *plan, const char *cause);

struct plan_entry *plan_find(const struct plan *plan, const char *key);

/*
 * Lists the profiles for cgroups that a back end counts, and returns how many. ret must have room
 * for every entry.
 */
size_t plan_profiles_of(const struct plan *plan, enum backend_choice backend, struct profile **ret);
