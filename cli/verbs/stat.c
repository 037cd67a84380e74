/*
 * pmuctl stat: counts a cgroup or a command, and prints the totals. The daemon counts, with a live
 * profile, if it is there and the caller is root. Otherwise pmuctl counts a command by itself.
 */
#include "cli/common/live-profile.h"
#include "cli/common/local-count.h"
#include "cli/common/output.h"
#include "cli/common/reading-csv.h"
#include "cli/common/reading-table.h"
#include "cli/common/run-spread.h"
#include "cli/common/verb.h"
#include "cli/common/wait-loop.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <math.h>
#include <sys/resource.h>

/* The kernel splits CPU time into user and system time by sampling at ticks, so it is inexact. */
#define TICK_S 0.01
#define TIME_TOLERANCE 0.1
#define REASON_SET_ID                                                                          \
	"the command ran for longer than it was counted: the kernel stops counting a process " \
	"that runs a set-user-ID or set-group-ID program; count its cgroup instead"

enum {
	REPEAT_MAX = 10000
};

struct stat_run {
	const struct invocation *invocation;
	/* At least one is set. With both, the cgroup is counted for as long as the command runs. */
	const char *cgroup;
	char *const *command;
	struct live_profile profile;
	struct pmud_client *client;
	/* Has a profile only if pmuctl counts by itself. */
	struct local_count local;
	struct wait_loop loop;
	/* The file of --output, or -1. */
	int output_fd;
	/* The user time of the commands that have ended, in seconds. */
	double user_s;
	/* The totals of each run, and the same as a JSON array. */
	struct pmud_snapshot **totals;
	size_t n_totals;
	json_t *json;
	struct run_spread spread;
};

static void stat_run_deinit(struct stat_run *run)
{
	pmud_client_free(run->client);
	live_profile_deinit(&run->profile);
	local_count_deinit(&run->local);
	wait_loop_deinit(&run->loop);
	closep(&run->output_fd);
	for (size_t i = 0; i < run->n_totals; i++)
		pmud_snapshot_free(run->totals[i]);
	free(run->totals);
	json_decref(run->json);
	run_spread_deinit(&run->spread);
}

static int parse_arguments(struct stat_run *run)
{
	const struct invocation *invocation = run->invocation;
	const size_t n_cgroups = invocation->n_arguments - invocation->n_after_dashes;

	if (invocation->n_after_dashes > 0)
		run->command = invocation->arguments + n_cgroups;
	if (n_cgroups > 1)
		return output_misuse("stat takes one CGROUP; put -- before a command");
	if (run->command && invocation->for_ns > 0)
		return output_misuse(
			"either --for or a command says for how long to count, not both");
	if (invocation->repeat > 0 && !run->command && invocation->for_ns == 0)
		return output_misuse("--repeat needs a command, or --for, to end each run");
	if (invocation->repeat > REPEAT_MAX)
		return output_misuse("--repeat: the most is %d", REPEAT_MAX);
	if (n_cgroups == 0 && invocation->per_cpu)
		return output_misuse(
			"--per-cpu goes with a CGROUP; a command's events follow it from "
			"CPU to CPU");
	return n_cgroups > 0 ? invocation_cgroup(invocation, &run->cgroup) : EXIT_SUCCESS;
}

/* An empty value is refused, since in a profile it would reset the values before it. */
static int add_values(struct live_profile *profile, const char *key, const char *option,
                      const struct option_values *values)
{
	for (size_t i = 0; i < values->count; i++) {
		if (values->items[i][strspn(values->items[i], TEXT_SPACE)] == '\0')
			return output_misuse("%s needs a value", option);
		live_profile_add(profile, key, values->items[i]);
	}
	return EXIT_SUCCESS;
}

