#include "lib/count/accumulator.h"

#include <sys/param.h>

void accumulator_add(struct accumulator *accumulator, const struct scaler_counts *difference,
                     uint64_t now_ns)
{
	if (difference->running_ns > 0)
		accumulator->ran_ns = now_ns;
	scaler_add(&accumulator->scaler, difference);
}

void accumulator_add_gap(struct accumulator *accumulator, uint64_t gap_ns, const char *cause)
{
	accumulator->gap_ns += gap_ns;
	if (gap_ns > 0)
		accumulator->gap_cause = cause;
}

void accumulator_resume(struct accumulator *accumulator, const struct raw_count *raw)
{
	*accumulator = (struct accumulator){
		.scaler = {
			.value = raw->value,
			.total = raw->counts,
			.carried_ns = raw->carried_ns,
			.waiting_ns = raw->carried_ns,
			.closed = raw->value,
			.window.enabled_ns = raw->carried_ns,
		},
		.uncertainty = raw->uncertainty,
	};
}

void raw_count_add_accumulator(struct raw_count *sum, const struct accumulator *accumulator,
                               uint64_t since_ns, const struct counter_fault *fault, bool open)
{
	const struct scaler *scaler = &accumulator->scaler;

	sum->value += scaler->value;
	sum->counts.raw += scaler->total.raw;
	sum->counts.enabled_ns += scaler->total.enabled_ns;
	sum->counts.running_ns += scaler->total.running_ns;
	sum->missed_ns += scaler->missed_ns + accumulator->gap_ns;
	sum->carried_ns += scaler->carried_ns;
	uncertainty_add(&sum->uncertainty, &accumulator->uncertainty);
	sum->since_ns = MAX(sum->since_ns, since_ns);
	if (open && !fault->cause && scaler_starved(scaler)) {
		sum->starved = true;
		sum->starved_since_ns = MAX(sum->starved_since_ns, accumulator->ran_ns);
	} else {
		sum->ran_ns = MAX(sum->ran_ns, accumulator->ran_ns);
	}
	if (!sum->missed_cause)
		sum->missed_cause = accumulator->gap_cause;
	if (fault->cause && !sum->fault.cause)
		sum->fault = *fault;
}
