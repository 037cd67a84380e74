/*
 * The sampling hardware of Intel and AMD, as Linux 6.12 lets it be used, for hosts that have none.
 * It is preloaded into the daemon under test, and refuses what the kernel would refuse.
 *
 * $SAMPLING_PMU is a list of what the processor has:
 *
 *     pebs2, pebs3      the highest precise level
 *     lbr, brs, amdlbr  a kind of branch records
 *     aux               loads need mem-loads-aux as their leader
 *     hybrid            CPU 0 is a P-core and the others are E-cores
 *     starved           no event gets a counter
 *     locked            no memory can be locked for a ring
 *     fresh             no cgroup has a perf_event state yet
 *     old               the kernel is 5.15, as far as its release tells
 *     sideband          the event for COMM, MMAP2, FORK and EXIT records is mocked too
 *
 * Each ring is a memfd, which stays empty unless the test writes to it. While an event is enabled,
 * a JSON file in $SAMPLING_PMU_DIRECTORY describes it. The file $SAMPLING_PMU_TIMES, if present,
 * holds the two times that a read gives, or nothing for the end of file of a pinned event.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
	FDS_MAX = 1024,
	/* As the made-up sysfs trees have them. */
	TYPE_ATOM = 1010,
	TYPE_IBS_OP = 1011,
	MEM_LOADS = 0x01cd,
	MEM_LOADS_AUX = 0x8203,
	TAKEN_BRANCHES = 0xc4,
	BRS_DEPTH = 16,
};

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static struct mock_event {
	bool open;
	struct perf_event_attr attr;
	int cpu;
	int leader;
	int ring;
	pid_t owner;
	bool evicted;
} events[FDS_MAX];

/* A forked worker has closed the events without close(), and reuses their numbers. */
static struct mock_event *event_of(int fd)
{
	return fd >= 0 && fd < FDS_MAX && events[fd].open && events[fd].owner == getpid()
	               ? &events[fd]
	               : NULL;
}

static bool has(const char *feature)
{
	const char *list = getenv("SAMPLING_PMU");
	const size_t length = strlen(feature);

	for (const char *p = list; p && (p = strstr(p, feature)); p++)
		if ((p == list || p[-1] == ' ') && (p[length] == ' ' || p[length] == '\0'))
			return true;
	return false;
}

static int check_ibs(const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return EOPNOTSUPP;
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
	    attr->exclude_host || attr->exclude_guest)
		return EINVAL;
	return attr->sample_period == 0 || (!attr->freq && attr->sample_period % 16) ? EINVAL : 0;
}

static int check_branches(const struct perf_event_attr *attr)
{
	const uint64_t types = attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL;

	if (types == 0)
		return EINVAL;
	if (has("brs"))
		return attr->type == PERF_TYPE_RAW && attr->config == TAKEN_BRANCHES &&
		                       !attr->freq && attr->sample_period > BRS_DEPTH &&
		                       types == PERF_SAMPLE_BRANCH_ANY
		               ? 0
		               : EINVAL;
	if (has("amdlbr"))
		return types & (PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_ABORT_TX)
		               ? EOPNOTSUPP
		               : 0;
	if (!has("lbr"))
		return EOPNOTSUPP;
	return (types & PERF_SAMPLE_BRANCH_CALL_STACK) && (types & PERF_SAMPLE_BRANCH_ANY) ? EINVAL
	                                                                                   : 0;
}

static int check_core(const struct perf_event_attr *attr, int cpu, const struct mock_event *leader)
{
	const uint64_t named = attr->type == PERF_TYPE_HARDWARE ? attr->config >> 32 : attr->type;
	const bool on_atom = named == TYPE_ATOM;

	if (has("hybrid") ? on_atom != (cpu > 0) : on_atom)
		return ENOENT;
	if (attr->precise_ip > (has("pebs3") ? 3 : has("pebs2") ? 2 : 0))
		return EOPNOTSUPP;
	if (attr->precise_ip > 0 && attr->sample_period == 0)
		return EINVAL;
	if (has("aux") && !on_atom && (attr->config & 0xffff) == MEM_LOADS &&
	    (attr->sample_type & PERF_SAMPLE_DATA_SRC) &&
	    (!leader || leader->attr.config != MEM_LOADS_AUX))
		return ENODATA;
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? check_branches(attr) : 0;
}

