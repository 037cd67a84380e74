/* Splits what [Uncore] counts into a part of the profile for each PMU that it names. */
#pragma once

#include "lib/config/profile.h"

/* section holds all the section's events and metrics. */
void devices_split(struct profile *profile, const struct profile *section,
                   struct diagnostics *diagnostics);