static int write_profile(struct stat_run *run)
{
	const struct invocation *invocation = run->invocation;
	struct live_profile *profile = &run->profile;

	if (run->cgroup)
		live_profile_match(profile, run->cgroup);
	buffer_puts(&profile->text, "[Count]\n");
	if (invocation->events.count + invocation->presets.count + invocation->metrics.count == 0)
		live_profile_add(profile, "Preset", "basic");

	int status = add_values(profile, "Events", "--event", &invocation->events);

	if (status == EXIT_SUCCESS)
		status = add_values(profile, "Preset", "--preset", &invocation->presets);
	if (status == EXIT_SUCCESS)
		status = add_values(profile, "Metric", "--metric", &invocation->metrics);
	return status == EXIT_SUCCESS && profile->text.failed ? output_failure("out of memory")
	                                                      : status;
}

/* perf stat takes a command without the dashes, so a lone word may well be one. */
static const char *command_hint(const struct stat_run *run)
{
	return run->command || strpbrk(run->cgroup, "*:") || run->cgroup[0] == '/'
	               ? ""
	               : "; put -- before a command";
}

static int start_first_run(struct stat_run *run)
{
	struct pmud_error error = {};
	int r = write_profile(run);

	if (r != EXIT_SUCCESS)
		return r;
	if (run->cgroup || geteuid() == 0) {
		r = live_profile_try_install(&run->profile, run->invocation->socket, !run->cgroup,
		                             &error);
		if (r >= 0)
			return r;
	}
	if (run->cgroup)
		return output_failure("%s%s", error.message, command_hint(run));
	r = local_count_init(&run->local, run->invocation, buffer_text(&run->profile.text));
	return r == EXIT_SUCCESS ? local_count_restart(&run->local) : r;
}

/* Each run has counters of its own, so that its metrics are of that run alone. */
static int start_next_run(struct stat_run *run)
{
	if (run->local.profile)
		return local_count_restart(&run->local);
	live_profile_deinit(&run->profile);
	run->profile = LIVE_PROFILE_EMPTY;
	run->profile.hides_warnings = true;

	const int status = write_profile(run);

	return status == EXIT_SUCCESS
	               ? live_profile_install(&run->profile, run->invocation->socket, !run->cgroup)
	               : status;
}

static int read_totals(struct stat_run *run, struct pmud_snapshot **ret)
{
	const uint32_t flags = run->invocation->per_cpu ? PMUD_READ_PER_CPU : 0;
	struct pmud_error error;

	if (run->local.profile)
		return local_count_read(&run->local, ret);
	if ((!run->client && pmud_client_new(run->invocation->socket, &run->client, &error) < 0) ||
	    pmud_client_read(run->client, NULL, run->profile.name, flags, ret, &error) < 0)
		return output_failure("%s", error.message);
	return EXIT_SUCCESS;
}

static int fail_unmatched(const struct stat_run *run)
{
	return output_failure("no cgroup matches '%s'%s", run->cgroup, command_hint(run));
}

/* Counting will last until Ctrl-C, so check now that the CGROUP matches something. */
static int check_before_waiting(struct stat_run *run)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;
	const int status = read_totals(run, &snapshot);

	if (status != EXIT_SUCCESS)
		return status;
	if (!pmud_snapshot_reading(snapshot, 0))
		return fail_unmatched(run);
	if (isatty(STDERR_FILENO))
		output_message("counting; Ctrl-C shows the totals");
	return EXIT_SUCCESS;
}

/*
 * The time from when the daemon applied the profile until it read the counters, by the daemon's
 * clock.
 */
static int64_t counted_ns(const struct pmud_snapshot *snapshot)
{
	const int64_t now_ns = pmud_snapshot_time_ns(snapshot);
	int64_t span_ns = 0;

	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct decoded_reading *reading = &snapshot->readings[i];

		for (size_t j = 0; j < reading->n_counters; j++)
			if (reading->counters[j].since_ns != PMUD_UNKNOWN)
				span_ns = MAX(span_ns, now_ns - reading->counters[j].since_ns);
	}
	return span_ns;
}

