#include "lib/event/raw-config.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/codec/perfevtsel.h"

#include <inttypes.h>

/* X86_RAW_EVENT_MASK and AMD64_RAW_EVENT_MASK in the kernel. */
#define ALWAYS_KEPT UINT64_C(0xff84ffff)
#define ALWAYS_KEPT_AMD UINT64_C(0xfff84ffff)

enum {
	ARM_COMMON_EVENTS = 0x40,
	ARM_EVENT_CHAIN = 0x1e
};

/* Intel fields that only some processors have. The PMU then lists them in sysfs. */
static const struct optional_field {
	enum pmud_perfevtsel_field field;
	const char *needs;
} optional_fields[] = {
	{ PMUD_SEL_ANY_THREAD, "AnyThread counting" },
	{ PMUD_SEL_IN_TX, "TSX" },
	{ PMUD_SEL_IN_TXCP, "TSX" },
	{ PMUD_SEL_EQ, "the EQ flag" },
	{ PMUD_SEL_UNIT_MASK2, "the second unit mask" },
};

static uint64_t bits_that_may_be_kept(enum cpu_vendor vendor)
{
	uint64_t mask = ALWAYS_KEPT;

	if (vendor == CPU_VENDOR_AMD)
		return ALWAYS_KEPT_AMD;
	for (size_t i = 0; i < ARRAY_SIZE(optional_fields); i++)
		mask |= perfevtsel_mask(optional_fields[i].field);
	return mask;
}

/* The bits that the kernel sets for itself, given the attr's flags. */
static uint64_t bits_from_flags(const struct perf_event_attr *attr, enum cpu_vendor vendor)
{
	uint64_t bits = perfevtsel_mask(PMUD_SEL_INT) | perfevtsel_mask(PMUD_SEL_EN);

	if (!attr->exclude_user)
		bits |= perfevtsel_mask(PMUD_SEL_USR);
	if (!attr->exclude_kernel)
		bits |= perfevtsel_mask(PMUD_SEL_OS);
	if (vendor == CPU_VENDOR_AMD && attr->exclude_host)
		bits |= perfevtsel_mask(PMUD_SEL_GUEST_ONLY);
	if (vendor == CPU_VENDOR_AMD && attr->exclude_guest)
		bits |= perfevtsel_mask(PMUD_SEL_HOST_ONLY);
	return bits;
}

static int warn_dropped(struct pmud_event *event, uint64_t dropped)
{
	/* The kernel sets these two bits on every counter, so dropping them changes nothing. */
	dropped &= ~(perfevtsel_mask(PMUD_SEL_INT) | perfevtsel_mask(PMUD_SEL_EN));

	for (size_t i = 0; i < perfevtsel_layout.n_fields; i++) {
		const struct register_field *field = &perfevtsel_layout.fields[i];
		const bool named = i == PMUD_SEL_PC || (field->vendors & event->vendor);

		if (!named || !(dropped & register_field_mask(field)))
			continue;
		dropped &= ~register_field_mask(field);
		if (event_warn(event, "the kernel drops %s (bit %d, %s)", field->name, field->shift,
		               field->meaning) < 0)
			return -ENOMEM;
	}
	if (dropped == 0)
		return 0;
	return event_warn(event, "the kernel drops the reserved bits %#" PRIx64, dropped);
}

int raw_config_from_perfevtsel(struct pmud_event *event, enum cpu_vendor vendor, uint64_t reg)
{
	struct perf_event_attr *attr = &event->attr;
	uint64_t honoured = perfevtsel_mask(PMUD_SEL_USR) | perfevtsel_mask(PMUD_SEL_OS);

	event_set_pmu(event, "cpu", PERF_TYPE_RAW);
	event->vendor = vendor;
	attr->config = reg & bits_that_may_be_kept(vendor);
	attr->exclude_user = !(reg & perfevtsel_mask(PMUD_SEL_USR));
	attr->exclude_kernel = !(reg & perfevtsel_mask(PMUD_SEL_OS));

	if (vendor == CPU_VENDOR_AMD) {
		const bool guest = reg & perfevtsel_mask(PMUD_SEL_GUEST_ONLY);
		const bool host = reg & perfevtsel_mask(PMUD_SEL_HOST_ONLY);

		/* To the hardware, both mean the same as neither. */
		attr->exclude_host = guest && !host;
		attr->exclude_guest = host && !guest;
		honoured |=
			perfevtsel_mask(PMUD_SEL_GUEST_ONLY) | perfevtsel_mask(PMUD_SEL_HOST_ONLY);
	}
	return warn_dropped(event, reg & ~attr->config & ~honoured);
}

