#include "lib/count/counter-value.h"

#include "lib/perf/diagnose.h"

#include <inttypes.h>
#include <sys/param.h>

/*
 * A value that may be off by more than one part in this many has the state estimated, and not
 * counted.
 */
#define ESTIMATED_SHARE 200

#define CAUSE_HIDDEN                                                                               \
	"the kernel hid context switches from BPF, and the tasks' own accounts leave too much in " \
	"doubt; Backend=kernel does not depend on them"
#define CAUSE_CARRIED                                                                          \
	"on some CPU the cgroup ran while the event waited for a counter; that time is added " \
	"when the event next runs there, and fewer events would shorten the wait"
#define CAUSE_EARLY                                                                           \
	"the cgroup did much of its work before its counters were open; the shared back end " \
	"counts from the first instruction"
#define CAUSE_BEGAN "counting began during this interval"
#define CAUSE_RECOVERED \
	"the counter was not being read when this interval began, so its start is uncertain"
#define CAUSE_SLOW_QUERY                                                                    \
	"the adapter took so long to answer that the time which this difference covers is " \
	"uncertain"

/*
 * If a read of a device took longer than SLOW_QUERY_MS, the interval is partial, unless it is at
 * least SLOW_QUERY_SHARE times as long as that read.
 */
enum {
	SLOW_QUERY_MS = 100,
	SLOW_QUERY_SHARE = 10
};

/* The state that the figures alone imply, whether they are totals or differences. */
static void derive_state(struct counter_value *counter)
{
	const struct raw_count *raw = &counter->raw;
	const struct scaler_counts *counts = &raw->counts;
	const bool never_ran = counts->running_ns == 0 && raw->value == 0;

	counter->known = raw->since_ns != 0 &&
	                 !(never_ran && (counts->enabled_ns > 0 || raw->missed_ns > 0));
	counter->state = PMUD_STATE_PARTIAL;
	counter->cause = NULL;

	if (raw->fault.paused) {
		counter->state = PMUD_STATE_PAUSED;
		counter->known = !never_ran;
	} else if (raw->since_ns == 0 || raw->fault.unreadable) {
		counter->state = PMUD_STATE_UNSUPPORTED;
		counter->known = false;
		counter->cause = "the CPU is offline, and the event has never opened";
	} else if (raw->fault.implausible) {
		counter->state = PMUD_STATE_IMPLAUSIBLE;
		counter->known = false;
	} else if (raw->fault.saturated) {
		counter->state = PMUD_STATE_SATURATED;
		counter->known = !never_ran;
	} else if (raw->fault.cause) {
		/* If the working CPUs gave nothing, everything may have run on the faulty one. */
		counter->known = !never_ran;
	} else if (never_ran && counts->enabled_ns > 0) {
		counter->state = PMUD_STATE_NOT_SCHEDULED;
	} else if (raw->missed_ns > 0) {
		counter->cause = raw->missed_cause;
	} else if (raw_count_began_late(raw)) {
		counter->known = !never_ran;
		counter->cause = CAUSE_EARLY;
	} else if (raw->carried_ns > counts->enabled_ns / RAW_COUNT_PARTIAL_SHARE) {
		counter->cause = CAUSE_CARRIED;
	} else if (raw_count_is_uncertain(raw, RAW_COUNT_PARTIAL_SHARE)) {
		counter->known = raw->value > 0;
		counter->cause = CAUSE_HIDDEN;
	} else if (counts->running_ns < counts->enabled_ns ||
	           raw_count_is_uncertain(raw, ESTIMATED_SHARE) ||
	           (raw->value != counts->raw && !raw->from_device)) {
		counter->state = PMUD_STATE_ESTIMATED;
	} else {
		counter->state = PMUD_STATE_COUNTED;
	}
}

void counter_value_of_total(struct counter_value *counter, const struct raw_count *now)
{
	counter->raw = *now;
	counter->span_ns = 0;

	/* The commonest case, without the divisions of the general one. */
	if (raw_count_is_exact(now) && now->since_ns != 0 && !now->fault.cause && !now->starved &&
	    !now->from_device) {
		counter->state = PMUD_STATE_COUNTED;
		counter->known = true;
		counter->cause = NULL;
		return;
	}
	derive_state(counter);
	if (now->starved && !now->fault.cause) {
		/*
		 * If the event has since run on another CPU, only the starved CPU's counts are
		 * missing.
		 */
		counter->state = now->ran_ns > now->starved_since_ns ? PMUD_STATE_PARTIAL
		                                                     : PMUD_STATE_NOT_SCHEDULED;
		counter->cause = NULL;
	}
}

static bool has_uncertain_span(const struct raw_count *now, const struct raw_count *before,
                               uint64_t span_ns)
{
	const uint64_t query_ms = MAX(now->query_ms, before->query_ms);

	return query_ms > SLOW_QUERY_MS && query_ms * NS_PER_MS > span_ns / SLOW_QUERY_SHARE;
}

void counter_value_of_interval(struct counter_value *counter, const struct raw_count *now,
                               const struct raw_count *before, bool complete)
{
	struct raw_count *raw = &counter->raw;
	const bool continues = before && raw_count_continues(now, before);
	const char *cause = complete ? NULL : CAUSE_BEGAN;

	*raw = *now;
	counter->span_ns = continues && now->from_device ? now->ran_ns - before->ran_ns : 0;
	if (continues) {
		raw_count_subtract(raw, before);
		cause = before->fault.cause ? CAUSE_RECOVERED : NULL;
		if (!cause && has_uncertain_span(now, before, counter->span_ns))
			cause = CAUSE_SLOW_QUERY;
	} else if (before || now->from_device) {
		cause = CAUSE_BEGAN;
	}

	derive_state(counter);
	/* It is not known how much of a device's own total lies in this interval. */
	if (now->from_device && !continues)
		counter->known = false;
	if (cause && counter_state_is_complete(counter->state)) {
		counter->state = PMUD_STATE_PARTIAL;
		counter->cause = cause;
	}
}

void counter_value_mark_implausible(struct counter_value *counter, const char *cause)
{
	if (!cause || counter->state == PMUD_STATE_UNSUPPORTED)
		return;
	counter->known = false;
	if (counter->state == PMUD_STATE_PAUSED)
		return;
	counter->state = PMUD_STATE_IMPLAUSIBLE;
	counter->cause = cause;
	counter->raw.fault = (struct counter_fault){};
}

void counter_value_explain(const struct counter_value *counter, const struct pmud_event *event,
                           struct buffer *out)
{
	const struct counter_fault *fault = &counter->raw.fault;

	if (!fault->cause) {
		const char *cause = counter->cause ? counter->cause : event->starvation;

		buffer_puts(out, cause ? cause : diagnose_starvation());
	} else if (!fault->verb) {
		buffer_puts(out, fault->cause);
	} else {
		const char *name = strerrorname_np(-fault->code);

		buffer_printf(out, "cannot %s %s", fault->verb, event->name);
		if (fault->cpu != FAULT_NO_CPU)
			buffer_printf(out, " on CPU %" PRIu32, fault->cpu);
		buffer_printf(out, ": %s (%s: %s)", fault->cause, name ? name : "error",
		              strerror(-fault->code));
	}
}
