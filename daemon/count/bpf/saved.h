/* The shared back end's part of the saved state: the rig's shape, and the census. */
#pragma once

#include "daemon/count/bpf/drain.h"
#include "daemon/state/serialize.h"

void ledger_save(const struct ledger *ledger, struct buffer *out);

/* Takes the hook and its events from the store. On failure the ledger is left half filled. */
int ledger_adopt(struct ledger *ledger, struct deserializer *in, struct pmud_error *error);
