/*
 * The shared back end: one set of events on each CPU, and a BPF hook that books them to the cgroup
 * that has been running. Neither its descriptors nor its cost at a switch grow with the cgroups.
 */
#pragma once

#include "daemon/count/backend.h"
#include "daemon/state/serialize.h"

/* It loads nothing until it is prepared. The caller owns *ret even if this fails. */
int shared_backend_new(const struct backend_host *host, struct backend **ret,
                       struct pmud_error *error);

/* Whether one set of events has room for these profiles. */
bool shared_backend_fits(struct profile *const *profiles, size_t count);

/* Whether all its values are plain sums, which come out the same whenever they are drained. */
bool shared_backend_is_exact(const struct backend *backend);

/* Whether it has something to save, or to reclaim once it has. */
bool shared_backend_wants_saving(const struct backend *backend);

/* What it needs, beside its meters' totals of this same moment, to go on after a restart. */
void shared_backend_save(const struct backend *backend, struct buffer *out);
void shared_backend_saved(struct backend *backend);

/*
 * Takes over the hook that has gone on counting since that was saved, or says why not. The host
 * then attaches the saved meters, and shared_backend_catch_up() gives them all that they missed.
 */
int shared_backend_adopt(struct backend *backend, struct deserializer *in,
                         struct pmud_error *error);
void shared_backend_catch_up(struct backend *backend, uint64_t saved_ns);
