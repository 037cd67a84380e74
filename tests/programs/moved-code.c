/*
 * Runs code from memory that no loader mapped: moved-code join CGROUP serve -
 *
 * It takes commands as sampled.c does. "run PAGES" has the latest copy of touch_pages() fault on
 * that many pages.
 */
#include "placement.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

enum {
	/* The largest page size. */
	CODE_SIZE = 64 * 1024,
	/* More than touch_pages() takes. */
	FUNCTION_SIZE = 256
};

typedef void toucher(volatile char *memory, size_t size, size_t step);

/* Pads the section before and after touch_pages(), which so has its pages to itself. */
__asm__(".pushsection toucher, \"ax\"\n"
        ".skip 16\n"
        ".subsection 1\n"
        ".balign 65536\n"
        ".skip 16\n"
        ".popsection");

__attribute__((noinline, no_stack_protector, aligned(CODE_SIZE), section("toucher"))) void
touch_pages(volatile char *memory, size_t size, size_t step)
{
	for (size_t offset = 0; offset < size; offset += step)
		memory[offset] = 1;
}

static char *code = (char *)touch_pages;

static char *map(void *address, size_t size, int protection, int flags, int fd)
{
	char *memory = mmap(address, size, protection, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return memory;
}

static void run(const char *pages)
{
	const size_t step = (size_t)getpagesize();
	const size_t size = strtoul(pages, NULL, 10) * step;
	char *memory = map(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);

	madvise(memory, size, MADV_NOHUGEPAGE);
	((toucher *)(void *)code)(memory, size, step);
	munmap(memory, size);
}

/* Maps the file twice, and returns the mapping that is for writing. */
static char *map_twice(int fd)
{
	if (fd < 0 || ftruncate(fd, CODE_SIZE) < 0)
		err(EXIT_FAILURE, "a file for code");
	code = map(NULL, CODE_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd);
	return map(NULL, CODE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
}

/* Copies the function into that kind of memory, or into the file with that path. */
static void compile(const char *kind)
{
	char *writable = NULL;

	if (strcmp(kind, "private") == 0) {
		writable = code = map(NULL, CODE_SIZE, PROT_ALL, MAP_PRIVATE, -1);
	} else if (strcmp(kind, "shared") == 0) {
		writable = code = map(NULL, CODE_SIZE, PROT_ALL, MAP_SHARED, -1);
	} else if (strcmp(kind, "heap") == 0) {
		writable = code = aligned_alloc((size_t)getpagesize(), (size_t)getpagesize());
		mprotect(code, (size_t)getpagesize(), PROT_ALL);
	} else if (strcmp(kind, "sysv") == 0) {
		const int id = shmget(IPC_PRIVATE, CODE_SIZE, 0700);

		writable = code = shmat(id, NULL, SHM_EXEC);
		shmctl(id, IPC_RMID, NULL);
	} else if (strcmp(kind, "memfd") == 0) {
		writable = map_twice(memfd_create("code", MFD_CLOEXEC));
	} else if (strcmp(kind, "private-memfd") == 0 || strcmp(kind, "private-file") == 0) {
		const int fd = strcmp(kind, "private-file") == 0
		                       ? open("/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)
		                       : memfd_create("code", MFD_CLOEXEC);

		if (fd < 0 || ftruncate(fd, CODE_SIZE) < 0)
			err(EXIT_FAILURE, "a file for code");
		writable = code = map(NULL, CODE_SIZE, PROT_ALL, MAP_PRIVATE, fd);
	} else {
		writable = map_twice(open(kind, O_RDWR | O_CREAT | O_CLOEXEC, 0700));
	}
	memcpy(writable, (void *)touch_pages, FUNCTION_SIZE);
	__builtin___clear_cache(code, code + FUNCTION_SIZE);
	/* The copy's own page fault happens here, and not among those that tests count. */
	(void)*(volatile char *)code;
}

/* Puts a new perf map in place of any other, with that name for the latest copy. */
static void write_perf_map(const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);

	FILE *file = fopen(path, "we");

	if (!file ||
	    fprintf(file, "%" PRIxPTR " %x %s\n", (uintptr_t)code, FUNCTION_SIZE, name) < 0 ||
	    fclose(file) != 0)
		err(EXIT_FAILURE, "%s", path);
}

/* Replaces the function's pages with a copy in that kind of memory, at the same address. */
static void remap_text(const char *kind)
{
	static char copy[CODE_SIZE];
	const int flags = strcmp(kind, "private") == 0 ? MAP_PRIVATE : MAP_SHARED;
	const int fd = strcmp(kind, "memfd") == 0 ? memfd_create("text", MFD_CLOEXEC) : -1;

	if (fd >= 0 && ftruncate(fd, CODE_SIZE) < 0)
		err(EXIT_FAILURE, "ftruncate");
	memcpy(copy, code, CODE_SIZE);
	map(code, CODE_SIZE, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd);
	memcpy(code, copy, CODE_SIZE);
	mprotect(code, CODE_SIZE, PROT_READ | PROT_EXEC);
	__builtin___clear_cache(code, code + CODE_SIZE);
}

static void serve(const char *unused);

static void *serve_after(void *thread)
{
	pthread_join(*(pthread_t *)thread, NULL);
	serve(NULL);
	return NULL;
}

/* Ends this thread. A new one takes the next commands. */
static void change_thread(const char *unused)
{
	static pthread_t previous;
	pthread_t next;

	previous = pthread_self();
	if (pthread_create(&next, NULL, serve_after, &previous) != 0)
		errx(EXIT_FAILURE, "pthread_create");
	pthread_exit(NULL);
}

/* A child prints its PID, and takes the commands until the end of the input. */
static void change_process(const char *unused)
{
	const pid_t child = fork();

	if (child == 0) {
		printf("%d\n", getpid());
		fflush(stdout);
		(void)*(volatile char *)code;
		return;
	}
	if (child < 0 || waitpid(child, NULL, 0) < 0)
		err(EXIT_FAILURE, "fork");
	exit(EXIT_SUCCESS);
}

static const struct command {
	const char *name;
	void (*run)(const char *argument);
} commands[] = {
	{ "join", join },           { "run", run },          { "compile", compile },
	{ "name", write_perf_map }, { "remap", remap_text }, { "thread", change_thread },
	{ "fork", change_process }, { "serve", serve },
};

static void run_command(const char *name, const char *argument)
{
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++) {
		if (strcmp(commands[i].name, name) == 0) {
			commands[i].run(argument);
			return;
		}
	}
	errx(2, "unknown command '%s'", name);
}

static void serve(const char *unused)
{
	char line[4096];

	while (puts("") != EOF && fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		char *argument = line;
		const char *name = strsep(&argument, " ");

		run_command(name, argument ? strsep(&argument, "\n") : "");
	}
}

int main(int argc, char **argv)
{
	(void)*(volatile char *)code;
	for (int i = 1; i + 1 < argc; i += 2)
		run_command(argv[i], argv[i + 1]);
	return EXIT_SUCCESS;
}
