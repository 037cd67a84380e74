#include "daemon/count/cgroup-stats.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#define CAUSE_NO_PSI                                                                           \
	"the kernel keeps no pressure stall information for the cgroup; boot with psi=1, and " \
	"leave its cgroup.pressure on"
#define CAUSE_NO_CONTROLLER \
	"the cpu controller is not in the cgroup v2 hierarchy, or the kernel has no CPU quotas"
#define CAUSE_UNREADABLE "the cgroup's file cannot be read"
#define CAUSE_NOT_YET "the cgroup's files have yet to be read"
#define CAUSE_NOT_BY_CPU "the kernel keeps it for a whole cgroup, and not for each CPU"
#define CAUSE_REMOVED                                                                         \
	"the cgroup's files went with it, so the time since they were last read is missing; " \
	"missedNs is an upper bound"

enum {
	FILE_SIZE_MAX = 1024
};

static const char *const pressure_files[] = {
	[WAIT_EVENT_CPU_STALL] = "cpu.pressure",
	[WAIT_EVENT_MEMORY_STALL] = "memory.pressure",
	[WAIT_EVENT_IO_STALL] = "io.pressure",
};

uint32_t cgroup_stats_wanted(const struct profile *profile)
{
	uint32_t wanted = 0;

	for (size_t i = 0; !profile->device && profile->parent == 0 && i < profile->events.count;
	     i++)
		if (event_is_in_cgroup_file(&profile->events.events[i]))
			wanted |= 1U << profile->events.events[i].attr.config;
	return wanted;
}

