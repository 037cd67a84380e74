#include "daemon/count/rdma/port-total.h"

#include "lib/base/error.h"

#define CAUSE_RESET                                                                           \
	"the counter was reset, or wrapped, and what it counted between the read before and " \
	"that moment is missing"
#define CAUSE_LATE                                                                              \
	"the adapter has not answered within 1 s, so what it has counted since it last did is " \
	"missing"
#define CAUSE_NO_ANSWER "the adapter has not answered yet"
#define CAUSE_SATURATED                                                                          \
	"the counter is stuck at the largest number that it can hold, until someone resets the " \
	"port's counters, as perfquery -R does"

void port_total_add(struct port_total *total, const struct port_sample *sample)
{
	if (sample->began_ns <= total->last.began_ns)
		return;
	total->last = *sample;
	if (sample->narrow && !total->wide)
		total->last.answer = PORT_ANSWER_NUMBER;
	if (total->last.answer != PORT_ANSWER_NUMBER)
		return;

	const bool reset = sample->number < total->raw;

	total->value += (sample->number - (reset ? 0 : total->raw)) << total->counter.shift;
	total->missed_ns += reset ? sample->began_ns - total->read_ns : 0;
	total->raw = sample->number;
	total->read_ns = sample->began_ns;
	total->wide = total->counter.twin_width > 0 && !sample->narrow;
}

void port_total_resume(struct port_total *total, const struct raw_count *raw, uint64_t read_ns)
{
	*total = (struct port_total){
		.counter = total->counter,
		.read_ns = read_ns,
		.raw = raw->counts.raw,
		.value = raw->value,
		.missed_ns = raw->missed_ns,
		.wide = total->counter.twin_width > 0 && raw->counts.raw > UINT32_MAX,
	};
}

bool port_total_proves_extended(const struct port_total *total)
{
	return total->counter.widens && total->raw > UINT32_MAX;
}

static const char *explain_failure(int code)
{
	if (error_is_shortage(code))
		return "pmud is short of memory or file descriptors";
	if (code == -EACCES || code == -EPERM)
		return "pmud may not read its file";
	if (code == -ENOENT || code == -ENODEV)
		return "its file is gone";
	return "the driver or the firmware refused the query";
}

static struct counter_fault fault_of(const struct port_total *total, bool extended, uint64_t due_ns)
{
	const struct port_sample *last = &total->last;
	uint32_t width = total->counter.widens && extended ? 64 : total->counter.width;
	struct counter_fault fault = { .cpu = FAULT_NO_CPU, .unreadable = true };

	if (last->began_ns == 0 || last->began_ns < due_ns)
		return (struct counter_fault){ .cause = total->read_ns != 0 ? CAUSE_LATE
			                                                    : CAUSE_NO_ANSWER };

	switch (last->answer) {
	case PORT_ANSWER_NUMBER:
		width = last->narrow ? total->counter.twin_width : width;
		return total->raw == UINT64_MAX >> (64 - width)
		               ? (struct counter_fault){ .cause = CAUSE_SATURATED,
			                                 .saturated = true }
		               : (struct counter_fault){};
	case PORT_ANSWER_NO_PMA:
		fault.cause = "its file says \"N/A (no PMA)\": the port has no performance "
			      "management agent to ask";
		break;
	case PORT_ANSWER_MALFORMED:
		fault.cause = "its file does not give a number";
		break;
	case PORT_ANSWER_FAILURE:
		fault.cause = explain_failure(last->code);
		fault.verb = "read";
		fault.code = last->code;
		break;
	}
	return fault;
}

void port_total_to_raw_count(const struct port_total *total, bool extended, uint64_t due_ns,
                             struct raw_count *ret)
{
	*ret = (struct raw_count){
		.value = total->value,
		.counts.raw = total->raw,
		.missed_ns = total->missed_ns,
		.missed_cause = CAUSE_RESET,
		.from_device = true,
		.extended = total->wide,
		.ran_ns = total->read_ns,
		.query_ms = (uint32_t)(total->last.took_ns / NS_PER_MS),
		.raw_shift = total->counter.shift,
		.fault = fault_of(total, extended, due_ns),
	};
}
