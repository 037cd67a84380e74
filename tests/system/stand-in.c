/*
 * A PMU for hosts without one, preloaded into the daemon under test.
 *
 * Raw events become descriptors whose figures come from the file $STAND_IN_SCRIPT, which the test
 * rewrites as it goes. Every other event goes to the kernel. A line of the file is one of:
 *
 *     count CONFIG CPU VALUE ENABLED-NS RUNNING-NS     a group has its leader's times
 *     open CONFIG CPU ERRNO                            opening fails
 *     read CONFIG CPU ERRNO                            reading fails; with 0 it finds end of file
 *
 * CPU may be -1 for all. Each attr that opens is appended to $STAND_IN_LOG.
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
	GROUP_MAX = 6,
	FIGURES = 3
};

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static struct fake {
	bool open;
	uint64_t config;
	int cpu;
	/* The script's figures when it was opened. */
	uint64_t start[FIGURES];
	int members[GROUP_MAX];
	size_t n_members;
} fakes[FDS_MAX];

static struct fake *fake_of(int fd)
{
	return fd >= 0 && fd < FDS_MAX && fakes[fd].open ? &fakes[fd] : NULL;
}

static bool look_up(const char *kind, const struct fake *fake, uint64_t ret[static FIGURES])
{
	FILE *script = fopen(getenv("STAND_IN_SCRIPT"), "re");
	bool found = false;
	char line[256];

	while (script && !found && fgets(line, sizeof(line), script)) {
		char *rest = line + strlen(kind);

		if (strncmp(line, kind, strlen(kind)) != 0 ||
		    strtoull(rest, &rest, 0) != fake->config)
			continue;

		const long cpu = strtol(rest, &rest, 10);

		found = cpu < 0 || cpu == fake->cpu;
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

static void log_attr(const struct perf_event_attr *attr, int cpu, bool leads)
{
	FILE *log = fopen(getenv("STAND_IN_LOG"), "ae");

	if (!log)
		abort();
	fprintf(log,
	        "{\"config\": %llu, \"cpu\": %d, \"leads\": %d, \"pinned\": %d, \"exclude_user\": "
	        "%d, \"exclude_kernel\": %d, \"exclude_guest\": %d}\n",
	        attr->config, cpu, leads, attr->pinned, attr->exclude_user, attr->exclude_kernel,
	        attr->exclude_guest);
	fclose(log);
}

static int open_fake(const struct perf_event_attr *attr, int cpu, int group_fd)
{
	struct fake fake = { .open = true, .config = attr->config, .cpu = cpu };
	struct fake *leader = fake_of(group_fd);
	uint64_t figures[FIGURES];

	if (look_up("open", &fake, figures))
		return fail(figures[0]);

	/* The kernel's own rules. */
	if (group_fd >= 0 && (!leader || leader->n_members == GROUP_MAX || attr->pinned))
		return fail(EINVAL);
	if (attr->precise_ip > 0 && attr->sample_period == 0)
		return fail(EINVAL);

	const int fd = memfd_create("perf_event stand-in", MFD_CLOEXEC);

	if (fd < 0 || fd >= FDS_MAX)
		return fail(EMFILE);
	look_up("count", &fake, fake.start);
	fakes[fd] = fake;
	if (!leader)
		leader = &fakes[fd];
	leader->members[leader->n_members++] = fd;
	log_attr(attr, cpu, group_fd < 0);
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

	if (number == SYS_perf_event_open &&
	    ((struct perf_event_attr *)first)->type == PERF_TYPE_RAW)
		return open_fake(first, (int)rest[1], (int)rest[2]);
	return REAL(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

ssize_t read(int fd, void *buffer, size_t size)
{
	const struct fake *leader = fake_of(fd);
	uint64_t words[FIGURES + GROUP_MAX] = {};

	if (!leader)
		return REAL(read)(fd, buffer, size);
	if (look_up("read", leader, words))
		return words[0] == 0 ? 0 : fail(words[0]);

	words[0] = leader->n_members;
	for (size_t i = 0; i < leader->n_members; i++) {
		const struct fake *member = &fakes[leader->members[i]];
		uint64_t figures[FIGURES] = {};

		look_up("count", member, figures);
		words[FIGURES + i] = figures[0] - member->start[0];
		for (size_t time = 1; i == 0 && time < FIGURES; time++)
			words[time] = figures[time] - member->start[time];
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
	return fake_of(fd) ? 0 : REAL(ioctl)(fd, request, argument);
}

int close(int fd)
{
	if (fake_of(fd)) {
		fakes[fd].open = false;
		/* Enough for a member that was only tried: it is the last of its group. */
		for (struct fake *leader = fakes; leader < fakes + FDS_MAX; leader++)
			if (leader->open && leader->n_members > 1 &&
			    leader->members[leader->n_members - 1] == fd)
				leader->n_members--;
	}
	return REAL(close)(fd);
}
