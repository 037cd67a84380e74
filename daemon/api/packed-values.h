/*
 * Counter values in about ten bytes each, where a struct counter_value has 170, for what the daemon
 * must remember on behalf of one client. They are never stored, so they may hold pointers.
 */
#pragma once

#include "daemon/state/serialize.h"
#include "lib/config/profile.h"
#include "lib/count/counter-value.h"

struct packed_values {
	/* The caller may put numbers of its own between the values. */
	struct buffer bytes;
	/* All but the numbers of a value, which few values differ in. */
	struct value_traits *traits;
	size_t n_traits;
	/* A reference to each profile, which may own the text of a fault. */
	struct profile **profiles;
	size_t n_profiles;
};

void packed_values_deinit(struct packed_values *packed);

/* Bytes of memory. */
size_t packed_values_size(const struct packed_values *packed);

/* Reads from that offset in packed->bytes. Nothing may be added while it is in use. */
struct deserializer packed_values_at(const struct packed_values *packed, size_t offset);

/* These take a value for each of the profile's events. A failure is recorded in packed->bytes. */
void packed_values_write(struct packed_values *packed, struct profile *profile,
                         const struct counter_value *values);
struct profile *packed_values_read(const struct packed_values *packed, struct deserializer *in,
                                   struct counter_value *ret);
