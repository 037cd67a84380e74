/* The host that events are encoded for: this one, or the one that --cpu and --sysfs describe. */
#pragma once

#include "cli/common/invocation.h"
#include "lib/plan/fit-prediction.h"

/* Without --tables it uses Tables= of pmud.conf, as the daemon does. Returns the exit status. */
int target_host_new_encoder(const struct invocation *invocation, struct pmud_encoder **ret);

/* The planner opens events as a trial only if the target is this host. */
struct planner target_host_planner(const struct pmud_encoder *encoder);
