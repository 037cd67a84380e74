/* A processor model, named as perf and Intel's tables name it. */
#pragma once

#include "lib/codec/cpu-vendor.h"

#include <pmud/error.h>
#include <stdbool.h>
#include <stdint.h>

struct cpu_model {
	enum cpu_vendor vendor;
	uint32_t family;
	uint32_t model;
	uint32_t stepping;
	/* "GenuineIntel-6-55", or on arm64 the MIDR, such as "0x00000000411fd070". */
	char name[48];
	/* The same, with the stepping where it is known. */
	char full_name[64];
};

/*
 * Sets cpu to the processor that the sysfs tree identifies. If the tree identifies none, uses the
 * processor that this program runs on, and returns false.
 */
bool cpu_model_init_host(struct cpu_model *cpu, const char *sysfs);
bool cpu_model_is_running(const struct cpu_model *cpu);

int cpu_model_parse(const char *text, struct cpu_model *ret, struct pmud_error *error);

/* pattern is a name, with or without the stepping, or a glob over one. */
bool cpu_model_matches(const struct cpu_model *cpu, const char *pattern);
