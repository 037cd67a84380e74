#include "cli/why/figures.h"

#include "cli/common/member.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <stdio.h>

static const char *const names[N_FIGURES] = {
	[FIGURE_OTHER_CGROUPS] = "otherCGroups",
	[FIGURE_OWN_THREADS] = "ownThreads",
	[FIGURE_QUOTA] = "quota",
	[FIGURE_WAKE_UP] = "wakeUp",
	[FIGURE_STEAL] = "steal",
	[FIGURE_IO] = "io",
	[FIGURE_LOCK] = "lock",
	[FIGURE_MEMORY] = "memory",
	[FIGURE_CPU_CLOCK] = "cpu-clock",
	[FIGURE_RUN_DELAY] = "run-delay",
	[FIGURE_THROTTLED_TIME] = "throttled-time",
	[FIGURE_CPU_STALL] = "cpu-stall",
	[FIGURE_MEMORY_STALL] = "memory-stall",
	[FIGURE_IO_STALL] = "io-stall",
	[FIGURE_CYCLES] = "cycles",
	[FIGURE_INSTRUCTIONS] = "instructions",
};

void figures_init(struct figures *figures)
{
	*figures = (struct figures){};
	for (size_t i = 0; i < N_FIGURES; i++)
		figures->values[i] = NAN;
}

void figures_deinit(struct figures *figures)
{
	for (size_t i = 0; i < figures->n_neighbours; i++)
		free(figures->neighbours[i].path);
	free(figures->neighbours);
	figures_init(figures);
}

static double or_zero(double value)
{
	return isnan(value) ? 0 : value;
}

static struct neighbour *find_neighbour(const struct figures *figures, const char *path)
{
	for (size_t i = 0; i < figures->n_neighbours; i++)
		if (text_equal(figures->neighbours[i].path, path))
			return &figures->neighbours[i];
	return NULL;
}

double figures_neighbour_ns(const struct figures *figures, const char *path)
{
	const struct neighbour *neighbour = find_neighbour(figures, path);

	return neighbour ? neighbour->ns : 0;
}

static int add_neighbour(struct figures *figures, const char *path, double ns)
{
	struct neighbour *neighbour = find_neighbour(figures, path);

	if (!neighbour) {
		_cleanup_free_ char *copy = strdup(path);

		neighbour = copy ? ARRAY_APPEND(figures->neighbours, figures->n_neighbours) : NULL;
		if (!neighbour)
			return -ENOMEM;
		neighbour->path = TAKE(copy);
	}
	neighbour->ns += ns;
	return 0;
}