static int check(const struct perf_event_attr *attr, int cpu, int group_fd)
{
	const struct mock_event *leader = event_of(group_fd);

	if ((attr->sample_type & PERF_SAMPLE_WEIGHT) &&
	    (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
		return EINVAL;
	if (group_fd >= 0 && (!leader || leader->cpu != cpu || attr->pinned ||
	                      leader->attr.use_clockid != attr->use_clockid))
		return EINVAL;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	return attr->type == TYPE_IBS_OP ? check_ibs(attr) : check_core(attr, cpu, leader);
}

static int open_event(const struct perf_event_attr *attr, int cpu, int group_fd)
{
	const int refusal = check(attr, cpu, group_fd);
	const int fd = refusal != 0 ? -1 : eventfd(0, EFD_CLOEXEC);

	if (fd < 0 || fd >= FDS_MAX) {
		errno = refusal != 0 ? refusal : EMFILE;
		return -1;
	}
	events[fd] = (struct mock_event){ true, *attr, cpu, group_fd, -1, getpid(), false };
	return fd;
}

static bool is_mocked(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW ||
	       attr->type == TYPE_ATOM || attr->type == TYPE_IBS_OP ||
	       (attr->task && has("sideband"));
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

	if (number == SYS_perf_event_open && (rest[3] & (long)PERF_FLAG_PID_CGROUP) &&
	    has("fresh")) {
		errno = ENOENT;
		return -1;
	}
	if (number == SYS_perf_event_open && is_mocked(first))
		return open_event(first, (int)rest[1], (int)rest[2]);
	return REAL(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	struct mock_event *event = event_of(fd);
	const size_t data_size = size - (size_t)getpagesize();

	if (!event)
		return REAL(mmap)(address, size, protection, flags, fd, offset);

	if (has("locked")) {
		errno = EPERM;
		return MAP_FAILED;
	}
	event->ring = memfd_create("perf_event ring", MFD_CLOEXEC);
	if ((data_size & (data_size - 1)) != 0 || ftruncate(event->ring, (off_t)size) < 0) {
		errno = EINVAL;
		return MAP_FAILED;
	}

	struct perf_event_mmap_page *control =
		REAL(mmap)(NULL, size, protection, flags, event->ring, 0);

	/* So that the very first record wraps around. */
	control->data_head = control->data_tail = data_size - 16;
	return control;
}

static const char *path_of(int fd, char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%d", getenv("SAMPLING_PMU_DIRECTORY"), fd);
	return path;
}

static void describe(int fd)
{
	const struct mock_event *event = &events[fd];
	const struct perf_event_attr *attr = &event->attr;
	char path[PATH_MAX];
	FILE *file = fopen(path_of(fd, path), "we");

	if (!file)
		abort();
	fprintf(file, "{\"cpu\": %d, \"ring\": %d, \"leader\": %llu, \"type\": %u, ", event->cpu,
	        event->ring, event->leader >= 0 ? events[event->leader].attr.config : 0,
	        attr->type);
	fprintf(file, "\"config\": %llu, \"config1\": %llu, \"precise\": %d, \"%s\": %llu, ",
	        attr->config, attr->config1, attr->precise_ip, attr->freq ? "frequency" : "period",
	        attr->sample_period);
	fprintf(file, "\"fields\": %llu, \"branches\": %llu, \"exclude_kernel\": %d}\n",
	        attr->sample_type, attr->branch_sample_type, attr->exclude_kernel);
	fclose(file);
}

int ioctl(int fd, unsigned long request, ...)
{
	char path[PATH_MAX];
	va_list list;

	va_start(list, request);

	void *argument = va_arg(list, void *);

	va_end(list);
	if (!event_of(fd))
		return REAL(ioctl)(fd, request, argument);

	for (int member = 0; member < FDS_MAX; member++) {
		if (!event_of(member) || events[member].ring < 0 ||
		    (member != fd && events[member].leader != fd))
			continue;
		if (request == PERF_EVENT_IOC_ENABLE)
			describe(member);
		else
			unlink(path_of(member, path));
	}
	return 0;
}

ssize_t read(int fd, void *buffer, size_t size)
{
	const uint64_t second = 1000000000;
	uint64_t words[] = { 0, second, has("starved") ? 0 : second, 0 };

	if (!event_of(fd))
		return REAL(read)(fd, buffer, size);

	FILE *times = fopen(getenv("SAMPLING_PMU_TIMES"), "re");

	if (times) {
		events[fd].evicted |= fread(words + 1, sizeof(*words), 2, times) != 2;
		fclose(times);
	}
	if (events[fd].evicted)
		return 0;
	memcpy(buffer, words, size < sizeof(words) ? size : sizeof(words));
	return (ssize_t)(size < sizeof(words) ? size : sizeof(words));
}

int uname(struct utsname *name)
{
	const int r = REAL(uname)(name);

	if (has("old") || strverscmp(name->release, "6.1") < 0)
		snprintf(name->release, sizeof(name->release), has("old") ? "5.15.0-91" : "6.12.0");
	return r;
}

int close(int fd)
{
	struct mock_event *event = event_of(fd);
	char path[PATH_MAX];

	if (event) {
		event->open = false;
		unlink(path_of(fd, path));
		if (event->ring >= 0)
			REAL(close)(event->ring);
	}
	return REAL(close)(fd);
}
