/*
 * bottleneck METRICS [SELECT:RATE:RATE]...
 *
 * Plants a bottleneck in the model, and runs until it is terminated. It spends half of its
 * instructions in innocent() and half in culprit(). Each event has its first rate in the one and
 * its second in the other. METRICS is Intel's PERF_METRICS. It must be bound to one CPU. At the end
 * it prints how many instructions its loops have retired.
 */
#include "qemu/guest-interface.h"

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	PHASE_INNOCENT,
	PHASE_CULPRIT
};

/* Short beside the milliseconds for which the kernel leaves a group of events on the PMU. */
enum {
	ROUNDS = 500,
	INSTRUCTIONS_PER_ROUND = 32
};

static volatile sig_atomic_t terminated;

static inline __attribute__((always_inline)) void tell_model(uint32_t leaf, uint32_t ebx,
                                                             uint32_t ecx, uint32_t edx)
{
	__asm__ volatile("cpuid" : "+a"(leaf), "+b"(ebx), "+c"(ecx), "+d"(edx));
}

/* Few branches, since each is slow to emulate. */
#define WORK()                           \
	for (int i = 0; i < ROUNDS; i++) \
	__asm__ volatile(".rept 30; nop; .endr")

__attribute__((noinline)) static void innocent(void)
{
	tell_model(PMU_LEAF_ENTER_PHASE, 0, PHASE_INNOCENT, 0);
	WORK();
}

__attribute__((noinline)) static void culprit(void)
{
	tell_model(PMU_LEAF_ENTER_PHASE, 0, PHASE_CULPRIT, 0);
	WORK(); /* The samples fall here. */
	tell_model(PMU_LEAF_ENTER_PHASE, 0, PHASE_INNOCENT, 0);
}

static void terminate(int number)
{
	terminated = number;
}

/* Reads a number of SELECT:RATE:RATE, and moves past the character that must follow it. */
static uint32_t take_field(const char **at, int base, char follower)
{
	char *end = NULL;
	const unsigned long number = strtoul(*at, &end, base);

	if (end == *at || *end != follower)
		errx(2, "'%s' does not fit SELECT:RATE:RATE", *at);
	*at = end + 1;
	return (uint32_t)number;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: bottleneck METRICS [SELECT:RATE:RATE]...");
	signal(SIGTERM, terminate);

	const uint64_t metrics = strtoull(argv[1], NULL, 0);

	tell_model(PMU_LEAF_PLANT_METRICS, 0, (uint32_t)metrics, (uint32_t)(metrics >> 32));
	for (int i = 2; i < argc; i++) {
		const char *at = argv[i];
		const uint32_t select = take_field(&at, 16, ':');

		tell_model(PMU_LEAF_PLANT_RATE, take_field(&at, 10, ':'), select, PHASE_INNOCENT);
		tell_model(PMU_LEAF_PLANT_RATE, take_field(&at, 10, '\0'), select, PHASE_CULPRIT);
	}
	uint64_t turns = 0;

	for (; !terminated; turns++) {
		innocent();
		culprit();
	}
	tell_model(PMU_LEAF_UNPLANT, 0, 0, 0);
	printf("%" PRIu64 "\n", turns * 2 * ROUNDS * INSTRUCTIONS_PER_ROUND);
	return EXIT_SUCCESS;
}
