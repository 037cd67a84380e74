/* Splits what [Uncore] counts into one device profile for each PMU that its events are on. */
#pragma once

#include "lib/config/profile.h"

/* section holds all the section's events and metrics. */
void uncore_section_split(struct profile *profile, const struct profile *section,
                          struct diagnostics *diagnostics);
