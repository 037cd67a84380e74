/* The profiles in force and their devices: which back end counts each, and how that will go. */
#pragma once

#include "daemon/count/backend.h"
#include "lib/config/rdma-section.h"
#include "lib/plan/fit-prediction.h"

struct plan_entry {
	struct profile *profile;
	enum backend_choice backend;
	/* Why that back end. Static, or the plan's. */
	const char *reason;
	/*
	 * For each event, the cause that was last logged, so that it is not logged for each cgroup.
	 */
	const char **logged;
	/* Empty unless the events are perf's. */
	struct fit_prediction forecast;
};

struct plan {
	struct plan_entry *items;
	size_t count;
	/* Those with [RDMA]. Their ports are among the items for as long as they exist. */
	struct profile **rdma_profiles;
	size_t n_rdma_profiles;
	/* Why the shared back end cannot be used, if it was wanted and cannot. Else empty. */
	struct pmud_error refusal;
	/* What pmud's samplers take turns with. */
	struct pmu_contention contention;
	/* It was made during a hold, when no trial could show what others have pinned. */
	bool provisional;
};

/* Arranges the events of profiles that are new. */
int plan_init(struct plan *plan, struct profile *const *profiles, size_t count,
              enum backend_choice choice, const struct planner *planner);
void plan_deinit(struct plan *plan);

/* What was logged of a profile that has not been read again need not be logged again. */
void plan_keep_logged(const struct plan *plan, const struct plan *old);

/* An rdma_port_filter, for a plan. */
bool plan_wants_port(const void *plan, const char *port);

/* Whether the part's profile would count its port, were that there. */
bool plan_wants_part(const struct plan *plan, const struct profile *part);

/* Makes the parts for RDMA ports anew. On failure nothing has changed. */
int plan_set_ports(struct plan *plan, const struct rdma_ports *ports);

/* Gives the shared back end's profiles to the kernel one. */
void plan_fall_back(struct plan *plan, const char *cause);

struct plan_entry *plan_find(const struct plan *plan, const char *key);

/* Fills an array that has room for every profile, and returns how many of those for cgroups are
 * that back end's. */
size_t plan_profiles_of(const struct plan *plan, enum backend_choice backend, struct profile **ret);