/*
 * The kernel silently detaches events from a process that changes its IDs in execve(). The only
 * sign is that the command has used more CPU time than its events were enabled for. System time is
 * left out, since a process spends some of that after its events have ended.
 */
static bool ran_uncounted(const struct pmud_counter *counter, double user_s)
{
	return counter->enabled_ns != PMUD_UNKNOWN && !counter->reason &&
	       (double)counter->enabled_ns / NS_PER_S < user_s * (1 - TIME_TOLERANCE) - TICK_S;
}

/*
 * Marks as partial each total for which ran_uncounted() is true. If there is one, makes the metrics
 * null. Changes both the command's reading and its JSON.
 */
static int mark_partial(struct decoded_reading *reading, const json_t *json, double user_s)
{
	bool any_is_partial = false;

	for (size_t i = 0; i < reading->n_counters; i++) {
		json_t *counter = json_array_get(json_object_get(json, "counters"), i);

		if (!ran_uncounted(&reading->counters[i], user_s))
			continue;
		any_is_partial = true;
		reading->counters[i].state = PMUD_STATE_PARTIAL;
		reading->counters[i].reason = REASON_SET_ID;
		if (json_object_set_new(counter, "state", json_string("partial")) < 0 ||
		    json_object_set_new(counter, "reason", json_string(REASON_SET_ID)) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; any_is_partial && i < reading->n_metrics; i++) {
		json_t *metric = json_array_get(json_object_get(json, "metrics"), i);

		reading->metrics[i].value = NAN;
		if (json_object_set_new(metric, "value", json_null()) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* The user time of the last run's command. */
static double take_user_time(struct stat_run *run)
{
	const double before_s = run->user_s;
	struct rusage usage = {};

	getrusage(RUSAGE_CHILDREN, &usage);
	run->user_s = (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6;
	return run->user_s - before_s;
}

static int keep_totals(struct stat_run *run, uint64_t waited_ns)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot = NULL;
	const int status = read_totals(run, &snapshot);

	if (status != EXIT_SUCCESS)
		return status;
	if (run->cgroup && !pmud_snapshot_reading(snapshot, 0))
		return fail_unmatched(run);

	_cleanup_json_ json_t *json = snapshot_to_json(snapshot);
	const json_t *first = json_array_get(json_object_get(json, "readings"), 0);
	const uint64_t elapsed_ns = run->cgroup ? (uint64_t)counted_ns(snapshot) : waited_ns;

	if ((!run->cgroup && snapshot->n_readings > 0 &&
	     mark_partial(snapshot->readings, first, take_user_time(run)) < 0) ||
	    run_spread_add(&run->spread, snapshot, elapsed_ns) < 0 ||
	    json_array_append(run->json, json) < 0 || !ARRAY_APPEND(run->totals, run->n_totals))
		return output_failure("out of memory");
	/* CSV gives the length of each run. A table would show rates for it. */
	if (run->invocation->csv)
		snapshot->decoder.elapsed_ns = (int64_t)elapsed_ns;
	run->totals[run->n_totals - 1] = TAKE(snapshot);
	return EXIT_SUCCESS;
}

static int print_csv(const struct stat_run *run)
{
	int status = EXIT_SUCCESS;

	reading_csv_print_heading();
	for (size_t i = 0; status == EXIT_SUCCESS && i < run->n_totals; i++)
		status = reading_csv_print(run->totals[i], NULL, NULL);
	return status;
}

static int print_totals(const struct stat_run *run)
{
	const struct invocation *invocation = run->invocation;

	if (run->output_fd >= 0 && dup2(run->output_fd, STDOUT_FILENO) < 0)
		return output_failure("cannot write %s: %m", invocation->output);
	/* Otherwise a closed pipe would kill pmuctl, and the command's status would be lost. */
	signal(SIGPIPE, SIG_IGN);
	if (invocation->csv)
		return print_csv(run);
	if (invocation->repeat > 0)
		return invocation->json ? run_spread_print_json(&run->spread, run->json)
		                        : run_spread_print(&run->spread, run->cgroup);
	if (invocation->json)
		return output_json(json_array_get(run->json, 0));

	const int status =
		reading_table_print(run->totals[0], run->cgroup ? READING_TABLE_NAME : 0);

	if (run->spread.elapsed_ns.mean > 0)
		printf("\n%s elapsed\n", number_duration(run->spread.elapsed_ns.mean).text);
	return status;
}

/* A run that a signal has cut short is kept only if it is the first. */
static int count_once(struct stat_run *run)
{
	const uint64_t for_ns = run->invocation->for_ns;
	const uint64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t deadline_ns =
		for_ns > 0 ? began_ns + MIN(for_ns, INT64_MAX) : WAIT_LOOP_FOREVER;
	int status = EXIT_SUCCESS;

	if (run->command)
		status = wait_loop_spawn(&run->loop, run->command);
	else if (for_ns == 0)
		status = check_before_waiting(run);
	if (status != EXIT_SUCCESS)
		return status;

	if (wait_loop_run(&run->loop, run->profile.connection.fd, deadline_ns) ==
	    WAIT_LOOP_HUNG_UP) {
		status = output_failure(LIVE_PROFILE_LOST);
		if (run->command)
			wait_loop_run(&run->loop, -1, WAIT_LOOP_FOREVER);
		return status;
	}
	if (run->loop.had_signal && run->n_totals > 0)
		return EXIT_SUCCESS;
	return keep_totals(run, clock_now_ns(CLOCK_MONOTONIC) - began_ns);
}

static int count_and_print(struct stat_run *run)
{
	int status = count_once(run);

	while (status == EXIT_SUCCESS && run->n_totals < run->invocation->repeat &&
	       run->loop.exit_status == EXIT_SUCCESS && !run->loop.had_signal) {
		status = start_next_run(run);
		if (status == EXIT_SUCCESS)
			status = count_once(run);
	}
	if (run->n_totals > 0)
		status = print_totals(run) ?: status;
	return run->loop.exit_status != EXIT_SUCCESS ? run->loop.exit_status : status;
}

static int open_output(struct stat_run *run)
{
	const char *path = run->invocation->output;

	if (!path || text_equal(path, "-"))
		return EXIT_SUCCESS;
	run->output_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return run->output_fd < 0 ? output_failure("cannot write %s: %m", path) : EXIT_SUCCESS;
}

static int run_stat(const struct invocation *invocation)
{
	_cleanup_(stat_run_deinit) struct stat_run run = { .invocation = invocation,
		                                           .profile = LIVE_PROFILE_EMPTY,
		                                           .loop = WAIT_LOOP_EMPTY,
		                                           .output_fd = -1,
		                                           .json = json_array() };
	int status = parse_arguments(&run);

	run_spread_init(&run.spread);
	if (status == EXIT_SUCCESS)
		status = start_first_run(&run);
	if (status == EXIT_SUCCESS)
		status = open_output(&run);
	if (status == EXIT_SUCCESS)
		status = wait_loop_init(&run.loop);
	return status == EXIT_SUCCESS ? count_and_print(&run) : status;
}

const struct verb stat_verb = {
	.name = "stat",
	.synopsis = "(CGROUP | -- COMMAND [ARGUMENT]...)",
	.summary = "count in a cgroup or a command now, with no file",
	.examples = "pmuctl stat -e cycles,instructions nginx.service --for 10s\n"
		    "pmuctl stat --preset topdown -- make -j8\n"
		    "pmuctl stat --repeat 10 -- make -B\n"
		    "pmuctl stat --metric 'rate = page-faults / duration_time' '/system.slice/*'",
	.options = OPTION_EVENTS | OPTION_FOR | OPTION_PER_CPU | OPTION_OUTPUT | OPTION_REPEAT |
	           OPTION_CSV,
	.arguments_min = 1,
	.arguments_max = SIZE_MAX,
	.run = run_stat,
};
