/* One whole answer of Read or Watch, as C structs whose strings point into the parsed JSON. */
#pragma once

#include "lib/base/cleanup.h"

#include <jansson.h>
#include <pmud/client.h>

/* Takes a reference to the answer. */
int snapshot_new(json_t *answer, struct pmud_snapshot **ret, struct pmud_error *error);

const json_t *snapshot_json(const struct pmud_snapshot *snapshot);

DEFINE_CLEANUP(struct pmud_snapshot *, pmud_snapshot_free)
DEFINE_CLEANUP(struct pmud_client *, pmud_client_free)
