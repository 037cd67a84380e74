/*
 * The shared back end's part of the saved state: the hook's configuration and columns, the IDs of
 * its events, the cgroup table, and the snapshots of the map's entries.
 */
#pragma once

#include "daemon/count/bpf/drain.h"
#include "daemon/state/serialize.h"

void saved_hook_write(const struct drain *drain, struct buffer *out);

/* Takes the hook and its events from the store. On failure the drain is left half filled. */
int saved_hook_adopt(struct drain *drain, struct deserializer *in, struct pmud_error *error);
