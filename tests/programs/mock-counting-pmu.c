/*
 * PMUs for hosts without one, preloaded into the program under test.
 *
 * Raw events become descriptors whose figures come from the file $COUNTING_PMU_SCRIPT, which the
 * test rewrites as it goes. So do the events of each PMU that the file declares. Every other event
 * goes to the kernel. A line of the file is one of:
 *
 *     count CONFIG CPU VALUE ENABLED-NS RUNNING-NS     a group has its leader's times
 *     steady CONFIG CPU VALUE                          in place of count: each read finds this
 *                                                      many more, and 1 ms more of each time
 *     open CONFIG CPU ERRNO                            opening fails
 *     read CONFIG CPU ERRNO [TIMES]                    reading fails, or so many times in a row;
 *                                                      with 0 it finds end of file
 *     core TYPE -1 CPU-MASK COUNTERS PINNED            others have pinned so many of its counters
 *     uncore TYPE -1 CPU-MASK COUNTERS
 *     own CONFIG -1 VALUE [ENABLED-NS RUNNING-NS]      what it counts on a task
 *
 * CPU may be -1 for all. Each attr that opens is appended to $COUNTING_PMU_LOG.
 */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	FDS_MAX = 4096,
	GROUP_MAX = 16,
	USUAL_COUNTERS = 6,
	SLOTS = 0x400,
	FIGURES = 3,
	STEADY_STEP_NS = 1000000
};

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

struct open_call {
	int cpu;
	int group_fd;
	bool cgroup;
};

struct pmu {
	uint64_t type;
	bool declared;
	bool uncore;
	uint64_t cpus;
	uint64_t counters;
	uint64_t n_pinned;
};

static struct mock_event {
	bool open;
	bool pinned;
	struct pmu pmu;
	uint64_t config;
	int cpu;
	/* The script's figures when it was opened. */
	uint64_t start[FIGURES];
	int members[GROUP_MAX];
	size_t n_members;
	uint64_t n_reads;
	uint64_t n_failed_reads;
} events[FDS_MAX];

static struct mock_event *event_of(int fd)
{
	return fd >= 0 && fd < FDS_MAX && events[fd].open ? &events[fd] : NULL;
}

static bool find_script_line(const char *kind, const struct mock_event *event,
                             uint64_t ret[static FIGURES])
{
	FILE *script = fopen(getenv("COUNTING_PMU_SCRIPT"), "re");
	bool found = false;
	char line[256];

	while (script && !found && fgets(line, sizeof(line), script)) {
		char *rest = line + strlen(kind);

		if (strncmp(line, kind, strlen(kind)) != 0 ||
		    strtoull(rest, &rest, 0) != event->config)
			continue;

		const long cpu = strtol(rest, &rest, 10);

		found = cpu < 0 || cpu == event->cpu;
		for (size_t i = 0; found && i < FIGURES; i++)
			ret[i] = strtoull(rest, &rest, 10);
	}
	if (script)
		fclose(script);
	return found;
}

static int fail(uint64_t code)
{
	errno = (int)code;
	return -1;
}

static void log_attr(const struct perf_event_attr *attr, const struct open_call *call,
                     const struct mock_event *leader)
{
	FILE *log = fopen(getenv("COUNTING_PMU_LOG"), "ae");

	if (!log)
		abort();
	fprintf(log,
	        "{\"type\": %u, \"config\": %llu, \"config1\": %llu, \"cpu\": %d, \"cgroup\": %d, "
	        "\"leads\": %d, \"leader\": %" PRIu64 ", \"pinned\": %d, \"exclude_user\": %d, "
	        "\"exclude_kernel\": %d, \"exclude_guest\": %d}\n",
	        attr->type, attr->config, attr->config1, call->cpu, call->cgroup,
	        call->group_fd < 0, leader->config, attr->pinned, attr->exclude_user,
	        attr->exclude_kernel, attr->exclude_guest);
	fclose(log);
}

/* A generic event goes to the PMU whose type is at the top of its config, or else to type 4. */
static bool find_pmu(const struct perf_event_attr *attr, struct pmu *ret)
{
	const bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	const uint64_t extended = attr->config >> PERF_PMU_TYPE_SHIFT;
	const struct mock_event key = { .config = !generic        ? attr->type
		                                  : extended != 0 ? extended
		                                                  : PERF_TYPE_RAW };
	uint64_t figures[FIGURES] = { UINT64_MAX, USUAL_COUNTERS, 0 };
	const bool uncore = find_script_line("uncore", &key, figures);
	const bool declared = uncore || find_script_line("core", &key, figures);

	*ret = (struct pmu){ key.config, declared, uncore, figures[0], figures[1], figures[2] };
	return declared || attr->type == PERF_TYPE_RAW;
}

static bool is_topdown_field(const struct mock_event *event)
{
	return !event->pmu.uncore && (event->config & ~UINT64_C(0x700)) == 0x8000;
}

/* slots and its fields have registers of their own. */
static uint64_t counters_taken(const struct mock_event *leader)
{
	uint64_t count = 0;

	for (size_t i = 0; i < leader->n_members; i++)
		count += events[leader->members[i]].config != SLOTS &&
		         !is_topdown_field(&events[leader->members[i]]);
	return count;
}

