#include "cli/why/findings.h"

#include "cli/why/wait-work.h"
#include "lib/base/array.h"
#include "lib/base/text.h"

#include <math.h>
#include <string.h>

/* No finding accounts for less than this part of the window, or of the cgroup's busy time. */
#define RATE_MIN 0.02
#define SHARE_MIN 0.10

/* The least share of a cause where there is too little past to say whether it is new. */
#define SHARE_MIN_WITHOUT_PAST 0.15

/* The least share of a cause that is usual: one from outside the cgroup, or its own. */
#define SHARE_MIN_USUAL_OUTSIDE 0.25
#define SHARE_MIN_USUAL_OWN 0.5

/*
 * On any host a task often finds its CPU taken for a moment: by a kernel thread, by one of many
 * small neighbours, or by the thread that woke it. Such waits must be larger to mean anything.
 */
#define RATE_MIN_BACKGROUND 0.10
#define SHARE_MIN_BACKGROUND 0.25

/* A level has risen if it is so many times the usual, and so many deviations above that. */
#define WORK_RATIO_MIN 1.25
#define CYCLES_RATIO_MIN 1.15
#define MISSES_RATIO_MIN 1.5
#define DEVIATIONS_MIN 3

/*
 * The chance of naming a function that has not grown. It may be larger where the counters have
 * already shown that the cgroup runs for longer, since the name then makes no finding by itself.
 */
#define WRONG_FUNCTION_CHANCE 0.001
#define WRONG_FUNCTION_CHANCE_IF_BUSIER 0.02

/* A time that may be a finding: a figure, or if path is set, one neighbour's part. */
struct candidate {
	enum finding_cause cause;
	enum figure figure;
	double share_min_usual;
	const char *path;
};

static const struct candidate own_waits[] = {
	{ CAUSE_OWN_THREADS, FIGURE_OWN_THREADS, SHARE_MIN_USUAL_OWN, NULL },
	{ CAUSE_QUOTA, FIGURE_QUOTA, SHARE_MIN_USUAL_OUTSIDE, NULL },
	{ CAUSE_STEAL, FIGURE_STEAL, SHARE_MIN_USUAL_OUTSIDE, NULL },
	{ CAUSE_IO, FIGURE_IO, SHARE_MIN_USUAL_OWN, NULL },
	{ CAUSE_LOCK, FIGURE_LOCK, SHARE_MIN_USUAL_OWN, NULL },
	{ CAUSE_MEMORY, FIGURE_MEMORY, SHARE_MIN_USUAL_OUTSIDE, NULL },
};

static const enum wait_kind wait_kinds[N_FINDING_CAUSES] = {
	[CAUSE_IO] = WAIT_KIND_IO,
	[CAUSE_LOCK] = WAIT_KIND_LOCK,
	[CAUSE_MEMORY] = WAIT_KIND_MEMORY,
};

void findings_deinit(struct findings *findings)
{
	free(findings->grown.symbol);
	for (size_t i = 0; i < findings->count; i++)
		free(findings->items[i].blocked.symbol);
	for (size_t i = 0; i < SUSPECTS_MAX; i++)
		free(findings->suspects[i].path);
}

/* These are each a past_quantity. */

static double candidate_ns(const struct figures *figures, const void *argument)
{
	const struct candidate *candidate = argument;
	const double ns = figures_cause_ns(figures, candidate->figure);

	return candidate->path && !isnan(ns) ? figures_neighbour_ns(figures, candidate->path) : ns;
}

static double candidate_rate(const struct figures *figures, const void *candidate)
{
	return candidate_ns(figures, candidate) / figures->elapsed_ns;
}

static double candidate_share(const struct figures *figures, const void *candidate)
{
	return candidate_ns(figures, candidate) / figures_busy_ns(figures);
}

static double state_rate(const struct figures *figures, const void *state)
{
	return figures_state_ns(figures, *(const enum task_state *)state) / figures->elapsed_ns;
}

static double busy_rate(const struct figures *figures, const void *unused)
{
	return figures_busy_ns(figures) / figures->elapsed_ns;
}

static double per_instruction(const struct figures *figures, const void *figure)
{
	return figures->values[*(const enum figure *)figure] / figures->values[FIGURE_INSTRUCTIONS];
}

double findings_usual_rate(const struct evidence *evidence, enum task_state state)
{
	return past_usual(&evidence->past, state_rate, &state).median;
}

