#include "daemon/count/tally.h"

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

void history_resume(struct history *history, const struct tally *tally)
{
	*history = (struct history){
		.scaler = {
			.value = tally->value,
			.total = tally->counts,
			.carried_ns = tally->carried_ns,
			.waiting_ns = tally->carried_ns,
			.closed = tally->value,
			.window.enabled_ns = tally->carried_ns,
		},
		.doubt = tally->doubt,
	};
}

void tally_add_history(struct tally *sum, const struct history *history, uint64_t since_ns,
                       const struct fault *fault, bool open)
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

static bool doubt_exceeds(const struct tally *tally, uint64_t share)
{
	return tally->doubt.count > tally->value / share ||
	       tally->doubt.ns > tally->counts.enabled_ns / share;
}

static bool began_late(const struct tally *tally)
{
	return tally->early_ns > tally->counts.enabled_ns / CARRIED_SHARE;
}

static void subtract(struct tally *tally, const struct tally *before)
{
	tally->value -= before->value;
	/* A device's number falls when it is reset. */
	tally->counts.raw = tally->inherited ? tally->value >> tally->raw_shift
	                                     : tally->counts.raw - before->counts.raw;
	tally->counts.enabled_ns -= before->counts.enabled_ns;
	tally->counts.running_ns -= before->counts.running_ns;
	tally->missed_ns -= MIN(before->missed_ns, tally->missed_ns);
	tally->carried_ns -= MIN(before->carried_ns, tally->carried_ns);
	tally->doubt.count -= MIN(before->doubt.count, tally->doubt.count);
	tally->doubt.ns -= MIN(before->doubt.ns, tally->doubt.ns);
	tally->early_ns = 0;
}

bool tally_is_incomplete(const struct tally *tally)
{
	return tally->missed_ns > 0 || began_late(tally) ||
	       doubt_exceeds(tally, DOUBT_ESTIMATED_SHARE);
}

bool tally_is_incomplete_since(const struct tally *now, const struct tally *before)
{
	struct tally gained = *now;

	subtract(&gained, before);
	return tally_is_incomplete(&gained);
}

/* The state that the figures alone imply, whether they are totals or differences. */
static void judge(struct count *count)
{
	const struct tally *tally = &count->tally;
	const struct scaler_counts *counts = &tally->counts;
	const bool blind = counts->running_ns == 0 && tally->value == 0;

	count->known = tally->since_ns != 0 &&
	               !(blind && (counts->enabled_ns > 0 || tally->missed_ns > 0));
	count->state = PMUD_STATE_PARTIAL;
	count->cause = NULL;

	if (tally->fault.paused) {
		count->state = PMUD_STATE_PAUSED;
		count->known = !blind;
	} else if (tally->since_ns == 0 || tally->fault.unreadable) {
		count->state = PMUD_STATE_UNSUPPORTED;
		count->known = false;
		count->cause = "the CPU is offline, and the event has never opened";
	} else if (tally->fault.implausible) {
		count->state = PMUD_STATE_IMPLAUSIBLE;
		count->known = false;
	} else if (tally->fault.saturated) {
		count->state = PMUD_STATE_SATURATED;
		count->known = !blind;
	} else if (tally->fault.cause) {
		/*
		 * With nothing from the CPUs that work, all of it may be on the one that does not.
		 */
		count->known = !blind;
	} else if (blind && counts->enabled_ns > 0) {
		count->state = PMUD_STATE_NOT_SCHEDULED;
	} else if (tally->missed_ns > 0) {
		count->cause = tally->missed_cause;
	} else if (began_late(tally)) {
		count->known = !blind;
		count->cause = CAUSE_EARLY;
	} else if (tally->carried_ns > counts->enabled_ns / CARRIED_SHARE) {
		count->cause = CAUSE_CARRIED;
	} else if (doubt_exceeds(tally, DOUBT_ESTIMATED_SHARE)) {
		count->known = tally->value > 0;
		count->cause = CAUSE_HIDDEN;
	} else if (counts->running_ns < counts->enabled_ns ||
	           doubt_exceeds(tally, DOUBT_COUNTED_SHARE) ||
	           (tally->value != counts->raw && !tally->inherited)) {
		count->state = PMUD_STATE_ESTIMATED;
	} else {
		count->state = PMUD_STATE_COUNTED;
	}
}

void count_total(struct count *count, const struct tally *now)
{
	count->tally = *now;
	count->span_ns = 0;
	judge(count);
	if (now->starved && !now->fault.cause) {
		/* If it has run on another CPU since, only this one is missing. */
		count->state = now->ran_ns > now->starved_since_ns ? PMUD_STATE_PARTIAL
		                                                   : PMUD_STATE_NOT_SCHEDULED;
		count->cause = NULL;
	}
}

static bool is_blurred(const struct tally *now, const struct tally *before, uint64_t span_ns)
{
	const uint64_t query_ms = MAX(now->query_ms, before->query_ms);

	return query_ms > BLUR_MS && query_ms * NS_PER_MS > span_ns / BLUR_SHARE;
}

void count_interval(struct count *count, const struct tally *now, const struct tally *before,
                    bool complete)
{
	struct tally *tally = &count->tally;
	const bool continues = before && tally_continues(now, before);
	const char *doubt = complete ? NULL : CAUSE_BEGAN;

	*tally = *now;
	count->span_ns = continues && now->inherited ? now->ran_ns - before->ran_ns : 0;
	if (continues) {
		subtract(tally, before);
		doubt = before->fault.cause ? CAUSE_RECOVERED : NULL;
		if (!doubt && is_blurred(now, before, count->span_ns))
			doubt = CAUSE_BLURRED;
	} else if (before || now->inherited) {
		doubt = CAUSE_BEGAN;
	}

	judge(count);
	/* Nobody knows how much of a device's own total lies in this interval. */
	count->known &= continues || !now->inherited;
	if (doubt && counter_state_is_complete(count->state)) {
		count->state = PMUD_STATE_PARTIAL;
		count->cause = doubt;
	}
}

void count_doubt(struct count *count, const char *doubt)
{
	if (!doubt || count->state == PMUD_STATE_UNSUPPORTED)
		return;
	count->known = false;
	if (count->state == PMUD_STATE_PAUSED)
		return;
	count->state = PMUD_STATE_IMPLAUSIBLE;
	count->cause = doubt;
	count->tally.fault = (struct fault){};
}

void count_explain(const struct count *count, const struct pmud_event *event, struct buffer *out)
{
	const struct fault *fault = &count->tally.fault;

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
