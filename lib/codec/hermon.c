#include "lib/codec/hermon.h"

#include "lib/base/array.h"

#define AT(word, shift, width) NULL, REGISTER_AT(word, shift), width, 0

static const struct register_field fields[] = {
	[PMUD_HERMON_E0] = { "e0", AT(0, 0, 1), "enable the clock counter" },
	[PMUD_HERMON_E1] = { "e1", AT(0, 1, 1), "enable event counter 1" },
	[PMUD_HERMON_E2] = { "e2", AT(0, 2, 1), "enable event counter 2" },
	[PMUD_HERMON_RESERVED0] = { "reserved0", AT(0, 3, 1), "reserved" },
	[PMUD_HERMON_R0] = { "r0", AT(0, 4, 1), "writing 1 resets the clock counter" },
	[PMUD_HERMON_R1] = { "r1", AT(0, 5, 1), "writing 1 resets event counter 1" },
	[PMUD_HERMON_R2] = { "r2", AT(0, 6, 1), "writing 1 resets event counter 2" },
	[PMUD_HERMON_RESERVED1] = { "reserved1", AT(0, 7, 1), "reserved" },
	[PMUD_HERMON_I0] = { "i0", AT(0, 8, 1), "interrupt when the clock counter overflows" },
	[PMUD_HERMON_I1] = { "i1", AT(0, 9, 1), "interrupt when event counter 1 overflows" },
	[PMUD_HERMON_I2] = { "i2", AT(0, 10, 1), "interrupt when event counter 2 overflows" },
	[PMUD_HERMON_RESERVED2] = { "reserved2", AT(0, 11, 1), "reserved" },
	[PMUD_HERMON_F0] = { "f0", AT(0, 12, 1), "the clock counter overflowed; writing 1 clears" },
	[PMUD_HERMON_F1] = { "f1", AT(0, 13, 1), "event counter 1 overflowed; writing 1 clears" },
	[PMUD_HERMON_F2] = { "f2", AT(0, 14, 1), "event counter 2 overflowed; writing 1 clears" },
	[PMUD_HERMON_RESERVED3] = { "reserved3", AT(0, 15, 1), "reserved" },
	[PMUD_HERMON_EV_CNT1] = { "ev_cnt1", AT(0, 16, 5), "the event of event counter 1" },
	[PMUD_HERMON_RESERVED4] = { "reserved4", AT(0, 21, 3), "reserved" },
	[PMUD_HERMON_EV_CNT2] = { "ev_cnt2", AT(0, 24, 5), "the event of event counter 2" },
	[PMUD_HERMON_RESERVED5] = { "reserved5", AT(0, 29, 3), "reserved" },

	[PMUD_HERMON_CLOCK_COUNTER] = { "clock_counter", AT(1, 0, 32), "ticks of the clock" },
	[PMUD_HERMON_EVENT_COUNTER1] = { "event_counter1", AT(2, 0, 32), "count of ev_cnt1" },
	[PMUD_HERMON_EVENT_COUNTER2] = { "event_counter2", AT(3, 0, 32), "count of ev_cnt2" },

	[PMUD_HERMON_MONITOR_NUMBER] = { "monitor_number", AT(4, 0, 8),
	                                 "the monitor that sent it" },
	[PMUD_HERMON_EVENT_RESERVED0] = { "event_reserved0", AT(4, 8, 24), "reserved" },
	[PMUD_HERMON_EVENT_RESERVED1] = { "event_reserved1", AT(5, 0, 32), "reserved" },
	[PMUD_HERMON_EVENT_RESERVED2] = { "event_reserved2", AT(6, 0, 32), "reserved" },
};

/* These name monitors. What the values of ev_cnt1 and ev_cnt2 stand for is not public. */
static const struct register_names names[ARRAY_SIZE(fields)] = {
	[PMUD_HERMON_MONITOR_NUMBER] = { { NULL, "SQPC", "RQPC", "CQC", "Rkey", "TLB", "port0",
	                                   "port1" } },
};

const struct register_layout hermon_layout = {
	.name = "hermon",
	.prefix = "",
	.fields = fields,
	.n_fields = ARRAY_SIZE(fields),
	.names = names,
	.counts = 1 << PMUD_HERMON_CLOCK_COUNTER | 1 << PMUD_HERMON_EVENT_COUNTER1 |
	          1 << PMUD_HERMON_EVENT_COUNTER2,
	.size = PMUD_HERMON_EVENT_SIZE,
	.short_size = PMUD_HERMON_BLOCK_SIZE,
	.word_size = sizeof(uint32_t),
};

int pmud_hermon_get(const void *bytes, size_t size, enum pmud_hermon_field field, uint64_t *ret)
{
	return register_block_get(&hermon_layout, field, bytes, size, ret);
}

int pmud_hermon_set(void *bytes, size_t size, enum pmud_hermon_field field, uint64_t value)
{
	return register_block_set(&hermon_layout, field, bytes, size, value);
}
