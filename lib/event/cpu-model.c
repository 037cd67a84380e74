#include "lib/event/cpu-model.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/suggestion.h"

#include <fnmatch.h>
#include <inttypes.h>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

static const struct x86_vendor {
	const char *name;
	enum cpu_vendor layout;
	/* The kernel's X86_VENDOR_* number, as in the CPU's modalias. */
	uint16_t number;
} vendors[] = {
	{ "GenuineIntel", CPU_VENDOR_INTEL, 0 },
	{ "AuthenticAMD", CPU_VENDOR_AMD, 2 },
	{ "HygonGenuine", CPU_VENDOR_AMD, 9 },
	{ "CentaurHauls", CPU_VENDOR_INTEL, 5 },
};

static const struct x86_vendor *vendor_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++)
		if (text_equal_fold(vendors[i].name, name))
			return &vendors[i];
	return NULL;
}

static void name_x86(struct cpu_model *cpu, const char *vendor, bool has_stepping)
{
	snprintf(cpu->name, sizeof(cpu->name), "%s-%" PRIu32 "-%" PRIX32, vendor, cpu->family,
	         cpu->model);
	if (has_stepping)
		snprintf(cpu->full_name, sizeof(cpu->full_name), "%s-%" PRIX32, cpu->name,
		         cpu->stepping);
	else
		snprintf(cpu->full_name, sizeof(cpu->full_name), "%s", cpu->name);
}

static void name_other(struct cpu_model *cpu, const char *name)
{
	*cpu = (struct cpu_model){ .vendor = CPU_VENDOR_NOT_X86 };
	snprintf(cpu->name, sizeof(cpu->name), "%.40s", name);
	snprintf(cpu->full_name, sizeof(cpu->full_name), "%s", cpu->name);
}

#if defined(__x86_64__) || defined(__i386__)

static void init_running(struct cpu_model *cpu)
{
	uint32_t name[4] = {};
	uint32_t eax = 0;
	uint32_t unused = 0;

	__get_cpuid(0, &unused, &name[0], &name[2], &name[1]);
	__get_cpuid(1, &eax, &unused, &unused, &unused);

	const struct x86_vendor *vendor = vendor_find((const char *)name);

	*cpu = (struct cpu_model){
		.vendor = vendor ? vendor->layout : CPU_VENDOR_INTEL,
		.family = eax >> 8 & 0xf,
		.model = eax >> 4 & 0xf,
		.stepping = eax & 0xf,
	};
	if (cpu->family == 0xf)
		cpu->family += eax >> 20 & 0xff;
	if (cpu->family >= 6)
		cpu->model |= eax >> 12 & 0xf0;
	name_x86(cpu, (const char *)name, true);
}

#else

static void init_running(struct cpu_model *cpu)
{
	name_other(cpu, "unknown");
}

#endif

static uint32_t hex_after(const char *text, const char *key)
{
	const char *place = strstr(text, key);
	char digits[5] = {};
	uint64_t value = 0;

	if (place)
		snprintf(digits, sizeof(digits), "%.4s", place + strlen(key));
	return text_to_u64(digits, 16, &value) == 0 ? (uint32_t)value : UINT32_MAX;
}

/*
 * text is the CPU's modalias, "cpu:type:x86,ven0000fam0006mod008F:feature:...", which has no
 * stepping.
 */
static void apply_modalias(struct cpu_model *cpu, const char *text)
{
	struct cpu_model named = { .family = hex_after(text, "fam"),
		                   .model = hex_after(text, "mod") };

	if (named.family == UINT32_MAX || named.model == UINT32_MAX)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(vendors); i++) {
		if (vendors[i].number != hex_after(text, "x86,ven"))
			continue;
		named.vendor = vendors[i].layout;
		name_x86(&named, vendors[i].name, false);
		if (!text_equal(named.name, cpu->name))
			*cpu = named;
	}
}

bool cpu_model_init_host(struct cpu_model *cpu, const char *sysfs)
{
	_cleanup_free_ char *midr = NULL;
	_cleanup_free_ char *modalias = NULL;

	file_read_attributef(&midr, "%s/devices/system/cpu/cpu0/regs/identification/midr_el1",
	                     sysfs);
	file_read_attributef(&modalias, "%s/devices/system/cpu/modalias", sysfs);
	init_running(cpu);
	if (midr)
		name_other(cpu, midr);
	else if (modalias)
		apply_modalias(cpu, modalias);
	return midr || modalias;
}

bool cpu_model_is_running(const struct cpu_model *cpu)
{
	struct cpu_model running;

	cpu_model_init_host(&running, "/sys");
	return cpu_model_matches(&running, cpu->full_name);
}

static int parse_part(const char *text, uint32_t base, uint32_t *ret)
{
	uint64_t value = 0;

	if (!text || text_to_u64(text, base, &value) < 0 || value > 0xfff)
		return -EINVAL;
	*ret = (uint32_t)value;
	return 0;
}

int cpu_model_parse(const char *text, struct cpu_model *ret, struct pmud_error *error)
{
	char copy[sizeof(ret->full_name)];
	uint64_t midr = 0;

	if (text_after_fold(text, "0x") && text_to_u64(text, 16, &midr) == 0) {
		snprintf(copy, sizeof(copy), "0x%016" PRIx64, midr);
		name_other(ret, copy);
		return 0;
	}

	const bool fits = snprintf(copy, sizeof(copy), "%s", text) < (int)sizeof(copy);
	char *rest = copy;
	struct suggestion suggestion = { .typed = strsep(&rest, "-") };
	const struct x86_vendor *vendor = vendor_find(suggestion.typed);

	*ret = (struct cpu_model){};
	if (fits && vendor && parse_part(strsep(&rest, "-"), 10, &ret->family) == 0 &&
	    parse_part(strsep(&rest, "-"), 16, &ret->model) == 0 &&
	    (!rest || parse_part(rest, 16, &ret->stepping) == 0)) {
		ret->vendor = vendor->layout;
		name_x86(ret, vendor->name, rest != NULL);
		return 0;
	}

	for (size_t i = 0; !vendor && i < ARRAY_SIZE(vendors); i++)
		suggestion_offer(&suggestion, vendors[i].name);
	return error_set(error, -EINVAL,
	                 "'%.80s' is not a CPU model: write VENDOR-FAMILY-MODEL with the family in "
	                 "decimal and the model in hexadecimal, as in GenuineIntel-6-8F%s",
	                 text, suggestion.hint);
}

bool cpu_model_matches(const struct cpu_model *cpu, const char *pattern)
{
	struct cpu_model exact;

	/* Through the parser, so that 6-0F is 6-F. */
	if (cpu_model_parse(pattern, &exact, NULL) == 0)
		return text_equal(exact.full_name, cpu->name) ||
		       text_equal(exact.full_name, cpu->full_name);
	return fnmatch(pattern, cpu->name, FNM_CASEFOLD) == 0 ||
	       fnmatch(pattern, cpu->full_name, FNM_CASEFOLD) == 0;
}
