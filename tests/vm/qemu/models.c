/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "qemu/osdep.h"

#include "models.h"
#include "qemu/bitops.h"

#define SKYLAKE_LBR                                                                           \
	{                                                                                     \
		LBR_RING, .depth = 32, .from = 0x680, .to = 0x6c0, .info = 0xdc0, .stride = 1 \
	}
#define ARCH_LBR                                                                                 \
	{                                                                                        \
		LBR_ARCH, .depth = 32, .from = 0x1500, .to = 0x1600, .info = 0x1200, .stride = 1 \
	}

static const struct model models[] = {
	{
		/* Core 2 */
		.vendor = VENDOR_INTEL,
		.family = 6,
		.number = 0x0f,
		.version = 2,
		.n_counters = 2,
		.n_fixed = 3,
		.width = 40,
		.lbr = { LBR_RING, .depth = 4, .from = 0x40, .to = 0x60, .stride = 1 },
		.n_architectural_events = 7,
		.capabilities = 0x00c2,
	},
	{
		/* Skylake server, with SMT on */
		.vendor = VENDOR_INTEL,
		.family = 6,
		.number = 0x55,
		.version = 4,
		.n_counters = 4,
		.n_fixed = 3,
		.width = 48,
		.lbr = SKYLAKE_LBR,
		.n_architectural_events = 7,
		.capabilities = 0x33c5,
	},
	{
		/* Ice Lake server */
		.vendor = VENDOR_INTEL,
		.family = 6,
		.number = 0x6a,
		.version = 5,
		.n_counters = 8,
		.n_fixed = 4,
		.width = 48,
		.lbr = SKYLAKE_LBR,
		.n_architectural_events = 8,
		.capabilities = 0xf4c5,
	},
	{
		/* Sapphire Rapids */
		.vendor = VENDOR_INTEL,
		.family = 6,
		.number = 0x8f,
		.version = 5,
		.n_counters = 8,
		.n_fixed = 4,
		.width = 48,
		.lbr = ARCH_LBR,
		.n_architectural_events = 8,
		.capabilities = 0xf4ff,
		.has_instruction_latency = true,
	},
	{
		/* Alder Lake */
		.vendor = VENDOR_INTEL,
		.family = 6,
		.number = 0x97,
		.version = 5,
		.n_counters = 6,
		.n_fixed = 3,
		.width = 48,
		.lbr = ARCH_LBR,
		.n_architectural_events = 7,
		.capabilities = 0x74ff,
		.has_instruction_latency = true,
		.hybrid = true,
	},
	{
		/* Zen 3 (Milan) */
		.vendor = VENDOR_AMD,
		.family = 0x19,
		.number = 0x01,
		.version = 1,
		.n_counters = 6,
		.width = 48,
	},
	{
		/* Zen 4 (Genoa) */
		.vendor = VENDOR_AMD,
		.family = 0x19,
		.number = 0x11,
		.version = 2,
		.n_counters = 6,
		.width = 48,
		.lbr = { LBR_AMD, .depth = 16, .from = 0xc0010300, .to = 0xc0010301, .stride = 2 },
		.has_zen4_ibs = true,
	},
};

const struct model *model_find(uint32_t cpuid_version)
{
	/* CPUID leaf 1 gives each as a base field and an extended one. */
	const unsigned family = extract32(cpuid_version, 8, 4) + extract32(cpuid_version, 20, 8);
	const unsigned number = extract32(cpuid_version, 4, 4) | extract32(cpuid_version, 16, 4)
	                                                                 << 4;

	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (models[i].family == family && models[i].number == number)
			return &models[i];
	return NULL;
}
