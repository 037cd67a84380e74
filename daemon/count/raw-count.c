#include "daemon/count/raw-count.h"

#include "lib/perf/diagnose.h"

#include <inttypes.h>
#include <sys/param.h>

/* A value is partial while it lacks more than one part in this many of its enabled time. */
enum {
	CARRIED_SHARE = 10
};

/* A value is counted while it may be off by one part in so many, and then estimated. */
enum {
	DOUBT_COUNTED_SHARE = 200,
	DOUBT_ESTIMATED_SHARE = 10
};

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
#define CAUSE_BLURRED                                                                       \
	"the adapter took so long to answer that the time which this difference covers is " \
	"uncertain"

/* A slower query than this blurs an interval, unless that is ten times as long. */
enum {
	BLUR_MS = 100,
	BLUR_SHARE = 10
};

void history_add(struct history *history, const struct scaler_counts *difference, uint64_t now_ns)
{
	if (difference->running_ns > 0)
		history->ran_ns = now_ns;
	scaler_add(&history->scaler, difference);
}

void history_add_gap(struct history *history, uint64_t gap_ns, const char *cause)
{
	history->gap_ns += gap_ns;
	if (gap_ns > 0)
		history->gap_cause = cause;
}

void history_resume(struct history *history, const struct raw_count *raw)
{
	*history = (struct history){
		.scaler = {
			.value = raw->value,
			.total = raw->counts,
			.carried_ns = raw->carried_ns,
			.waiting_ns = raw->carried_ns,
			.closed = raw->value,
			.window.enabled_ns = raw->carried_ns,
		},
		.doubt = raw->doubt,
	};
}

void raw_count_add_accumulator(struct raw_count *sum, const struct history *history,
                               uint64_t since_ns, const struct fault *fault, bool open)
{
	const struct scaler *scaler = &history->scaler;

	sum->value += scaler->value;
	sum->counts.raw += scaler->total.raw;
	sum->counts.enabled_ns += scaler->total.enabled_ns;
	sum->counts.running_ns += scaler->total.running_ns;
	sum->missed_ns += scaler->missed_ns + history->gap_ns;
	sum->carried_ns += scaler->carried_ns;
	doubt_add(&sum->doubt, &history->doubt);
	sum->since_ns = MAX(sum->since_ns, since_ns);
	if (open && !fault->cause && scaler_starved(scaler)) {
		sum->starved = true;
		sum->starved_since_ns = MAX(sum->starved_since_ns, history->ran_ns);
	} else {
		sum->ran_ns = MAX(sum->ran_ns, history->ran_ns);
	}
	if (!sum->missed_cause)
		sum->missed_cause = history->gap_cause;
	if (fault->cause && !sum->fault.cause)
		sum->fault = *fault;
}

static bool doubt_exceeds(const struct raw_count *raw, uint64_t share)
{
	return raw->doubt.count > raw->value / share ||
	       raw->doubt.ns > raw->counts.enabled_ns / share;
}

static bool began_late(const struct raw_count *raw)
{
	return raw->early_ns > raw->counts.enabled_ns / CARRIED_SHARE;
}

static void subtract(struct raw_count *raw, const struct raw_count *before)
{
	raw->value -= before->value;
	/* A device's number falls when it is reset. */
	raw->counts.raw = raw->from_device ? raw->value >> raw->raw_shift
	                                   : raw->counts.raw - before->counts.raw;
	raw->counts.enabled_ns -= before->counts.enabled_ns;
	raw->counts.running_ns -= before->counts.running_ns;
	raw->missed_ns -= MIN(before->missed_ns, raw->missed_ns);
	raw->carried_ns -= MIN(before->carried_ns, raw->carried_ns);
	raw->doubt.count -= MIN(before->doubt.count, raw->doubt.count);
	raw->doubt.ns -= MIN(before->doubt.ns, raw->doubt.ns);
	raw->early_ns = 0;
}

bool raw_count_is_incomplete(const struct raw_count *raw)
{
	return raw->missed_ns > 0 || began_late(raw) || doubt_exceeds(raw, DOUBT_ESTIMATED_SHARE);
}

bool raw_count_is_incomplete_since(const struct raw_count *now, const struct raw_count *before)
{
	struct raw_count gained = *now;

	subtract(&gained, before);
	return raw_count_is_incomplete(&gained);
}

