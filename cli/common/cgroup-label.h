/*
 * What a cgroup is shown as: its pod's or container's name if the daemon has given one, and else
 * its path. Here paths and names are escaped, as they are in JSON.
 */
#pragma once

#include "lib/client/reading-decoder.h"

#include <jansson.h>

/* The label of the reading's cgroup, or its device. NULL without memory. */
char *cgroup_label_of_reading(const struct decoded_reading *reading);

/* The same for an object with the members of a reading, such as a wait or a report's owner. */
char *cgroup_label_of_object(const json_t *object);

/* The names in such an object, which they point into. */
struct container_names cgroup_label_names_of(const json_t *object);

/* Writes namespace, pod and container, where known. */
void cgroup_label_write_names(struct buffer *out, const struct container_names *names);
