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
	/* What the names of its uncore models start with, if libpfm4 has any. */
	const char *uncore;
} intel_rows[] = {
	{ "core", { 0x0f, 0x16, 0x17, 0x1d }, NULL },
	{ "atom", { 0x1c, 0x26, 0x27, 0x35, 0x36 }, NULL },
	{ "nhm", { 0x1a, 0x1e, 0x1f }, NULL },
	{ "nhm_ex", { 0x2e }, NULL },
	{ "wsm", { 0x25 }, NULL },
	{ "wsm_dp", { 0x2c, 0x2f }, NULL },
	{ "snb", { 0x2a }, NULL },
	{ "snb_ep", { 0x2d }, "snbep_unc_" },
	{ "ivb", { 0x3a }, NULL },
	{ "ivb_ep", { 0x3e }, "ivbep_unc_" },
	{ "hsw", { 0x3c, 0x45, 0x46 }, NULL },
	{ "hsw_ep", { 0x3f }, "hswep_unc_" },
	{ "bdw", { 0x3d, 0x47 }, NULL },
	{ "bdw_ep", { 0x4f, 0x56 }, "bdx_unc_" },
	{ "skl", { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 }, NULL },
	{ "skx", { SKYLAKE_SERVER }, "skx_unc_" },
	{ "clx", {}, "skx_unc_" },
	{ "icl", { 0x7d, 0x7e, 0x8c, 0x8d, 0x9d, 0xa7 }, NULL },
	{ "icx", { 0x6a, 0x6c }, "icx_unc_" },
	{ "spr", { 0x8f }, "spr_unc_" },
	{ "slm", { 0x37, 0x4c, 0x4d }, NULL },
	{ "glm", { 0x5c, 0x5f }, NULL },
	{ "tmt", { 0x86, 0x96 }, NULL },
	{ "knl", { 0x57 }, NULL },
	{ "knm", { 0x85 }, NULL },
	{ "ix86arch", {}, NULL },
};

/* The first row that fits wins. */
static const struct libpfm_amd_row {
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

static const struct intel_row *find_intel_row(const char *model)
{
	for (size_t i = 0; model && i < ARRAY_SIZE(intel_rows); i++)
		if (text_equal(intel_rows[i].name, model))
			return &intel_rows[i];
	return NULL;
}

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
		const struct libpfm_amd_row *row = &amd_rows[i];

		if (row->family == cpu->family && row->first_model <= cpu->model &&
		    cpu->model <= row->last_model)
			return row->name;
	}
	return NULL;
}

bool libpfm_model_intel_cpu(const char *model, struct cpu_model *ret)
{
	const struct intel_row *row = find_intel_row(text_equal(model, "clx") ? "skx" : model);
	char name[32];

	if (!row || row->models[0] == 0)
		return false;
	snprintf(name, sizeof(name), "GenuineIntel-6-%X", row->models[0]);
	return cpu_model_parse(name, ret, NULL) == 0;
}

enum cpu_vendor libpfm_model_vendor(const char *model)
{
	if (text_after(model, "amd64_"))
		return CPU_VENDOR_AMD;
	return find_intel_row(model) ? CPU_VENDOR_INTEL : CPU_VENDOR_NOT_X86;
}

bool libpfm_model_is_uncore_of(const char *model, const struct cpu_model *cpu)
{
	const struct intel_row *row = find_intel_row(libpfm_model_for(cpu));

	return row && row->uncore && text_after(model, row->uncore);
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

	/* libpfm4's cbo, sbo and ubo are Linux's cbox, sbox and ubox. */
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
