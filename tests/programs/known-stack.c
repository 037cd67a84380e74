/*
 * Burns CPU time in a stack that its arguments spell out. It is built without frame pointers.
 *
 *     known-stack CGROUP MILLISECONDS STEP... [then STEP...]...
 *
 * Each step is a function, step_NAME(), that calls the next. The last is spin, syscall or clock.
 * The step library takes the next argument, the path of a build of this file with -DLIBRARY.
 */
#include "placement.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

/* Keeps the memory in the frame, and the call before it from becoming a jump. */
#define KEEP(memory) __asm__ volatile("" : : "r"(memory) : "memory")

/* GCC would merge the steps that have the same code. */
#if __has_attribute(noipa)
#define STEP(name) __attribute__((noipa)) static void step_##name(void)
#else
#define STEP(name) __attribute__((noinline)) static void step_##name(void)
#endif

#ifdef LIBRARY

/* The builds differ in this frame's size, and not in their code's addresses. */
void in_library(void (*next)(void))
{
	char frame[LIBRARY];

	memset(frame, 0, 8);
	KEEP(frame);
	next();
	KEEP(frame);
}

#else

static char **arguments;
static long duration_ms;
static volatile sig_atomic_t is_over;

static void (*next_step(void))(void);

#define CALL_NEXT(memory)      \
	do {                   \
		KEEP(memory);  \
		next_step()(); \
		KEEP(memory);  \
	} while (0)

static void on_timer(int number)
{
	is_over = 1;
}

static void start_timer(void)
{
	const struct itimerspec span = { .it_value = { duration_ms / 1000,
		                                       duration_ms % 1000 * 1000000 } };
	timer_t timer = NULL;

	is_over = 0;
	signal(SIGALRM, on_timer);
	if (timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &timer) < 0 ||
	    timer_settime(timer, 0, &span, NULL) < 0)
		err(1, "timer");
}

STEP(spin)
{
	for (start_timer(); !is_over;)
		continue;
}

STEP(syscall)
{
	for (start_timer(); !is_over;)
		getppid();
}

/* Through the PLT into the vDSO. */
STEP(clock)
{
	struct timespec now;

	for (start_timer(); !is_over;)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

STEP(large)
{
	char frame[1024];

	CALL_NEXT(frame);
}

STEP(small)
{
	CALL_NEXT(0);
}

STEP(dynamic)
{
	char *frame = alloca(strlen(*arguments) * 24);

	CALL_NEXT(frame);
}

STEP(aligned)
{
	_Alignas(256) char frame[8];
	char *more = alloca(strlen(*arguments));

	KEEP(more);
	CALL_NEXT(frame);
}

static int step_compare(const void *a, const void *b)
{
	CALL_NEXT(0);
	return 0;
}

/* Through the C library. */
STEP(sort)
{
	int pair[2] = {};

	qsort(pair, 2, sizeof(*pair), step_compare);
}

static void step_handler(int number)
{
	CALL_NEXT(0);
}

STEP(signal)
{
	const struct sigaction action = { .sa_handler = step_handler,
		                          .sa_flags = SA_ONSTACK | SA_NODEFER };

	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	KEEP(0);
}

/* Later signals are handled on another stack. */
STEP(altstack)
{
	static char other[256 * 1024];

	sigaltstack(&(stack_t){ .ss_sp = other, .ss_size = sizeof(other) }, NULL);
	CALL_NEXT(0);
}

static void *step_started(void *unused)
{
	CALL_NEXT(0);
	return NULL;
}

STEP(thread)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, step_started, NULL) != 0 ||
	    pthread_join(thread, NULL) != 0)
		errx(1, "no thread");
}

STEP(fork)
{
	if (fork() == 0)
		CALL_NEXT(0);
	else
		exit(wait(NULL) < 0);
}

/* Through generated code, which has a frame pointer and no unwind table. It calls its argument. */
STEP(jit)
{
#ifdef __aarch64__
	static const uint32_t code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
		                         0xd65f03c0 };
#else
	static const uint8_t code[] = {
		0x55, 0x48, 0x89, 0xe5, 0x50, 0x50, 0xff, 0xd7, 0xc9, 0xc3
	};
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	/* As in a runtime's entry to such code, this frame has a frame pointer too. */
	char *frame = alloca(strlen(*arguments));

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(next_step());
	KEEP(frame);
}

STEP(library)
{
	void *library = dlopen(*arguments++, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());

	void (*function)(void (*)(void)) = dlsym(library, "in_library");

	printf("%p\n", function);
	function(next_step());
	dlclose(library);
}

static void (*next_step(void))(void)
{
#define ROW(name)                  \
	{                          \
#name, step_##name \
	}
	static const struct {
		const char *name;
		void (*function)(void);
	} steps[] = { ROW(spin),    ROW(syscall), ROW(clock), ROW(large),  ROW(small),
		      ROW(dynamic), ROW(aligned), ROW(sort),  ROW(signal), ROW(altstack),
		      ROW(thread),  ROW(fork),    ROW(jit),   ROW(library) };
	const char *name = *arguments++;

	for (size_t i = 0; name && i < sizeof(steps) / sizeof(*steps); i++)
		if (strcmp(name, steps[i].name) == 0)
			return steps[i].function;
	errx(2, "no such step: %s", name ? name : "(none)");
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: known-stack CGROUP MILLISECONDS STEP... [then STEP...]...");
	join(argv[1]);
	duration_ms = strtol(argv[2], NULL, 10);
	for (arguments = argv + 3; arguments < argv + argc; arguments++)
		CALL_NEXT(0);
	return 0;
}

#endif
