/*
 * Prints the distinct values that the kernel has written to the PMU's control registers since the
 * last run, as lines of "NAME VALUE". The model keeps them, for all CPUs together.
 */
#include <cpuid.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "qemu/guest-interface.h"

/* The model gives each bank of registers the number of Intel's first. */
static const struct {
	uint32_t number;
	const char *name;
} registers[] = {
	{ 0x186, "PERFEVTSEL" }, { 0x1a6, "OFFCORE_RSP" }, { 0x1c8, "LBR_SELECT" },
	{ 0x38d, "FIXED_CTRL" }, { 0x3f1, "PEBS_ENABLE" }, { 0x3f6, "LD_LAT" },
	{ 0x3f7, "FRONTEND" },   { 0x14ce, "LBR_CTL" },    { 0xc0011033, "IBS_OP_CTL" },
};

static void print_write(uint32_t number, uint64_t value)
{
	for (size_t i = 0; i < sizeof(registers) / sizeof(registers[0]); i++) {
		if (registers[i].number == number) {
			printf("%s %#" PRIx64 "\n", registers[i].name, value);
			return;
		}
	}
	printf("%#" PRIx32 " %#" PRIx64 "\n", number, value);
}

int main(void)
{
	for (;;) {
		uint32_t number = 0, unused = 0, low = 0, high = 0;

		__cpuid(PMU_LEAF_POP_WRITE, number, unused, low, high);
		if (number == 0)
			return EXIT_SUCCESS;
		print_write(number, (uint64_t)high << 32 | low);
	}
}
