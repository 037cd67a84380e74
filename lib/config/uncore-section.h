/* Splits what [Uncore] counts into one device profile for each PMU that its events are on. */
#pragma once

#include "lib/config/profile.h"

/*
 * section is a temporary profile with all the events and metrics of [Uncore]. The device profiles
 * are added to profile.
 */
void uncore_section_split(struct profile *profile, const struct profile *section,
                          struct diagnostics *diagnostics);