/* Applies the kernel's rules for perf_event_open(). Returns an errno, or 0. */
static int check_open(const struct perf_event_attr *attr, const struct open_call *call,
                      const struct mock_event *event, const struct mock_event *leader)
{
	const struct pmu *pmu = &event->pmu;

	/* As from a PMU that has no interrupt. */
	if (attr->sample_period != 0)
		return EOPNOTSUPP;
	if (pmu->uncore && (call->cgroup || call->cpu < 0 || attr->exclude_user ||
	                    attr->exclude_kernel || attr->exclude_guest))
		return EINVAL;
	if (!pmu->uncore && call->cpu >= 0 && !(pmu->cpus >> call->cpu % 64 & 1))
		return ENOENT;
	if (attr->precise_ip > 0 && attr->sample_period == 0)
		return EINVAL;
	if (pmu->declared && is_topdown_field(event) && (!leader || leader->config != SLOTS))
		return EINVAL;
	if (call->group_fd < 0)
		return 0;
	if (!leader || leader->pmu.type != pmu->type || attr->pinned ||
	    leader->n_members == GROUP_MAX)
		return EINVAL;
	return !is_topdown_field(event) && counters_taken(leader) == pmu->counters ? EINVAL : 0;
}

static int open_event(const struct perf_event_attr *attr, const struct open_call *call,
                      const struct pmu *pmu)
{
	struct mock_event event = { .open = true,
		                    .config = attr->config,
		                    .cpu = call->cpu,
		                    .pmu = *pmu,
		                    .pinned = attr->pinned };
	struct mock_event *leader = event_of(call->group_fd);
	uint64_t figures[FIGURES] = { (uint64_t)check_open(attr, call, &event, leader) };

	if (find_script_line("open", &event, figures) || figures[0] != 0)
		return fail(figures[0]);

	const int fd = memfd_create("perf_event mock", MFD_CLOEXEC);

	if (fd < 0 || fd >= FDS_MAX)
		return fail(EMFILE);
	find_script_line("count", &event, event.start);
	events[fd] = event;
	if (!leader)
		leader = &events[fd];
	leader->members[leader->n_members++] = fd;
	log_attr(attr, call, leader);
	return fd;
}

long syscall(long number, ...)
{
	va_list list;

	va_start(list, number);

	void *first = va_arg(list, void *);
	long rest[5];

	for (size_t i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);

	const struct open_call call = { (int)rest[1], (int)rest[2],
		                        rest[3] & PERF_FLAG_PID_CGROUP };
	struct pmu pmu;

	if (number == SYS_perf_event_open && find_pmu(first, &pmu))
		return open_event(first, &call, &pmu);
	return REAL(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

ssize_t read(int fd, void *buffer, size_t size)
{
	struct mock_event *leader = event_of(fd);
	uint64_t words[FIGURES + GROUP_MAX] = {};

	if (!leader)
		return REAL(read)(fd, buffer, size);
	if (find_script_line("read", leader, words) &&
	    (words[1] == 0 || leader->n_failed_reads++ < words[1]))
		return words[0] == 0 ? 0 : fail(words[0]);
	leader->n_failed_reads = 0;
	leader->n_reads++;

	words[0] = leader->n_members;
	for (size_t i = 0; i < leader->n_members; i++) {
		const struct mock_event *member = &events[leader->members[i]];
		uint64_t figures[FIGURES] = {};

		if (member->cpu >= 0 && find_script_line("steady", member, figures)) {
			figures[0] *= leader->n_reads;
			figures[1] = figures[2] = leader->n_reads * STEADY_STEP_NS;
		} else {
			find_script_line(member->cpu < 0 ? "own" : "count", member, figures);
		}
		words[FIGURES + i] = figures[0] - (member->cpu < 0 ? 0 : member->start[0]);
		for (size_t time = 1; i == 0 && time < FIGURES; time++)
			words[time] = figures[time] - (member->cpu < 0 ? 0 : member->start[time]);
	}

	/* On the calling thread a declared PMU runs at once, if others have left it the room. */
	if (leader->cpu < 0 && leader->pmu.declared && words[1] == 0) {
		const bool runs =
			counters_taken(leader) + leader->pmu.n_pinned <= leader->pmu.counters;

		if (!runs && leader->pinned)
			return 0;
		words[1] = 1000;
		words[2] = runs ? 1000 : 0;
	}

	const size_t length = (FIGURES + leader->n_members) * sizeof(uint64_t);

	if (size < length)
		return fail(ENOSPC);
	memcpy(buffer, words, length);
	return (ssize_t)length;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list list;

	va_start(list, request);

	void *argument = va_arg(list, void *);

	va_end(list);
	return event_of(fd) ? 0 : REAL(ioctl)(fd, request, argument);
}

int close(int fd)
{
	if (event_of(fd)) {
		events[fd].open = false;
		/* Only the last member of a group is removed, which is enough for a trial. */
		for (struct mock_event *leader = events; leader < events + FDS_MAX; leader++)
			if (leader->open && leader->n_members > 1 &&
			    leader->members[leader->n_members - 1] == fd)
				leader->n_members--;
	}
	return REAL(close)(fd);
}
