#include "lib/codec/perfevtsel.h"

#include "lib/base/array.h"
#include "lib/codec/cpu-vendor.h"

enum {
	ALL = 0,
	INTEL = CPU_VENDOR_INTEL,
	AMD = CPU_VENDOR_AMD
};

static const struct register_field fields[] = {
	[PMUD_SEL_EVENT_SELECT] = { "sel_event_select", "event", 0, 8, ALL, "event code" },
	[PMUD_SEL_UNIT_MASK] = { "sel_unit_mask", "umask", 8, 8, ALL, "variant of the event" },
	[PMUD_SEL_USR] = { "sel_usr", NULL, 16, 1, ALL, "count in user mode" },
	[PMUD_SEL_OS] = { "sel_os", NULL, 17, 1, ALL, "count in kernel mode" },
	[PMUD_SEL_EDGE] = { "sel_edge", NULL, 18, 1, ALL, "count starts, not cycles" },
	[PMUD_SEL_PC] = { "sel_pc", NULL, 19, 1, ALL, "pin control" },
	[PMUD_SEL_INT] = { "sel_int", NULL, 20, 1, ALL, "interrupt on overflow" },
	[PMUD_SEL_RES1] = { "sel_res1", NULL, 21, 1, ALL, "reserved on Core 2" },
	[PMUD_SEL_EN] = { "sel_en", NULL, 22, 1, ALL, "counter enabled" },
	[PMUD_SEL_INV] = { "sel_inv", NULL, 23, 1, ALL, "invert the threshold" },
	[PMUD_SEL_CNT_MASK] = { "sel_cnt_mask", "cmask", 24, 8, ALL, "threshold for each cycle" },
	[PMUD_SEL_RES2] = { "sel_res2", NULL, 32, 32, ALL, "reserved on Core 2" },

	[PMUD_SEL_ANY_THREAD] = { "sel_any_thread", "any", 21, 1, INTEL, "count the whole core" },
	[PMUD_SEL_IN_TX] = { "sel_in_tx", NULL, 32, 1, INTEL, "only inside transactions" },
	[PMUD_SEL_IN_TXCP] = { "sel_in_txcp", "in_tx_cp", 33, 1, INTEL,
	                       "leave out aborted transactions" },
	[PMUD_SEL_ADAPTIVE_PEBS] = { "sel_adaptive_pebs", NULL, 34, 1, INTEL,
	                             "adaptive PEBS records" },
	[PMUD_SEL_BRANCH_COUNTER] = { "sel_branch_counter", NULL, 35, 1, INTEL,
	                              "log counts in branch records" },
	[PMUD_SEL_EQ] = { "sel_eq", NULL, 36, 1, INTEL, "threshold must be equal" },
	[PMUD_SEL_RDPMC_USER_DISABLE] = { "sel_rdpmc_user_disable", NULL, 37, 1, INTEL,
	                                  "hide from RDPMC in user mode" },
	[PMUD_SEL_UNIT_MASK2] = { "sel_unit_mask2", "umask2", 40, 8, INTEL,
	                          "unit mask, bits 8-15" },

	[PMUD_SEL_EVENT_SELECT_HIGH] = { "sel_event_select_high", NULL, 32, 4, AMD,
	                                 "event code, bits 8-11" },
	[PMUD_SEL_GUEST_ONLY] = { "sel_guest_only", NULL, 40, 1, AMD, "count only in guests" },
	[PMUD_SEL_HOST_ONLY] = { "sel_host_only", NULL, 41, 1, AMD, "count only on the host" },
};

static const struct register_split splits[] = {
	{ &fields[PMUD_SEL_EVENT_SELECT], &fields[PMUD_SEL_EVENT_SELECT_HIGH] },
	{ &fields[PMUD_SEL_UNIT_MASK], &fields[PMUD_SEL_UNIT_MASK2] },
};

const struct register_layout perfevtsel_layout = {
	.name = "perfevtsel",
	.prefix = "sel_",
	.fields = fields,
	.n_fields = ARRAY_SIZE(fields),
	.splits = splits,
	.n_splits = ARRAY_SIZE(splits),
};

int pmud_perfevtsel_get(uint64_t reg, enum pmud_perfevtsel_field field, uint64_t *ret)
{
	return register_get(&perfevtsel_layout, field, reg, ret);
}

int pmud_perfevtsel_set(uint64_t *reg, enum pmud_perfevtsel_field field, uint64_t value)
{
	return register_set(&perfevtsel_layout, field, reg, value);
}