/* The state that the figures alone imply, whether they are totals or differences. */
static void judge(struct counter_value *count)
{
	const struct raw_count *raw = &count->raw;
	const struct scaler_counts *counts = &raw->counts;
	const bool blind = counts->running_ns == 0 && raw->value == 0;

	count->known =
		raw->since_ns != 0 && !(blind && (counts->enabled_ns > 0 || raw->missed_ns > 0));
	count->state = PMUD_STATE_PARTIAL;
	count->cause = NULL;

	if (raw->fault.paused) {
		count->state = PMUD_STATE_PAUSED;
		count->known = !blind;
	} else if (raw->since_ns == 0 || raw->fault.unreadable) {
		count->state = PMUD_STATE_UNSUPPORTED;
		count->known = false;
		count->cause = "the CPU is offline, and the event has never opened";
	} else if (raw->fault.implausible) {
		count->state = PMUD_STATE_IMPLAUSIBLE;
		count->known = false;
	} else if (raw->fault.saturated) {
		count->state = PMUD_STATE_SATURATED;
		count->known = !blind;
	} else if (raw->fault.cause) {
		/*
		 * With nothing from the CPUs that work, all of it may be on the one that does not.
		 */
		count->known = !blind;
	} else if (blind && counts->enabled_ns > 0) {
		count->state = PMUD_STATE_NOT_SCHEDULED;
	} else if (raw->missed_ns > 0) {
		count->cause = raw->missed_cause;
	} else if (began_late(raw)) {
		count->known = !blind;
		count->cause = CAUSE_EARLY;
	} else if (raw->carried_ns > counts->enabled_ns / CARRIED_SHARE) {
		count->cause = CAUSE_CARRIED;
	} else if (doubt_exceeds(raw, DOUBT_ESTIMATED_SHARE)) {
		count->known = raw->value > 0;
		count->cause = CAUSE_HIDDEN;
	} else if (counts->running_ns < counts->enabled_ns ||
	           doubt_exceeds(raw, DOUBT_COUNTED_SHARE) ||
	           (raw->value != counts->raw && !raw->from_device)) {
		count->state = PMUD_STATE_ESTIMATED;
	} else {
		count->state = PMUD_STATE_COUNTED;
	}
}

void counter_value_of_total(struct counter_value *count, const struct raw_count *now)
{
	count->raw = *now;
	count->span_ns = 0;
	judge(count);
	if (now->starved && !now->fault.cause) {
		/* If it has run on another CPU since, only this one is missing. */
		count->state = now->ran_ns > now->starved_since_ns ? PMUD_STATE_PARTIAL
		                                                   : PMUD_STATE_NOT_SCHEDULED;
		count->cause = NULL;
	}
}

static bool is_blurred(const struct raw_count *now, const struct raw_count *before,
                       uint64_t span_ns)
{
	const uint64_t query_ms = MAX(now->query_ms, before->query_ms);

	return query_ms > BLUR_MS && query_ms * NS_PER_MS > span_ns / BLUR_SHARE;
}

void counter_value_of_interval(struct counter_value *count, const struct raw_count *now,
                               const struct raw_count *before, bool complete)
{
	struct raw_count *raw = &count->raw;
	const bool continues = before && raw_count_continues(now, before);
	const char *doubt = complete ? NULL : CAUSE_BEGAN;

	*raw = *now;
	count->span_ns = continues && now->from_device ? now->ran_ns - before->ran_ns : 0;
	if (continues) {
		subtract(raw, before);
		doubt = before->fault.cause ? CAUSE_RECOVERED : NULL;
		if (!doubt && is_blurred(now, before, count->span_ns))
			doubt = CAUSE_BLURRED;
	} else if (before || now->from_device) {
		doubt = CAUSE_BEGAN;
	}

	judge(count);
	/* Nobody knows how much of a device's own total lies in this interval. */
	count->known &= continues || !now->from_device;
	if (doubt && counter_state_is_complete(count->state)) {
		count->state = PMUD_STATE_PARTIAL;
		count->cause = doubt;
	}
}

void counter_value_mark_implausible(struct counter_value *count, const char *doubt)
{
	if (!doubt || count->state == PMUD_STATE_UNSUPPORTED)
		return;
	count->known = false;
	if (count->state == PMUD_STATE_PAUSED)
		return;
	count->state = PMUD_STATE_IMPLAUSIBLE;
	count->cause = doubt;
	count->raw.fault = (struct fault){};
}

void counter_value_explain(const struct counter_value *count, const struct pmud_event *event,
                           struct buffer *out)
{
	const struct fault *fault = &count->raw.fault;

	if (!fault->cause) {
		const char *cause = count->cause ? count->cause : event->starvation;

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
