#include "lib/event/libpfm-models.h"

#include "lib/base/array.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <stdio.h>

enum {
	MODELS_MAX = 8,
	SKYLAKE_SERVER = 0x55
};

/* All in family 6. */
static const struct intel_row {
	const char *name;
	uint8_t models[MODELS_MAX];
} intel_rows[] = {
	{ "core", { 0x0f, 0x16, 0x17, 0x1d } },
	{ "atom", { 0x1c, 0x26, 0x27, 0x35, 0x36 } },
	{ "nhm", { 0x1a, 0x1e, 0x1f } },
	{ "nhm_ex", { 0x2e } },
	{ "wsm", { 0x25 } },
	{ "wsm_dp", { 0x2c, 0x2f } },
	{ "snb", { 0x2a } },
	{ "snb_ep", { 0x2d } },
	{ "ivb", { 0x3a } },
	{ "ivb_ep", { 0x3e } },
	{ "hsw", { 0x3c, 0x45, 0x46 } },
	{ "hsw_ep", { 0x3f } },
	{ "bdw", { 0x3d, 0x47 } },
	{ "bdw_ep", { 0x4f, 0x56 } },
	{ "skl", { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 } },
	{ "skx", { SKYLAKE_SERVER } },
	{ "clx", {} },
	{ "icl", { 0x7d, 0x7e, 0x8c, 0x8d, 0x9d, 0xa7 } },
	{ "icx", { 0x6a, 0x6c } },
	{ "spr", { 0x8f } },
	{ "slm", { 0x37, 0x4c, 0x4d } },
	{ "glm", { 0x5c, 0x5f } },
	{ "tmt", { 0x86, 0x96 } },
	{ "knl", { 0x57 } },
	{ "knm", { 0x85 } },
	{ "ix86arch", {} },
};

/* The first row that fits wins. */
static const struct amd_row {
	const char *name;
	uint8_t family;
	uint8_t first_model;
	uint8_t last_model;
} amd_rows[] = {
	{ "amd64_fam10h_shanghai", 0x10, 0x04, 0x06 },
	{ "amd64_fam10h_istanbul", 0x10, 0x08, 0x09 },
	{ "amd64_fam10h_barcelona", 0x10, 0x00, 0xff },
	{ "amd64_fam11h_turion", 0x11, 0x00, 0xff },
	{ "amd64_fam12h_llano", 0x12, 0x00, 0xff },
	{ "amd64_fam14h_bobcat", 0x14, 0x00, 0xff },
	{ "amd64_fam15h_interlagos", 0x15, 0x00, 0xff },
	{ "amd64_fam16h", 0x16, 0x00, 0xff },
	{ "amd64_fam17h_zen1", 0x17, 0x00, 0x2f },
	{ "amd64_fam17h_zen2", 0x17, 0x30, 0xff },
	{ "amd64_fam19h_zen3", 0x19, 0x00, 0x0f },
	{ "amd64_fam19h_zen3", 0x19, 0x20, 0x5f },
	{ "amd64_fam19h_zen4", 0x19, 0x10, 0xff },
};

static const struct uncore_row {
	const char *core;
	const char *prefix;
} uncore_rows[] = {
	{ "snb_ep", "snbep_unc_" }, { "ivb_ep", "ivbep_unc_" }, { "hsw_ep", "hswep_unc_" },
	{ "bdw_ep", "bdx_unc_" },   { "skx", "skx_unc_" },      { "clx", "skx_unc_" },
	{ "icx", "icx_unc_" },      { "spr", "spr_unc_" },
};

static const char *intel_model_for(const struct cpu_model *cpu)
{
	if (cpu->family != 6 || cpu->model == 0)
		return NULL;

	/* Cascade Lake kept Skylake's model number. */
	if (cpu->model == SKYLAKE_SERVER && cpu->stepping >= 5)
		return "clx";

	for (size_t i = 0; i < ARRAY_SIZE(intel_rows); i++)
		for (size_t j = 0; j < MODELS_MAX; j++)
			if (intel_rows[i].models[j] == cpu->model)
				return intel_rows[i].name;
	return NULL;
}

const char *libpfm_model_for(const struct cpu_model *cpu)
{
	if (text_after(cpu->name, "GenuineIntel"))
		return intel_model_for(cpu);

	for (size_t i = 0; text_after(cpu->name, "AuthenticAMD") && i < ARRAY_SIZE(amd_rows); i++) {
		const struct amd_row *row = &amd_rows[i];

		if (row->family == cpu->family && row->first_model <= cpu->model &&
		    cpu->model <= row->last_model)
			return row->name;
	}
	return NULL;
}

bool libpfm_model_intel_cpu(const char *model, struct cpu_model *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(intel_rows); i++) {
		const uint8_t number =
			text_equal(model, "clx") ? SKYLAKE_SERVER : intel_rows[i].models[0];
		char name[32];

		snprintf(name, sizeof(name), "GenuineIntel-6-%X", number);
		if (number != 0 && text_equal(intel_rows[i].name, model))
			return cpu_model_parse(name, ret, NULL) == 0;
	}
	return false;
}

enum cpu_vendor libpfm_model_vendor(const char *model)
{
	if (text_after(model, "amd64_"))
		return CPU_VENDOR_AMD;
	for (size_t i = 0; i < ARRAY_SIZE(intel_rows); i++)
		if (text_equal(intel_rows[i].name, model))
			return CPU_VENDOR_INTEL;
	return CPU_VENDOR_NOT_X86;
}

bool libpfm_model_is_uncore_of(const char *model, const struct cpu_model *cpu)
{
	const char *core = libpfm_model_for(cpu);

	for (size_t i = 0; core && i < ARRAY_SIZE(uncore_rows); i++)
		if (text_equal(uncore_rows[i].core, core))
			return text_after(model, uncore_rows[i].prefix);
	return false;
}

bool libpfm_model_counts_on(const char *model, const char *pmu, bool exact)
{
	const char *unit = strstr(model, "_unc_");

	if (!unit)
		return text_ends_with(model, "rapl") && text_equal(pmu, "power");
	unit += strlen("_unc_");

	size_t length = strlen(unit);

	while (isdigit((uint8_t)unit[length - 1]))
		length--;

	/* Its cbo, sbo and ubo are Linux's cbox, sbox and ubox. */
	char kind[32];

	snprintf(kind, sizeof(kind), "uncore_%.*s%s", (int)length, unit,
	         unit[length - 1] == 'o' && unit[length - 2] == 'b' ? "x" : "");

	const char *instance = text_after(pmu, kind);

	if (!instance ||
	    (*instance != '\0' && !(*instance == '_' && isdigit((uint8_t)instance[1]))))
		return false;
	return !exact || text_equal(*instance != '\0' ? instance + 1 : "", unit + length) ||
	       (*instance == '\0' && text_equal(unit + length, "0"));
}