int cgroup_stats_set_profile(struct cgroup_stats **stats, const struct profile *profile,
                             uint64_t created_ns)
{
	const uint32_t wanted = cgroup_stats_wanted(profile);

	if (wanted == 0) {
		free(TAKE(*stats));
		return 0;
	}
	if (!*stats) {
		*stats = calloc(1, sizeof(**stats));
		if (!*stats)
			return -ENOMEM;
		(*stats)->created_ns = created_ns;
		(*stats)->read_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
	for (size_t i = 0; i < WAIT_FILE_EVENTS; i++)
		if (!(wanted >> i & 1))
			(*stats)->totals[i] = (struct stats_total){};
	(*stats)->unchanged &= (*stats)->wanted == wanted;
	(*stats)->wanted = wanted;
	return 0;
}

static int read_text(int dir_fd, const char *name, char ret[static FILE_SIZE_MAX])
{
	_cleanup_close_ int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	const ssize_t size = fd < 0 ? -1 : read(fd, ret, FILE_SIZE_MAX - 1);

	if (size < 0)
		return error_errno();
	ret[size] = '\0';
	return 0;
}

/* The microseconds after the key's first occurrence in a file. -ENODATA if there is none. */
static int read_time(int dir_fd, const char *name, const char *key, uint64_t *ret_ns)
{
	char text[FILE_SIZE_MAX] = "";
	const int r = read_text(dir_fd, name, text);
	const char *found = strstr(text, key);

	if (r < 0 || !found)
		return r < 0 ? r : -ENODATA;
	*ret_ns = strtoull(found + strlen(key), NULL, 10) * NS_PER_US;
	return 0;
}

static bool has_cpu_controller(int hierarchy_fd)
{
	char text[FILE_SIZE_MAX] = "";

	read_text(hierarchy_fd, "cgroup.controllers", text);
	return strstr(text, "cpu ") || strstr(text, "cpu\n");
}

/* From Linux 6.6 on, cpu.stat.local also has the time for which an ancestor's quota was used up. */
static int read_throttled(int hierarchy_fd, int dir_fd, uint64_t *ret_ns)
{
	int r = read_time(dir_fd, "cpu.stat.local", "throttled_usec ", ret_ns);

	if (r == -ENOENT)
		r = read_time(dir_fd, "cpu.stat", "throttled_usec ", ret_ns);

	/* A cgroup for which the controller is not enabled has no quota to be throttled by. */
	return r == -ENODATA && has_cpu_controller(hierarchy_fd) ? 0 : r;
}

void stats_sample_read(struct stats_sample *sample, int hierarchy_fd, const char *relative_path,
                       uint64_t id)
{
	_cleanup_close_ int fd = openat(hierarchy_fd, relative_path, O_PATH | O_CLOEXEC);
	const int code = fd < 0 ? error_errno() : 0;
	struct stat status;

	*sample = (struct stats_sample){ .wanted = sample->wanted };
	if (code == -ENOENT || (fd >= 0 && (fstat(fd, &status) < 0 || status.st_ino != id)))
		return;

	for (size_t i = 0; i < WAIT_FILE_EVENTS; i++) {
		if (code < 0 || !(sample->wanted >> i & 1))
			sample->codes[i] = code;
		else if (i == WAIT_EVENT_THROTTLED_TIME)
			sample->codes[i] = read_throttled(hierarchy_fd, fd, &sample->ns[i]);
		else
			sample->codes[i] =
				read_time(fd, pressure_files[i], "total=", &sample->ns[i]);

		/* The cgroup is being removed. */
		if (sample->codes[i] == -ENODEV ||
		    (sample->codes[i] == -ENOENT && faccessat(fd, "cgroup.procs", F_OK, 0) < 0))
			return;
	}
	sample->read_ns = clock_now_ns(CLOCK_MONOTONIC);
}

void cgroup_stats_add(struct cgroup_stats *stats, const struct stats_sample *sample)
{
	if (sample->read_ns < stats->read_ns)
		return;

	const uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - sample->read_ns;
	const uint64_t realtime_ns = clock_now_ns(CLOCK_REALTIME) - age_ns;

	stats->unchanged = sample->wanted == stats->wanted;
	for (size_t i = 0; i < WAIT_FILE_EVENTS; i++) {
		struct stats_total *total = &stats->totals[i];
		const uint64_t ns = sample->ns[i];

		if (!((sample->wanted & stats->wanted) >> i & 1))
			continue;
		total->code = sample->codes[i];
		stats->unchanged &= !error_is_shortage(total->code);
		if (total->code < 0)
			continue;
		if (total->since_ns == 0 && stats->created_ns == 0) {
			*total = (struct stats_total){ .since_ns = realtime_ns, .last = ns };
			stats->unchanged &= ns == 0;
			continue;
		}
		if (total->since_ns == 0)
			total->since_ns = stats->created_ns;

		/* The number begins again when a controller is turned off and on. */
		total->value += ns >= total->last ? ns - total->last : ns;
		total->covered_ns += sample->read_ns - stats->read_ns;
		stats->unchanged &= ns == total->last;
		total->last = ns;
	}
	stats->created_ns = 0;
	stats->read_ns = sample->read_ns;
}

uint64_t cgroup_stats_ran_ns(const struct totals *totals)
{
	for (size_t i = 0; i < totals->profile->events.count; i++) {
		const struct raw_count *raw = &totals_row(totals, 0)[i];

		if (!event_is_in_cgroup_file(&totals->profile->events.events[i]) &&
		    raw->since_ns != 0 && !raw->fault.cause)
			return raw->counts.enabled_ns + raw->missed_ns;
	}
	return UINT64_MAX;
}

bool cgroup_stats_is_idle(const struct cgroup_stats *stats, const struct totals *totals)
{
	const uint64_t ran_ns = cgroup_stats_ran_ns(totals);

	return stats->unchanged && ran_ns != UINT64_MAX && ran_ns == stats->ran_ns;
}

static struct counter_fault fault_of(const struct stats_total *total, enum wait_event event)
{
	const bool absent =
		total->code == -ENOENT || total->code == -ENODATA || total->code == -EOPNOTSUPP;

	if (absent)
		return (struct counter_fault){ .cause = event == WAIT_EVENT_THROTTLED_TIME
			                                        ? CAUSE_NO_CONTROLLER
			                                        : CAUSE_NO_PSI };
	if (total->code < 0)
		return counter_fault_of(CAUSE_UNREADABLE, "read", FAULT_NO_CPU, total->code);
	return (struct counter_fault){ .cause = total->since_ns == 0 ? CAUSE_NOT_YET : NULL };
}

void cgroup_stats_fill(const struct cgroup_stats *stats, struct totals *totals)
{
	for (size_t i = 0; i < totals->profile->events.count; i++) {
		const struct pmud_event *event = &totals->profile->events.events[i];

		if (!event_is_in_cgroup_file(event))
			continue;

		const struct stats_total *total = &stats->totals[event->attr.config];

		totals_row(totals, 0)[i] = (struct raw_count){
			.value = total->value,
			.counts = { total->value, total->covered_ns, total->covered_ns },
			.since_ns = total->since_ns,
			.fault = fault_of(total, (enum wait_event)event->attr.config),
		};
		for (size_t row = 1; row < totals->n_rows; row++)
			totals_row(totals, row)[i] =
				(struct raw_count){ .fault.cause = CAUSE_NOT_BY_CPU };
	}
}

void cgroup_stats_mark_final(const struct cgroup_stats *stats, struct totals *totals)
{
	const uint64_t unread_ns = clock_now_ns(CLOCK_MONOTONIC) - stats->read_ns;

	if (cgroup_stats_is_idle(stats, totals))
		return;
	for (size_t i = 0; i < totals->profile->events.count; i++) {
		struct raw_count *raw = &totals_row(totals, 0)[i];

		if (!event_is_in_cgroup_file(&totals->profile->events.events[i]))
			continue;
		if (stats->created_ns != 0)
			*raw = (struct raw_count){ .since_ns = stats->created_ns };
		raw->missed_ns = unread_ns;
		raw->missed_cause = CAUSE_REMOVED;
	}
}

void cgroup_stats_serialize(struct buffer *out, const struct cgroup_stats *stats)
{
	serialize_number(out, stats->created_ns);
	serialize_number(out, stats->read_ns);
	for (const struct stats_total *total = stats->totals;
	     total < stats->totals + WAIT_FILE_EVENTS; total++) {
		serialize_number(out, total->since_ns);
		serialize_number(out, total->value);
		serialize_number(out, total->last);
		serialize_number(out, total->covered_ns);
		serialize_number(out, (uint64_t)-total->code);
	}
}

void cgroup_stats_deserialize(struct deserializer *in, struct cgroup_stats *ret)
{
	*ret = (struct cgroup_stats){};
	ret->created_ns = deserialize_number(in);
	ret->read_ns = deserialize_number(in);
	for (struct stats_total *total = ret->totals; total < ret->totals + WAIT_FILE_EVENTS;
	     total++) {
		total->since_ns = deserialize_number(in);
		total->value = deserialize_number(in);
		total->last = deserialize_number(in);
		total->covered_ns = deserialize_number(in);
		total->code = -(int)(deserialize_number(in) % INT16_MAX);
	}
}
