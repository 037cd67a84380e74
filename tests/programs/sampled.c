/*
 * Work in functions with known names: sampled [COMMAND ARGUMENT]...
 *
 * After the commands on its command line, "serve -" takes more from stdin, one to a line, and
 * answers each with an empty line.
 */
#include "placement.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, no_stack_protector))

enum {
	/* So that a long run needs little memory. */
	PAGES_PER_MAPPING = 4096
};

typedef void toucher(volatile char *memory, size_t size, size_t step);

/* The linker's bounds of the section. */
extern const char __start_toucher[], __stop_toucher[];

NAMED __attribute__((section("toucher"))) void touch_pages(volatile char *memory, size_t size,
                                                           size_t step)
{
	for (size_t offset = 0; offset < size; offset += step)
		memory[offset] = 1;
}

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 10);
}

static uint64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void *map(size_t size, int protection)
{
	void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static void fault_with(toucher *touch, uint64_t pages)
{
	const size_t step = (size_t)getpagesize();

	while (pages > 0) {
		const size_t count = pages < PAGES_PER_MAPPING ? pages : PAGES_PER_MAPPING;
		void *memory = map(count * step, PROT_READ | PROT_WRITE);

		touch(memory, count * step, step);
		munmap(memory, count * step);
		pages -= count;
	}
}

static void fault(const char *pages)
{
	fault_with(touch_pages, number(pages));
}

/* Spreads the faults evenly over one second. */
static void fault_steadily(const char *pages)
{
	const uint64_t start_ns = now_ns(CLOCK_MONOTONIC);

	for (uint64_t step = 1; step <= 100; step++) {
		const uint64_t due_ns = start_ns + step * 10000000;
		const struct timespec due = { (time_t)(due_ns / 1000000000),
			                      (long)(due_ns % 1000000000) };

		fault_with(touch_pages, number(pages) / 100);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
}

static void fault_in_child(const char *pages)
{
	const pid_t child = fork();

	if (child == 0) {
		fault(pages);
		_exit(EXIT_SUCCESS);
	}
	if (child < 0 || waitpid(child, NULL, 0) < 0)
		err(EXIT_FAILURE, "fork");
}

static void *run_thread(void *pages)
{
	prctl(PR_SET_NAME, "toucher");
	fault(pages);
	return NULL;
}

static void fault_in_thread(const char *pages)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run_thread, (void *)pages) != 0)
		errx(EXIT_FAILURE, "pthread_create");
	pthread_join(thread, NULL);
}

/* As a JIT would: the code is in anonymous memory, and a perf map names it. */
static void fault_in_jit(const char *pages)
{
	const size_t size = (uintptr_t)__stop_toucher - (uintptr_t)__start_toucher;
	char *code = map(size, PROT_READ | PROT_WRITE | PROT_EXEC);
	char path[64];

	memcpy(code, __start_toucher, size);
	__builtin___clear_cache(code, code + size);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *file = fopen(path, "we");

	if (!file || fprintf(file, "%" PRIxPTR " %zx jitted touch\n", (uintptr_t)code, size) < 0 ||
	    fclose(file) != 0)
		err(EXIT_FAILURE, "%s", path);
	fault_with((toucher *)(void *)code, number(pages));
}

/* Runs the file that it mapped last, if any, and maps a new one in its place. */
static void swap_plugin(const char *path)
{
	static char *code;
	const size_t size = (size_t)getpagesize();
	const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0700);

	if (fd < 0 ||
	    write(fd, __start_toucher, (uintptr_t)__stop_toucher - (uintptr_t)__start_toucher) < 0)
		err(EXIT_FAILURE, "%s", path);
	if (code)
		fault_with((toucher *)(void *)code, 100);
	code = mmap(code, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | (code ? MAP_FIXED : 0), fd, 0);
	if (code == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	close(fd);
}

/* A guard page after each keeps the kernel from joining them. */
static void map_many(const char *count)
{
	for (uint64_t i = 0; i < number(count); i++) {
		volatile char *page = map((size_t)getpagesize(), PROT_READ | PROT_WRITE);

		*page = 1;
		map((size_t)getpagesize(), PROT_NONE);
	}
}

NAMED void hot_loop(void)
{
	for (volatile uint32_t i = 0; i < 200000; i++)
		continue;
}

NAMED void call_hot_loop(const char *cpu_ms)
{
	const uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + number(cpu_ms) * 1000000;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		hot_loop();
}

static void exec_program(const char *program)
{
	execl(program, program, "serve", "-", (char *)NULL);
	err(EXIT_FAILURE, "%s", program);
}

static void serve(const char *unused);

static const struct command {
	const char *name;
	void (*run)(const char *argument);
} commands[] = {
	{ "join", join },
	{ "pin", pin },
	{ "fault", fault },
	{ "steady", fault_steadily },
	{ "child", fault_in_child },
	{ "thread", fault_in_thread },
	{ "jit", fault_in_jit },
	{ "plugin", swap_plugin },
	{ "map", map_many },
	{ "spin", call_hot_loop },
	{ "exec", exec_program },
	{ "serve", serve },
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

/* Runs commands from stdin. The first empty line says that it is ready. */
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
	char byte = 0;

	touch_pages(&byte, 1, 1);
	for (int i = 1; i + 1 < argc; i += 2)
		run_command(argv[i], argv[i + 1]);
	return EXIT_SUCCESS;
}