static bool has_risen(double level, struct usual usual, double ratio_min)
{
	return level >= usual.median * ratio_min &&
	       level > usual.median + DEVIATIONS_MIN * usual.spread;
}

/* Keeps the list in order, and drops its smallest if it is full. Returns whether it is kept. */
static bool add_finding(struct findings *findings, const struct figures *window,
                        struct finding finding)
{
	size_t place = findings->count;

	finding.share = MIN(finding.ns / figures_busy_ns(window), 1);
	if (!(finding.ns >= RATE_MIN * window->elapsed_ns && finding.share >= SHARE_MIN))
		return false;
	while (place > 0 && findings->items[place - 1].share < finding.share)
		place--;
	if (place == FINDINGS_MAX)
		return false;
	findings->count = MIN(findings->count + 1, FINDINGS_MAX);
	memmove(&findings->items[place + 1], &findings->items[place],
	        (findings->count - 1 - place) * sizeof(finding));
	findings->items[place] = finding;
	return true;
}

/* A tenant is told of no neighbours, so for it the sum of them may be a single hog. */
static bool is_background(const struct figures *window, const struct candidate *candidate)
{
	if (candidate->cause != CAUSE_OTHER_CGROUP)
		return candidate->cause == CAUSE_OWN_THREADS;
	return candidate->path ? text_equal(candidate->path, "/") : window->n_neighbours > 0;
}

/* ns is the candidate's time in the window, or the part of it that no other finding has. */
static bool consider_wait(struct findings *findings, const struct evidence *evidence,
                          const struct candidate *candidate, double ns)
{
	const struct figures *window = &evidence->window;
	const double share = ns / figures_busy_ns(window);
	const struct usual usual_rates = past_usual(&evidence->past, candidate_rate, candidate);
	const double usual_rate = usual_rates.median;
	const struct usual usual = past_usual(&evidence->past, candidate_share, candidate);

	/* A past that is shorter than the window may be all of the same trouble. */
	const bool has_past = evidence->past.elapsed_ns >= window->elapsed_ns && !isnan(usual_rate);

	/* In a light past a share swings widely, so there the time itself is the better witness. */
	const bool is_beyond_spread = share > usual.median + DEVIATIONS_MIN * usual.spread ||
	                              has_risen(ns / window->elapsed_ns, usual_rates, 2);
	const bool has_grown =
		usual_rate < RATE_MIN / 2 ||
		(share >= usual.median + SHARE_MIN && is_beyond_spread) ||
		(share >= SHARE_MIN_USUAL_OWN && ns >= 2 * usual_rate * window->elapsed_ns);
	const bool has_only_lengthened = has_grown && share < usual.median + SHARE_MIN;
	const struct finding finding = {
		.cause = candidate->cause,
		.ns = ns,
		.usual_share = usual.median,
		.is_usual = has_past && !has_grown,
		.times_usual = has_only_lengthened ? ns / (usual_rate * window->elapsed_ns) : NAN,
		.cgroup = candidate->path,
	};
	double share_min = SHARE_MIN;

	if (is_background(window, candidate) &&
	    (share < SHARE_MIN_BACKGROUND || ns < RATE_MIN_BACKGROUND * window->elapsed_ns))
		return false;
	if (!has_grown)
		share_min = has_past ? candidate->share_min_usual : SHARE_MIN_WITHOUT_PAST;
	return share >= share_min && add_finding(findings, window, finding);
}

/* Each neighbour that matters by itself is named. The rest together may matter too. */
static void consider_neighbours(struct findings *findings, const struct evidence *evidence)
{
	const struct figures *window = &evidence->window;
	struct candidate candidate = { CAUSE_OTHER_CGROUP, FIGURE_OTHER_CGROUPS,
		                       SHARE_MIN_USUAL_OUTSIDE, NULL };
	double rest_ns = window->values[FIGURE_OTHER_CGROUPS];

	for (size_t i = 0; i < window->n_neighbours; i++) {
		candidate.path = window->neighbours[i].path;
		if (consider_wait(findings, evidence, &candidate, window->neighbours[i].ns))
			rest_ns -= window->neighbours[i].ns;
	}
	candidate.path = NULL;
	consider_wait(findings, evidence, &candidate, rest_ns);
}

