#include "daemon/count/packed-rows.h"

/*
 * A count is a mask of the fields that are not 0, and then those. Most are stored as a difference
 * from what they usually equal.
 */
enum field {
	FIELD_RAW,
	FIELD_SCALED,
	FIELD_ENABLED,
	FIELD_WAITED,
	FIELD_MISSED,
	FIELD_CARRIED,
	FIELD_EARLY,
	FIELD_UNCERTAIN_COUNT,
	FIELD_UNCERTAIN_NS,
	FIELD_SINCE,
	FIELD_FAULT,
	FIELD_STARVED,
	N_FIELDS,
};

void packed_row_write(struct buffer *out, const struct raw_count *row, const struct raw_count *sums,
                      size_t n_events)
{
	for (size_t i = 0; i < n_events; i++) {
		const struct raw_count *raw = &row[i];
		const uint64_t fields[N_FIELDS] = {
			[FIELD_RAW] = raw->counts.raw,
			[FIELD_SCALED] = raw->value - raw->counts.raw,
			[FIELD_ENABLED] =
				raw->counts.enabled_ns ^ (i > 0 ? raw[-1].counts.enabled_ns : 0),
			[FIELD_WAITED] = raw->counts.enabled_ns - raw->counts.running_ns,
			[FIELD_MISSED] = raw->missed_ns,
			[FIELD_CARRIED] = raw->carried_ns,
			[FIELD_EARLY] = raw->early_ns,
			[FIELD_UNCERTAIN_COUNT] = raw->uncertainty.count,
			[FIELD_UNCERTAIN_NS] = raw->uncertainty.ns,
			[FIELD_SINCE] = raw->since_ns ^ sums[i].since_ns,
			[FIELD_FAULT] = raw->fault.cause != NULL,
			[FIELD_STARVED] = raw->starved,
		};
		uint64_t mask = 0;

		for (size_t field = 0; field < N_FIELDS; field++)
			mask |= (uint64_t)(fields[field] != 0) << field;
		serialize_number(out, mask);
		for (size_t field = 0; field < N_FIELDS; field++)
			if (fields[field] != 0)
				serialize_number(out, fields[field]);
	}
}

void packed_row_read(struct deserializer *in, struct raw_count *row, const struct raw_count *sums,
                     size_t n_events)
{
	uint64_t enabled_ns = 0;

	for (size_t i = 0; i < n_events; i++) {
		const uint64_t mask = deserialize_number(in);
		uint64_t fields[N_FIELDS];

		for (size_t field = 0; field < N_FIELDS; field++)
			fields[field] = mask >> field & 1 ? deserialize_number(in) : 0;
		enabled_ns ^= fields[FIELD_ENABLED];
		row[i] = (struct raw_count){
			.value = fields[FIELD_RAW] + fields[FIELD_SCALED],
			.counts = { fields[FIELD_RAW], enabled_ns,
			            enabled_ns - fields[FIELD_WAITED] },
			.since_ns = fields[FIELD_SINCE] ^ sums[i].since_ns,
			.missed_ns = fields[FIELD_MISSED],
			.missed_cause = sums[i].missed_cause,
			.carried_ns = fields[FIELD_CARRIED],
			.early_ns = fields[FIELD_EARLY],
			.uncertainty = { fields[FIELD_UNCERTAIN_COUNT],
			                 fields[FIELD_UNCERTAIN_NS] },
			.starved = fields[FIELD_STARVED] != 0,
		};
		if (fields[FIELD_FAULT] != 0)
			row[i].fault = sums[i].fault;
	}
}
