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

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: bottleneck METRICS [SELECT:RATE:RATE]...");
	signal(SIGTERM, terminate);

	const uint64_t metrics = strtoull(argv[1], NULL, 0);

	tell_model(PMU_LEAF_PLANT_METRICS, 0, (uint32_t)metrics, (uint32_t)(metrics >> 32));
	for (int i = 2; i < argc; i++) {
		uint32_t select, rates[2];

		if (sscanf(argv[i], "%" SCNx32 ":%" SCNu32 ":%" SCNu32, &select, rates,
		           rates + 1) != 3)
			errx(2, "'%s' is not SELECT:RATE:RATE", argv[i]);
		tell_model(PMU_LEAF_PLANT_RATE, rates[0], select, PHASE_INNOCENT);
		tell_model(PMU_LEAF_PLANT_RATE, rates[1], select, PHASE_CULPRIT);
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