/* Returns the running time that is due to a fall in IPC. */
static double consider_pipeline(struct findings *findings, struct evidence *evidence)
{
	static const enum figure cycles = FIGURE_CYCLES;
	static const enum figure misses = FIGURE_MISSES;
	const struct figures *window = &evidence->window;
	const double running_ns = figures_state_ns(window, STATE_RUNNING);
	const struct usual usual_cpi = past_usual(&evidence->past, per_instruction, &cycles);
	const struct usual usual_misses = past_usual(&evidence->past, per_instruction, &misses);
	const double cpi = per_instruction(window, &cycles);
	const struct finding finding = { .cause = CAUSE_PIPELINE,
		                         .ns = running_ns * (1 - usual_cpi.median / cpi),
		                         .usual_share = NAN,
		                         .level = 1 / cpi,
		                         .usual_level = 1 / usual_cpi.median };
	const bool has_slowed = has_risen(cpi, usual_cpi, CYCLES_RATIO_MIN) &&
	                        add_finding(findings, window, finding);

	if (running_ns >= RATE_MIN * window->elapsed_ns && usual_misses.median > 0 &&
	    has_risen(per_instruction(window, &misses), usual_misses, MISSES_RATIO_MIN))
		findings->misses_ratio = per_instruction(window, &misses) / usual_misses.median;
	if (has_slowed || findings->misses_ratio > 0)
		suspects_find(evidence, has_slowed ? "cycles" : window->misses_event,
		              findings->suspects);
	return has_slowed ? finding.ns : 0;
}

/* The running time that has been added to some part, of which these are the shares. */
static double added_ns(const struct evidence *evidence, double share_before, double share_after)
{
	const double usual_rate = findings_usual_rate(evidence, STATE_RUNNING);
	const double before_ns = isnan(usual_rate) ? 0 : usual_rate * evidence->window.elapsed_ns;

	return MAX(share_after * figures_state_ns(&evidence->window, STATE_RUNNING) -
	                   share_before * before_ns,
	           0);
}

/* Returns the running time that the kernel has added for the waits that are findings. */
static double consider_kernel(struct findings *findings, const struct evidence *evidence,
                              const struct sampled_stacks *stacks)
{
	double ns = 0;

	for (size_t i = 0; stacks->before && i < findings->count; i++) {
		struct finding *finding = &findings->items[i];
		const enum wait_kind kind = wait_kinds[finding->cause];

		if (kind == WAIT_KIND_UNKNOWN || finding->is_usual)
			continue;
		finding->kernel_ns = added_ns(evidence, wait_work_in_kernel(stacks->before, kind),
		                              wait_work_in_kernel(stacks->after, kind));
		ns += finding->kernel_ns;
	}
	return ns;
}

/*
 * A goroutine that waits for a lock blocks no thread, but under heavy contention it spins and is
 * rescheduled often. Returns the running time which that has added, if it is a finding.
 */
static double consider_go_locks(struct findings *findings, const struct evidence *evidence,
                                const struct sampled_stacks *stacks)
{
	const double before = wait_work_in_go_locks(stacks->before);
	const double after = wait_work_in_go_locks(stacks->after);
	const struct finding finding = {
		.cause = CAUSE_LOCK,
		.ns = after * figures_state_ns(&evidence->window, STATE_RUNNING),
		.usual_share = NAN,
		.is_usual = stacks->before && after < before + SHARE_MIN,
		.is_in_go = true,
	};

	if (finding.is_usual && after < SHARE_MIN_USUAL_OUTSIDE)
		return 0;
	if (!add_finding(findings, &evidence->window, finding) || finding.is_usual)
		return 0;
	return added_ns(evidence, before, after);
}

/*
 * A cgroup that was already as busy as it can be does not run for longer. There, more work shows as
 * a function that has taken time from the others.
 */
