#include "lib/event/constraints.h"

#include "lib/base/bitmap.h"
#include "lib/codec/perfevtsel.h"
#include "lib/event/generic.h"

#include <fnmatch.h>

enum {
	COUNTERS_MAX = 32,
	/* The length of a code that has a unit mask, such as "0x04a3". */
	UMASK_CODE_LENGTH = 6,
};

/* The codes that Intel's driver gives the generic hardware events. */
static const uint16_t intel_generic_codes[PERF_COUNT_HW_MAX] = {
	[PERF_COUNT_HW_CPU_CYCLES] = 0x003c,          [PERF_COUNT_HW_INSTRUCTIONS] = 0x00c0,
	[PERF_COUNT_HW_CACHE_REFERENCES] = 0x4f2e,    [PERF_COUNT_HW_CACHE_MISSES] = 0x412e,
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0x00c4, [PERF_COUNT_HW_BRANCH_MISSES] = 0x00c5,
	[PERF_COUNT_HW_BUS_CYCLES] = 0x013c,          [PERF_COUNT_HW_REF_CPU_CYCLES] = 0x0300,
};

/* What the rows of cores.txt are matched against: a generic cache event's name, or else a code. */
struct constraint_key {
	const char *cache_event;
	uint64_t event;
	uint64_t umask;
};

/* word is 0xEE for an event with any unit mask, 0xUUEE, a range of either, or a glob over names. */
static bool word_matches(const char *word, const struct constraint_key *key)
{
	if (key->cache_event)
		return fnmatch(word, key->cache_event, 0) == 0;
	if (!text_after(word, "0x"))
		return false;

	char *end = NULL;
	const uint64_t first = strtoull(word, &end, 16);
	const uint64_t last = *end == '-' ? strtoull(end + 1, NULL, 16) : first;

	if (end - word < UMASK_CODE_LENGTH)
		return first <= key->event && key->event <= last;
	return key->event == (first & 0xff) && first >> 8 <= key->umask && key->umask <= last >> 8;
}

static bool row_matches(const struct cpu_db_row *row, const struct constraint_key *key)
{
	for (const char *p = row->text; *p != '\0'; p += strspn(p, " ")) {
		const size_t length = strcspn(p, " ");
		char word[32];

		snprintf(word, sizeof(word), "%.*s", (int)length, p);
		if (word_matches(word, key))
			return true;
		p += length;
	}
	return false;
}

/*
 * The driver has one list for each core, so rows of one kind are not merged: they all come from the
 * core itself, or else from its nearest ancestor that has any.
 */
static const struct cpu_db_row *find_row(const struct cpu_db_row *core, const char *kind,
                                         const struct constraint_key *key)
{
	for (const struct cpu_db_row *row = cpu_db_find(core, kind, NULL); row;
	     row = cpu_db_next(row))
		if (text_equal(row->key, kind) && row_matches(row, key))
			return row;
	return NULL;
}

static uint32_t counters_of(const struct cpu_db_row *row)
{
	struct bitmap counters;

	return row && bitmap_parse(row->name, COUNTERS_MAX, &counters) == 0
	               ? (uint32_t)counters.words[0]
	               : 0;
}

/* A fixed counter can count for both threads of a core, but takes no other qualifier. */
static bool is_qualified(uint64_t code)
{
	return code & (perfevtsel_mask(PMUD_SEL_EDGE) | perfevtsel_mask(PMUD_SEL_INV) |
	               perfevtsel_mask(PMUD_SEL_CNT_MASK) | perfevtsel_mask(PMUD_SEL_IN_TX) |
	               perfevtsel_mask(PMUD_SEL_IN_TXCP));
}

static void apply_code(struct pmud_event *part, enum cpu_vendor vendor,
                       const struct cpu_db_row *core, uint64_t code)
{
	const uint64_t high = vendor == CPU_VENDOR_AMD ? code >> 24 & 0xf00 : 0;
	const struct constraint_key key = { .event = high | (code & 0xff),
		                            .umask = code >> 8 & 0xff };
	const struct cpu_db_row *pair = find_row(core, "pair", &key);

	part->paired = pair != NULL;
	part->counters = counters_of(pair ?: find_row(core, "general", &key)) ?: part->counters;
	if (is_qualified(code))
		return;

	/* No general counter has an event 0. Linux uses that code to number the fixed counters. */
	part->fixed_counters = counters_of(find_row(core, "fixed", &key));
	part->fixed_only = part->fixed_counters != 0 && key.event == 0;
	if (part->fixed_only)
		part->counters = 0;
}

void constraints_apply(struct pmud_event *part, enum cpu_vendor vendor,
                       const struct cpu_db_row *core)
{
	const uint64_t generic = part->attr.config & PERF_HW_EVENT_MASK;

	if (part->attr.type == PERF_TYPE_HW_CACHE) {
		_cleanup_free_ char *name = generic_name_of(PERF_TYPE_HW_CACHE, generic);

		if (name)
			part->counters = counters_of(find_row(
				core, "general", &(struct constraint_key){ .cache_event = name }));
	} else if (part->attr.type != PERF_TYPE_HARDWARE) {
		apply_code(part, vendor, core, part->attr.config);
	} else if (vendor == CPU_VENDOR_INTEL && generic < PERF_COUNT_HW_MAX) {
		apply_code(part, vendor, core, intel_generic_codes[generic]);
	}
}
