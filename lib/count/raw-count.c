#include "lib/count/raw-count.h"

#include <sys/param.h>

bool raw_count_is_uncertain(const struct raw_count *raw, uint64_t parts)
{
	return raw->uncertainty.count > raw->value / parts ||
	       raw->uncertainty.ns > raw->counts.enabled_ns / parts;
}

bool raw_count_began_late(const struct raw_count *raw)
{
	return raw->early_ns > raw->counts.enabled_ns / RAW_COUNT_PARTIAL_SHARE;
}

void raw_count_subtract(struct raw_count *raw, const struct raw_count *before)
{
	raw->value -= before->value;
	/* A device's number falls when it is reset. */
	raw->counts.raw = raw->from_device ? raw->value >> raw->raw_shift
	                                   : raw->counts.raw - before->counts.raw;
	raw->counts.enabled_ns -= before->counts.enabled_ns;
	raw->counts.running_ns -= before->counts.running_ns;
	raw->missed_ns -= MIN(before->missed_ns, raw->missed_ns);
	raw->carried_ns -= MIN(before->carried_ns, raw->carried_ns);
	raw->uncertainty.count -= MIN(before->uncertainty.count, raw->uncertainty.count);
	raw->uncertainty.ns -= MIN(before->uncertainty.ns, raw->uncertainty.ns);
	raw->early_ns = 0;
}

bool raw_count_is_incomplete(const struct raw_count *raw)
{
	return raw->missed_ns > 0 || raw_count_began_late(raw) ||
	       raw_count_is_uncertain(raw, RAW_COUNT_PARTIAL_SHARE);
}

bool raw_count_is_incomplete_since(const struct raw_count *now, const struct raw_count *before)
{
	struct raw_count gained = *now;

	raw_count_subtract(&gained, before);
	return raw_count_is_incomplete(&gained);
}