static int take_waits(struct figures *figures, const json_t *reading)
{
	for (size_t i = 0; i < N_WAIT_FIGURES; i++)
		figures->values[i] = 0;
	MEMBER_FOREACH(wait, reading, "waits") {
		const double ns = or_zero(member_number(wait, "ns"));
		const char *path = member_string(wait, "cgroup");

		for (size_t i = 0; i < N_WAIT_FIGURES; i++)
			if (member_is(wait, "cause", names[i]))
				figures->values[i] += ns;
		if (*path != '\0' && add_neighbour(figures, path, ns) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* N_FIGURES for an event that is none of them. */
static enum figure figure_of_event(const char *event)
{
	if (text_equal(event, "task-clock"))
		return FIGURE_CPU_CLOCK;
	for (enum figure figure = N_WAIT_FIGURES; figure < FIGURE_MISSES; figure++)
		if (text_equal(event, names[figure]))
			return figure;
	return strcasestr(event, "miss") ? FIGURE_MISSES : N_FIGURES;
}

/* Takes what earlier readings of the same cgroup have not given. */
static int take_reading(struct figures *figures, const json_t *reading)
{
	int r = 0;

	MEMBER_FOREACH(counter, reading, "counters") {
		const enum figure figure = figure_of_event(member_string(counter, "event"));
		const double value = member_number(counter, "value");
		const bool is_whole = member_is(counter, "state", "counted") ||
		                      member_is(counter, "state", "estimated");

		/* A ratio of counts that lack different parts would mean nothing. */
		if (figure == N_FIGURES || !isnan(figures->values[figure]) || isnan(value) ||
		    (!is_whole && figure >= FIGURE_CYCLES))
			continue;
		figures->values[figure] = value;
		figures->is_partial |= !is_whole && figure <= FIGURE_RUN_DELAY;
		if (figure == FIGURE_MISSES)
			snprintf(figures->misses_event, sizeof(figures->misses_event), "%s",
			         member_string(counter, "event"));
		if (figure == FIGURE_RUN_DELAY)
			r = take_waits(figures, reading);
	}
	return r;
}

static int add_values(struct figures *figures, const struct figures *other)
{
	for (size_t i = 0; i < N_FIGURES; i++) {
		if (!isnan(other->values[i]))
			figures->values[i] = or_zero(figures->values[i]) + other->values[i];
	}
	figures->is_partial |= other->is_partial;
	if (figures->misses_event[0] == '\0')
		memcpy(figures->misses_event, other->misses_event, sizeof(figures->misses_event));
	for (size_t i = 0; i < other->n_neighbours; i++)
		if (add_neighbour(figures, other->neighbours[i].path, other->neighbours[i].ns) < 0)
			return -ENOMEM;
	return 0;
}

static bool is_same_cgroup(const json_t *a, const json_t *b)
{
	return member_is(a, "cgroup", member_string(b, "cgroup")) &&
	       member_integer(a, "cgroupId") == member_integer(b, "cgroupId");
}

/* Adds the cgroup whose first reading has that index. Does nothing for a later reading. */
static int add_cgroup(struct figures *figures, const json_t *reply, size_t first)
{
	_cleanup_(figures_deinit) struct figures own;
	const json_t *wanted = member_item(reply, "readings", first);

	figures_init(&own);
	for (size_t i = 0; i < member_size(reply, "readings"); i++) {
		const json_t *reading = member_item(reply, "readings", i);

		if (!is_same_cgroup(reading, wanted))
			continue;
		if (i < first)
			return 0;
		if (take_reading(&own, reading) < 0)
			return -ENOMEM;
	}

	/* These are only divided by one another, so one without the other would spoil a sum. */
	if (isnan(own.values[FIGURE_CYCLES] + own.values[FIGURE_INSTRUCTIONS]))
		for (size_t i = FIGURE_CYCLES; i < N_FIGURES; i++)
			own.values[i] = NAN;
	return add_values(figures, &own);
}

int figures_take_readings(struct figures *figures, const json_t *reply, const char *path)
{
	bool found = false;

	figures->from_ns = (uint64_t)member_integer(reply, "fromNs");
	figures->to_ns = (uint64_t)member_integer(reply, "timeNs");
	figures->elapsed_ns = (double)member_integer(reply, "elapsedNs");
	for (size_t i = 0; i < member_size(reply, "readings"); i++) {
		if (!member_is(member_item(reply, "readings", i), "cgroup", path))
			continue;
		if (add_cgroup(figures, reply, i) < 0)
			return -ENOMEM;
		found = true;
	}
	return found;
}

int figures_add(struct figures *figures, const struct figures *later)
{
	if (figures->from_ns == 0)
		figures->from_ns = later->from_ns;
	figures->to_ns = later->to_ns;
	figures->elapsed_ns += later->elapsed_ns;
	return add_values(figures, later);
}

void figures_subtract(struct figures *figures, const struct figures *earlier)
{
	for (size_t i = 0; i < N_FIGURES; i++) {
		figures->values[i] -= earlier->values[i];
		if (figures->values[i] < 0)
			figures->values[i] = NAN;
	}

	/* A neighbour's total begins again if it has left the daemon's list meanwhile. */
	for (struct neighbour *neighbour = figures->neighbours;
	     neighbour < figures->neighbours + figures->n_neighbours; neighbour++) {
		const double before_ns = figures_neighbour_ns(earlier, neighbour->path);

		if (neighbour->ns >= before_ns)
			neighbour->ns -= before_ns;
	}

	/* A total stays partial for good, though it may have missed nothing since. */
	figures->is_partial &= !earlier->is_partial;
	figures->from_ns = earlier->to_ns;
}

double figures_cause_ns(const struct figures *figures, enum figure cause)
{
	const double *values = figures->values;

	if (cause == FIGURE_QUOTA && isnan(values[cause]))
		return values[FIGURE_THROTTLED_TIME];
	if (cause == FIGURE_IO && isnan(values[cause]))
		return values[FIGURE_IO_STALL];
	if (cause == FIGURE_MEMORY && isnan(values[cause]))
		return values[FIGURE_MEMORY_STALL];
	return values[cause];
}

/* What is left of a time without a part of it that may not be known. */
static double without(double ns, double part_ns)
{
	return isnan(ns) ? ns : MAX(ns - or_zero(part_ns), 0);
}

double figures_state_ns(const struct figures *figures, enum task_state state)
{
	const double *values = figures->values;
	const double io_ns = figures_cause_ns(figures, FIGURE_IO);
	const double throttled_ns = figures_cause_ns(figures, FIGURE_QUOTA);

	switch (state) {
	case STATE_RUNNING:
		return without(values[FIGURE_CPU_CLOCK], values[FIGURE_STEAL]);
	case STATE_WAITING:
		return without(isnan(values[FIGURE_RUN_DELAY]) ? values[FIGURE_CPU_STALL]
		                                               : values[FIGURE_RUN_DELAY],
		               throttled_ns);
	case STATE_THROTTLED:
		return throttled_ns;
	case STATE_STOLEN:
		return values[FIGURE_STEAL];
	case STATE_ON_IO:
		return io_ns;
	case STATE_ON_LOCK:
		return values[FIGURE_LOCK];
	case STATE_ON_MEMORY:
		return figures_cause_ns(figures, FIGURE_MEMORY);
	default:
		return io_ns + or_zero(values[FIGURE_LOCK]) +
		       or_zero(figures_cause_ns(figures, FIGURE_MEMORY));
	}
}

double figures_busy_ns(const struct figures *figures)
{
	double ns = 0;

	for (enum task_state state = 0; state < N_TASK_STATES; state++)
		ns += or_zero(figures_state_ns(figures, state));
	return ns;
}

double figures_unexplained_ns(const struct figures *figures)
{
	const double *values = figures->values;
	const double ns = values[FIGURE_RUN_DELAY] - values[FIGURE_OTHER_CGROUPS] -
	                  values[FIGURE_OWN_THREADS] - values[FIGURE_QUOTA] -
	                  values[FIGURE_WAKE_UP];

	return ns > figures_busy_ns(figures) / 10 && ns > figures->elapsed_ns / 100 ? ns : 0;
}
