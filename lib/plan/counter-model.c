#include "lib/plan/counter-model.h"

#include "lib/event/constraints.h"

/*
 * A set of counters is a mask: first the general ones, then Intel's fixed ones, then its topdown
 * fields.
 */
enum {
	FIRST_FIXED = 32,
	FIRST_FIELD = 48,
	COUNTERS_MAX = 64,
	ARM_CYCLES = 0x11,
	FIELD_CONFIG = 0x8000,
	FIELDS = 8,
};

struct assignment {
	uint64_t allowed[2 * GROUP_PROBE_MEMBERS_MAX + 1];
	size_t count;
	/* For each counter, its event's index plus 1. */
	uint8_t owners[COUNTERS_MAX];
};

bool counter_model_takes_counter(const struct pmud_event *event, const struct pmu_set *pmus)
{
	const struct pmu *pmu = pmu_set_find(pmus, event->pmu);

	return event->failure == 0 && (pmu ? pmu->core != NULL : text_equal(event->pmu, "cpu"));
}

bool counter_model_needs_slots(const struct pmud_event *part)
{
	return part->vendor == CPU_VENDOR_INTEL &&
	       (part->attr.config & ~(uint64_t)((FIELDS - 1) << 8)) == FIELD_CONFIG;
}

bool counter_model_is_slots(const struct pmud_event *part)
{
	return part->vendor == CPU_VENDOR_INTEL && part->attr.config == INTEL_SLOTS_CONFIG;
}

static bool is_arm_cycles(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return (attr->config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
	return attr->type != PERF_TYPE_HW_CACHE && attr->config == ARM_CYCLES;
}

static uint64_t allowed_counters(const struct pmud_event *part, enum cpu_vendor vendor,
                                 uint32_t n_general)
{
	const uint64_t all = (UINT64_C(1) << n_general) - 1;
	const uint64_t general = part->counters != 0 ? part->counters & all : all;

	if (vendor == CPU_VENDOR_NOT_X86 && is_arm_cycles(&part->attr))
		return general | UINT64_C(1) << FIRST_FIXED;
	if (counter_model_needs_slots(part))
		return UINT64_C(1) << (FIRST_FIELD + (part->attr.config >> 8 & (FIELDS - 1)));
	return (uint64_t)part->fixed_counters << FIRST_FIXED | (part->fixed_only ? 0 : general);
}

/*
 * Finds a counter for the event, moving others to make room (an augmenting path). Changes nothing
 * if there is none.
 */
static bool find_counter(struct assignment *assignment, size_t event, uint64_t *visited)
{
	for (size_t counter = 0; counter < COUNTERS_MAX; counter++) {
		const uint8_t owner = assignment->owners[counter];

		if (!((assignment->allowed[event] & ~*visited) >> counter & 1))
			continue;
		*visited |= UINT64_C(1) << counter;
		if (owner == 0 || find_counter(assignment, owner - 1U, visited)) {
			assignment->owners[counter] = (uint8_t)(event + 1);
			return true;
		}
	}
	return false;
}

static bool assign(struct assignment *assignment, uint64_t allowed)
{
	assignment->allowed[assignment->count] = allowed;

	const bool found = find_counter(assignment, assignment->count, &(uint64_t){ 0 });

	assignment->count += found;
	return found;
}

/*
 * A paired event takes an even counter and the odd one after it. On processors with such events all
 * counters are alike.
 */
static bool assign_event(struct assignment *assignment, const struct pmud_event *part,
                         enum cpu_vendor vendor, uint32_t n_general)
{
	const uint64_t allowed = allowed_counters(part, vendor, n_general);
	struct assignment grown = *assignment;

	if (!assign(&grown, allowed) || (part->paired && !assign(&grown, allowed << 1)))
		return false;
	*assignment = grown;
	return true;
}

/*
 * Whether an extra MSR is free for the member's config1. Offcore response events share two MSRs,
 * and each other event code has one.
 */
static bool has_msr(const struct group_probe *probe, size_t index)
{
	const struct perf_event_attr *attr = &probe->members[index].event->attr;
	const uint8_t code = (uint8_t)attr->config;
	uint64_t other = 0;

	for (size_t i = 0; attr->config1 != 0 && i < index; i++) {
		const struct perf_event_attr *earlier = &probe->members[i].event->attr;

		if (probe->members[i].place != MEMBER_FITS || (uint8_t)earlier->config != code ||
		    earlier->config1 == 0 || earlier->config1 == attr->config1)
			continue;
		if ((code != 0xb7 && code != 0x2a) || (other != 0 && other != earlier->config1))
			return false;
		other = earlier->config1;
	}
	return true;
}

void counter_model_assign(struct group_probe *probe, const struct cpu_model *cpu,
                          const struct pmu *pmu, bool watchdog)
{
	struct pmud_event cycles = { .attr.config = PERF_COUNT_HW_CPU_CYCLES };
	const uint32_t n_general = cpu_db_counters(pmu->core);
	struct assignment assignment = {};

	for (size_t i = 0; i < probe->count; i++) {
		struct probe_member *member = &probe->members[i];
		const bool fits =
			n_general == 0 ||
			((cpu->vendor != CPU_VENDOR_INTEL || has_msr(probe, i)) &&
		         assign_event(&assignment, member->event, cpu->vendor, n_general));

		member->place = fits ? MEMBER_FITS : MEMBER_NO_ROOM;
	}

	constraints_apply(&cycles, cpu->vendor, pmu->core);
	if (n_general == 0)
		probe->result = GROUP_UNKNOWN;
	else if (watchdog && !assign_event(&assignment, &cycles, cpu->vendor, n_general))
		probe->result = GROUP_STARVED;
	else
		probe->result = GROUP_RAN;
}
