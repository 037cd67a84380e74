#include "lib/count/user-mode.h"

#include "lib/base/capability.h"
#include "lib/base/error.h"
#include "lib/event/modifiers.h"
#include "lib/event/wait.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"
#include "lib/plan/counter-model.h"

/* Returns 0 or the negative errno of opening the event on this thread. */
static int try_open(struct perf_event_attr attr, bool in_user_mode)
{
	attr.exclude_kernel |= in_user_mode;
	attr.exclude_hv |= in_user_mode;

	_cleanup_close_ int fd = counter_open_own(&attr, -1);

	return fd < 0 ? fd : 0;
}

int user_mode_is_required(struct pmud_error *error)
{
	const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
		                               .config = PERF_COUNT_SW_TASK_CLOCK };
	int32_t level = 0;

	if (try_open(clock, false) == 0)
		return 0;

	const int r = try_open(clock, true);

	if (r == 0)
		return 1;
	if (r == -EACCES && !capability_held(CAP_SYS_ADMIN) &&
	    diagnose_paranoid_level(&level) == 0 && level > 2)
		return error_set(
			error, r,
			"permission denied: kernel.perf_event_paranoid is %d, so only root "
			"may count; run as root, or set it to 2 or less",
			level);
	if (r == -EACCES || r == -EPERM || r == -ENOSYS)
		return error_set(error, r,
		                 "cannot open perf events (%s); a container, a seccomp filter or a "
		                 "security module must allow perf_event_open()",
		                 strerror(-r));
	return error_set(error, r, "cannot open perf events: %s", strerror(-r));
}

static bool is_software(const struct pmud_event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

/* The kernel attributes the tracepoints of system calls to their caller, and no others. */
static bool happens_only_in_kernel(const struct pmud_event *event)
{
	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		return !text_after(event->name, "syscalls:");
	return is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	       is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS) ||
	       is_software(event, PERF_COUNT_SW_CGROUP_SWITCHES);
}

/* A clock counts a task's time in every mode, whatever it is told to exclude. */
static bool is_clock(const struct pmud_event *event)
{
	return is_software(event, PERF_COUNT_SW_TASK_CLOCK) ||
	       is_software(event, PERF_COUNT_SW_CPU_CLOCK);
}

static bool can_narrow(const struct pmud_event *event, const struct pmu_set *pmus)
{
	if (event->failure != 0 || event->attr.exclude_kernel || event->attr.exclude_user ||
	    event->host_wide || event_is_wait(event) || happens_only_in_kernel(event))
		return false;
	/* Some other PMUs, such as msr, cannot tell modes apart. */
	return counter_model_takes_counter(event, pmus) || try_open(event->attr, true) == 0;
}

void user_mode_narrow(struct user_mode *mode, struct profile *profile, const struct pmu_set *pmus)
{
	for (size_t i = 0; i < profile->events.count; i++) {
		struct pmud_event *event = &profile->events.events[i];

		if (!can_narrow(event, pmus))
			continue;
		mode->narrowed[i] = !is_clock(event);
		for (struct pmud_event *part = event; part; part = part->next)
			part->attr.exclude_kernel = part->attr.exclude_hv = true;
	}
}

/* cycles becomes cycles:u, cpu/event=1/ becomes cpu/event=1/u, and cycles:ukp becomes cycles:pu. */
static char *name_in_user_mode(const char *name)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	const char *letters = name + strlen(name);

	while (letters > name && !strchr(":/", letters[-1]))
		letters--;
	if (letters == name || (*letters != '\0' && !modifiers_recognise(letters)))
		return text_format("%s:u", name);

	buffer_append(&out, name, (size_t)(letters - name));
	for (; *letters != '\0'; letters++)
		if (!strchr("ukh", *letters))
			buffer_putc(&out, *letters);
	buffer_putc(&out, 'u');
	return buffer_take(&out);
}

int user_mode_rename(struct pmud_event_list *events, size_t index)
{
	struct pmud_event *event = &events->events[index];
	_cleanup_free_ char *name = name_in_user_mode(event->name);

	if (name && event_list_find_name(events, name)) {
		event->hidden = true;
		return 0;
	}
	return event_rename(event, TAKE(name));
}

bool user_mode_spoils_metric(const struct user_mode *mode, const struct profile *profile,
                             const struct metric *metric)
{
	bool has_narrowed = false;
	bool has_user_only = false;

	for (size_t i = 0; i < metric->n_inputs; i++) {
		const struct pmud_event *event = &profile->events.events[metric->inputs[i]];

		if (mode->narrowed[metric->inputs[i]])
			has_narrowed = true;
		else if (event->attr.exclude_kernel && !is_clock(event))
			has_user_only = true;
	}
	return has_narrowed && has_user_only;
}