static void consider_work(struct findings *findings, struct evidence *evidence,
                          const struct sampled_stacks *stacks, double slower_ns)
{
	static const enum task_state running = STATE_RUNNING;
	const struct figures *window = &evidence->window;
	const struct usual usual = past_usual(&evidence->past, state_rate, &running);
	const double rate = state_rate(window, &running);
	const double kernel_ns = consider_kernel(findings, evidence, stacks);
	const double go_locks_ns = consider_go_locks(findings, evidence, stacks);
	const double explained_ns = slower_ns + kernel_ns + go_locks_ns;

	/* A cgroup that only gets the time for which it used to wait has no more to do. */
	const double busier =
		busy_rate(window, NULL) - past_usual(&evidence->past, busy_rate, NULL).median;
	struct finding finding = {
		.cause = CAUSE_MORE_WORK,
		.ns = MIN(rate - usual.median, busier) * window->elapsed_ns - explained_ns,
		.usual_share = NAN,
		.level = rate,
		.usual_level = usual.median,
	};

	if (isnan(usual.median))
		return;

	const bool is_busier =
		has_risen(rate - explained_ns / window->elapsed_ns, usual, WORK_RATIO_MIN) &&
		add_finding(findings, window, finding);

	/* The function that has grown would be one of the lock's. */
	if (go_locks_ns > 0)
		return;
	findings->grown = functions_find_grown(evidence, stacks,
	                                       is_busier ? WRONG_FUNCTION_CHANCE_IF_BUSIER
	                                                 : WRONG_FUNCTION_CHANCE,
	                                       kernel_ns == 0);

	/* Where the cgroup ran for less time, a function's share may grow without any more work. */
	finding.ns = added_ns(evidence, findings->grown.before, findings->grown.after);
	if (!is_busier && findings->grown.symbol && slower_ns == 0)
		add_finding(findings, window, finding);
}

/* When the past ends, without the last stretches if the trouble had begun in them. */
static uint64_t end_of_usual(const struct past *past)
{
	static const enum task_state running = STATE_RUNNING;
	const struct usual usual = past_usual(past, state_rate, &running);
	size_t last = past->count - 1;

	while (last > 0 &&
	       has_risen(state_rate(&past->stretches[last], &running), usual, WORK_RATIO_MIN))
		last--;
	return past->stretches[last].to_ns;
}

static void fetch_stacks(struct findings *findings, struct evidence *evidence,
                         struct sampled_stacks *stacks)
{
	const struct figures *window = &evidence->window;
	const bool has_past = evidence->past.count > 0;

	if (has_past)
		findings->compared = functions_past_window(evidence, end_of_usual(&evidence->past));
	if (figures_state_ns(window, STATE_RUNNING) >= RATE_MIN * window->elapsed_ns)
		functions_fetch_stacks(stacks, evidence, has_past ? &findings->compared : NULL);
}

/* What has always been so does not explain a change, so it gives way to anything that is new. */
static void drop_usual(struct findings *findings)
{
	size_t n_new = 0;

	for (size_t i = 0; i < findings->count; i++)
		if (!findings->items[i].is_usual)
			findings->items[n_new++] = findings->items[i];
	if (n_new > 0)
		findings->count = n_new;
}

static void find_blocked_functions(struct findings *findings, struct evidence *evidence)
{
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *finding = &findings->items[i];
		const enum wait_kind kind = wait_kinds[finding->cause];

		if (kind != WAIT_KIND_UNKNOWN && !finding->is_in_go)
			finding->blocked = functions_find_blocked(evidence, kind, finding->ns);
	}
}

static void note_unseen_locks(const struct findings *findings, struct evidence *evidence,
                              const struct sampled_stacks *stacks)
{
	/* A database that waits for locks may run too little to be sampled in the window. */
	if (wait_work_has_postgres(stacks->after) || wait_work_has_postgres(stacks->before))
		evidence_note(evidence, "Waits for PostgreSQL's locks on rows and tables, which "
		                        "look like idle time: see pg_stat_activity.");
	else if (findings->count == 0 || wait_work_has_go(stacks->after))
		evidence_note(evidence,
		              "Waits for locks that look like idle time, such as Go's or a "
		              "database's: see the program's own statistics.");
}

void findings_init(struct findings *findings, struct evidence *evidence)
{
	_cleanup_(sampled_stacks_deinit) struct sampled_stacks stacks = {};

	consider_neighbours(findings, evidence);
	for (size_t i = 0; i < ARRAY_SIZE(own_waits); i++)
		consider_wait(findings, evidence, &own_waits[i],
		              candidate_ns(&evidence->window, &own_waits[i]));
	fetch_stacks(findings, evidence, &stacks);
	consider_work(findings, evidence, &stacks, consider_pipeline(findings, evidence));
	drop_usual(findings);
	note_unseen_locks(findings, evidence, &stacks);
	find_blocked_functions(findings, evidence);
}
