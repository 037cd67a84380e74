#include "daemon/api/packed-values.h"

#include "lib/base/array.h"

/* How many of the last traits are tried before a new one is added. */
enum {
	TRAITS_SEARCHED = 16
};

/* It is compared as bytes, so it has no padding. */
struct value_traits {
	const char *cause;
	const char *missed_cause;
	const char *fault_cause;
	const char *fault_verb;
	uint32_t fault_cpu;
	int32_t fault_code;
	uint32_t state;
	uint32_t flags;
};

enum {
	FLAG_KNOWN = 1 << 0,
	FLAG_FROM_DEVICE = 1 << 1,
	FLAG_EXTENDED = 1 << 2,
	FLAG_STARVED = 1 << 3,
	FLAG_PAUSED = 1 << 4,
	FLAG_SATURATED = 1 << 5,
	FLAG_UNREADABLE = 1 << 6,
	FLAG_IMPLAUSIBLE = 1 << 7,
	/* The value has more numbers than its count, its enabled time and its start. */
	FLAG_LONG = 1 << 8,
};

void packed_values_deinit(struct packed_values *packed)
{
	for (size_t i = 0; i < packed->n_profiles; i++)
		profile_unref(packed->profiles[i]);
	free(packed->profiles);
	free(packed->traits);
	buffer_deinit(&packed->bytes);
	*packed = (struct packed_values){};
}

size_t packed_values_size(const struct packed_values *packed)
{
	return packed->bytes.length + packed->n_traits * sizeof(*packed->traits);
}

struct deserializer packed_values_at(const struct packed_values *packed, size_t offset)
{
	const uint8_t *bytes = (const uint8_t *)buffer_text(&packed->bytes);

	return (struct deserializer){ bytes + offset, bytes + packed->bytes.length, false };
}

static uint32_t flag_if(bool condition, uint32_t flag)
{
	return condition ? flag : 0;
}

static struct value_traits traits_of(const struct counter_value *value)
{
	const struct raw_count *raw = &value->raw;
	const struct counter_fault *fault = &raw->fault;

	return (struct value_traits){
		value->cause,
		raw->missed_cause,
		fault->cause,
		fault->verb,
		fault->cpu,
		fault->code,
		value->state,
		flag_if(value->known, FLAG_KNOWN) | flag_if(raw->from_device, FLAG_FROM_DEVICE) |
			flag_if(raw->extended, FLAG_EXTENDED) |
			flag_if(raw->starved, FLAG_STARVED) | flag_if(fault->paused, FLAG_PAUSED) |
			flag_if(fault->saturated, FLAG_SATURATED) |
			flag_if(fault->unreadable, FLAG_UNREADABLE) |
			flag_if(fault->implausible, FLAG_IMPLAUSIBLE) |
			flag_if(!raw_count_is_exact(raw) || raw->from_device || raw->starved,
		                FLAG_LONG),
	};
}

static struct counter_value value_of(const struct value_traits *traits)
{
	const uint32_t flags = traits->flags;

	return (struct counter_value){
		.state = (enum pmud_state)traits->state,
		.known = flags & FLAG_KNOWN,
		.cause = traits->cause,
		.raw.missed_cause = traits->missed_cause,
		.raw.from_device = flags & FLAG_FROM_DEVICE,
		.raw.extended = flags & FLAG_EXTENDED,
		.raw.starved = flags & FLAG_STARVED,
		.raw.fault = { traits->fault_cause, traits->fault_verb, traits->fault_cpu,
		               traits->fault_code, flags & FLAG_PAUSED, flags & FLAG_SATURATED,
		               flags & FLAG_UNREADABLE, flags & FLAG_IMPLAUSIBLE },
	};
}

static void write_traits(struct packed_values *packed, const struct value_traits *traits)
{
	const size_t first = packed->n_traits - MIN(packed->n_traits, TRAITS_SEARCHED);
	size_t index = first;

	while (index < packed->n_traits &&
	       memcmp(&packed->traits[index], traits, sizeof(*traits)) != 0)
		index++;
	if (index == packed->n_traits) {
		struct value_traits *slot = ARRAY_APPEND(packed->traits, packed->n_traits);

		if (slot)
			*slot = *traits;
		packed->bytes.failed |= !slot;
	}
	serialize_number(&packed->bytes, index);
}