/* Core 2 and its mobile forerunner: perfmon version 2 at most, and no optional field. */
static bool is_before_perfmon_3(const struct cpu_model *cpu)
{
	return cpu->vendor == CPU_VENDOR_INTEL && cpu->family == 6 &&
	       (cpu->model <= 0x17 || cpu->model == 0x1d);
}

static int check_optional_fields(struct pmud_event *event, const struct cpu_model *cpu,
                                 uint64_t format_mask, uint64_t *kept)
{
	for (size_t i = 0; i < ARRAY_SIZE(optional_fields); i++) {
		const struct optional_field *optional = &optional_fields[i];
		const char *name = perfevtsel_layout.fields[optional->field].name;
		const uint64_t mask = perfevtsel_mask(optional->field);
		const bool any_thread = optional->field == PMUD_SEL_ANY_THREAD;
		int r = 0;

		if (!(event->attr.config & mask) || (format_mask & mask))
			continue;

		if (format_mask == 0 && !is_before_perfmon_3(cpu)) {
			if (!any_thread)
				r = event_warn(event,
				               "the kernel drops %s unless the processor has %s",
				               name, optional->needs);
		} else if (any_thread) {
			r = event_warn(event,
			               "this processor lacks %s (%s, bit 21), so the kernel may "
			               "refuse the event",
			               optional->needs, name);
		} else {
			*kept &= ~mask;
		}
		if (r < 0)
			return r;
	}
	return 0;
}

/* The architecture's common events, each of which Linux lists if the core implements it. */
static bool is_listed_on_arm(uint64_t code)
{
	return code > 0 && code < ARM_COMMON_EVENTS && code != ARM_EVENT_CHAIN;
}

/* A common event that the core does not implement can be opened, but always reads 0. */
static int check_arm_event(struct pmud_event *event, const struct sysfs_pmu *pmu)
{
	if (event->source == EVENT_SOURCE_SYSFS || !text_after(pmu->name, "armv") ||
	    pmu->aliases.count == 0 || !is_listed_on_arm(event->attr.config) ||
	    (event->attr.type != PERF_TYPE_RAW && event->attr.type != pmu->type))
		return 0;

	for (size_t i = 0; i < pmu->aliases.count; i++) {
		_cleanup_(event_deinit) struct pmud_event listed = {};
		const int r = sysfs_pmu_apply_alias(pmu, pmu->aliases.items[i],
		                                    &(struct syntax_terms){}, &listed, NULL);

		if (error_is_shortage(r) || (r >= 0 && listed.attr.config == event->attr.config))
			return r;
	}
	event->implausible = "this core does not implement the event: it opens, but counts nothing";
	return event_warn(event, "%s", event->implausible);
}

int raw_config_finish(struct pmud_event *event, const struct cpu_model *cpu, const struct pmu *pmu)
{
	/* The bits that the PMU lists in sysfs, or 0 where that says nothing about the event. */
	const uint64_t format_mask =
		pmu->assumed || event->foreign ? 0 : sysfs_pmu_config_mask(&pmu->sysfs);
	const uint64_t modes = perfevtsel_mask(PMUD_SEL_USR) | perfevtsel_mask(PMUD_SEL_OS);
	const uint64_t config = event->attr.config;
	uint64_t kept = bits_that_may_be_kept(event->vendor);
	int r = 0;

	if (event->vendor == CPU_VENDOR_NOT_X86)
		return check_arm_event(event, &pmu->sysfs);
	/* Events from the tables use only fields that the model has, so they need no check. */
	if (event->vendor == CPU_VENDOR_INTEL &&
	    !(pmu->assumed && event->source == EVENT_SOURCE_TABLES))
		r = check_optional_fields(event, cpu, format_mask, &kept);
	if (r >= 0 && (config & modes))
		r = event_warn(event,
		               "the kernel ignores USR and OS (bits 16 and 17) in a raw config; "
		               "write perfevtsel/%#" PRIx64 "/ to honour them, or use :u or :k",
		               config);
	if (r >= 0)
		r = warn_dropped(event, config & ~kept & ~modes);

	event->perfevtsel = (config & kept) | bits_from_flags(&event->attr, event->vendor);
	return r;
}
