#include "lib/config/cpu-pattern.h"

#include "lib/base/array.h"
#include "lib/event/cpu-db.h"
#include "lib/event/libpfm-models.h"

#include <inttypes.h>
#include <stdio.h>

#define ARM_MIDR_FIRST UINT32_C(0x410fd000)

enum {
	X86_MODELS = 0x100,
	X86_STEPPINGS = 0x10,
	ARM_PARTS = 0x100,
	ARM_VARIANTS = 4,
	ARM_REVISIONS = 4,
	KINDS_MAX = 64,
};

static const char *const x86_families[] = { "GenuineIntel-6", "AuthenticAMD-23", "AuthenticAMD-25",
	                                    "AuthenticAMD-26", "HygonGenuine-24" };

/* Two processors for which these are equal have the same events. */
struct model_class {
	const struct cpu_db_row *core;
	const char *libpfm_model;
};

struct expansion {
	const char *pattern;
	struct text_list *names;
	struct model_class kinds[KINDS_MAX];
	size_t n_kinds;
	int failure;
};

static void add_if_matching(struct expansion *expansion, const char *name)
{
	struct cpu_model cpu;

	if (cpu_model_parse(name, &cpu, NULL) < 0 || !cpu_model_matches(&cpu, expansion->pattern))
		return;

	const struct model_class kind = { cpu_db_core(&cpu, "cpu"), libpfm_model_for(&cpu) };

	if (text_equal(kind.core->name, "intel-unlisted") || expansion->n_kinds == KINDS_MAX)
		return;
	for (size_t i = 0; i < expansion->n_kinds; i++)
		if (expansion->kinds[i].core == kind.core &&
		    expansion->kinds[i].libpfm_model == kind.libpfm_model)
			return;
	expansion->kinds[expansion->n_kinds++] = kind;
	if (expansion->failure == 0)
		expansion->failure = text_list_add_once(expansion->names, "%s", cpu.full_name);
}

static void add_x86(struct expansion *expansion, const char *family, uint32_t model)
{
	char name[64];

	/*
	 * Each Intel model has its own event tables, so it is never a duplicate of an earlier
	 * model.
	 */
	if (text_after(family, "GenuineIntel"))
		expansion->n_kinds = 0;
	snprintf(name, sizeof(name), "%s-%" PRIX32, family, model);
	add_if_matching(expansion, name);
	for (uint32_t stepping = 0; stepping < X86_STEPPINGS; stepping++) {
		snprintf(name, sizeof(name), "%s-%" PRIX32 "-%" PRIX32, family, model, stepping);
		add_if_matching(expansion, name);
	}
}

static void add_arm(struct expansion *expansion, uint32_t part)
{
	char name[16];

	for (uint32_t variant = 0; variant < ARM_VARIANTS; variant++) {
		for (uint32_t revision = 0; revision < ARM_REVISIONS; revision++) {
			snprintf(name, sizeof(name), "%#" PRIx32,
			         ARM_MIDR_FIRST | variant << 20 | part << 4 | revision);
			add_if_matching(expansion, name);
		}
	}
}

/* A model that is named without wildcards is added even if cores.txt does not list it. */
static int add_named(struct expansion *expansion, const struct cpu_model *cpu)
{
	char family[sizeof(cpu->name)];

	if (cpu->vendor != CPU_VENDOR_NOT_X86) {
		snprintf(family, sizeof(family), "%.*s", (int)(strrchr(cpu->name, '-') - cpu->name),
		         cpu->name);
		add_x86(expansion, family, cpu->model);
	}
	return expansion->failure ?: text_list_add_once(expansion->names, "%s", cpu->full_name);
}

int cpu_pattern_expand(const char *pattern, struct text_list *names)
{
	struct expansion expansion = { .pattern = pattern, .names = names };
	struct cpu_model named;

	if (cpu_model_parse(pattern, &named, NULL) == 0)
		return add_named(&expansion, &named);

	for (size_t i = 0; i < ARRAY_SIZE(x86_families); i++)
		for (uint32_t model = 0; model < X86_MODELS; model++)
			add_x86(&expansion, x86_families[i], model);
	for (uint32_t part = 0; part < ARM_PARTS; part++)
		add_arm(&expansion, part);
	return expansion.failure;
}