static void write_profile(struct packed_values *packed, struct profile *profile)
{
	size_t index = 0;

	while (index < packed->n_profiles && packed->profiles[index] != profile)
		index++;
	if (index == packed->n_profiles) {
		struct profile **slot = ARRAY_APPEND(packed->profiles, packed->n_profiles);

		if (slot)
			*slot = profile_ref(profile);
		packed->bytes.failed |= !slot;
	}
	serialize_number(&packed->bytes, index);
}

static void write_long(struct buffer *out, const struct counter_value *value)
{
	const struct raw_count *raw = &value->raw;

	serialize_number(out, raw->value - raw->counts.raw);
	serialize_number(out, raw->counts.enabled_ns - raw->counts.running_ns);
	serialize_number(out, raw->missed_ns);
	serialize_number(out, raw->carried_ns);
	serialize_number(out, raw->early_ns);
	serialize_number(out, raw->uncertainty.count);
	serialize_number(out, raw->uncertainty.ns);
	serialize_number(out, raw->raw_shift);
	serialize_number(out, raw->query_ms);
	serialize_number(out, raw->starved_since_ns);
	serialize_number(out, raw->from_device || raw->starved ? raw->ran_ns : 0);
	serialize_number(out, value->span_ns);
}

static void read_long(struct deserializer *in, struct counter_value *value)
{
	struct raw_count *raw = &value->raw;

	raw->value += deserialize_number(in);
	raw->counts.running_ns -= deserialize_number(in);
	raw->missed_ns = deserialize_number(in);
	raw->carried_ns = deserialize_number(in);
	raw->early_ns = deserialize_number(in);
	raw->uncertainty.count = deserialize_number(in);
	raw->uncertainty.ns = deserialize_number(in);
	raw->raw_shift = (uint8_t)deserialize_number(in);
	raw->query_ms = (uint32_t)deserialize_number(in);
	raw->starved_since_ns = deserialize_number(in);
	raw->ran_ns = deserialize_number(in);
	value->span_ns = deserialize_number(in);
}

/* The times are mostly the same for all events, so each is written as it differs from the last. */
void packed_values_write(struct packed_values *packed, struct profile *profile,
                         const struct counter_value *values)
{
	uint64_t enabled_ns = 0;
	uint64_t since_ns = 0;

	write_profile(packed, profile);
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct value_traits traits = traits_of(&values[i]);
		const struct raw_count *raw = &values[i].raw;

		write_traits(packed, &traits);
		serialize_number(&packed->bytes, raw->counts.raw);
		serialize_number(&packed->bytes, raw->counts.enabled_ns ^ enabled_ns);
		serialize_number(&packed->bytes, raw->since_ns ^ since_ns);
		if (traits.flags & FLAG_LONG)
			write_long(&packed->bytes, &values[i]);
		enabled_ns = raw->counts.enabled_ns;
		since_ns = raw->since_ns;
	}
}

struct profile *packed_values_read(const struct packed_values *packed, struct deserializer *in,
                                   struct counter_value *ret)
{
	struct profile *profile = packed->profiles[deserialize_number(in)];
	uint64_t enabled_ns = 0;
	uint64_t since_ns = 0;

	for (size_t i = 0; i < profile->events.count; i++) {
		const struct value_traits *traits = &packed->traits[deserialize_number(in)];
		struct raw_count *raw = &ret[i].raw;

		ret[i] = value_of(traits);
		raw->value = raw->counts.raw = deserialize_number(in);
		enabled_ns ^= deserialize_number(in);
		since_ns ^= deserialize_number(in);
		raw->counts.enabled_ns = raw->counts.running_ns = enabled_ns;
		raw->since_ns = since_ns;
		if (traits->flags & FLAG_LONG)
			read_long(in, &ret[i]);
	}
	return profile;
}
