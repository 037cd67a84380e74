#include "lib/event/libpfm-models.h"

#include "lib/event/cpu-db.h"

#include <ctype.h>
#include <stdio.h>

static const struct cpu_db_row *find_row(const char *key, const char *model)
{
	return model ? cpu_db_find(cpu_db_section("models", "libpfm"), key, model) : NULL;
}

const char *libpfm_model_for(const struct cpu_model *cpu)
{
	return cpu_db_model("libpfm", cpu);
}

bool libpfm_model_intel_cpu(const char *model, struct cpu_model *ret)
{
	return libpfm_model_vendor(model) == CPU_VENDOR_INTEL &&
	       cpu_model_parse(find_row("model", model)->text, ret, NULL) == 0;
}

enum cpu_vendor libpfm_model_vendor(const char *model)
{
	if (text_after(model, "amd64_"))
		return CPU_VENDOR_AMD;
	return find_row("model", model) ? CPU_VENDOR_INTEL : CPU_VENDOR_NOT_X86;
}

bool libpfm_model_is_uncore_of(const char *model, const char *core_model)
{
	const struct cpu_db_row *row = find_row("uncore", core_model);

	return row && text_after(model, row->text);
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
