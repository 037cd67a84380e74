#include "lib/codec/ri-block.h"

#include "lib/base/array.h"

#define WORD(word) REGISTER_AT(word, 0), 64, 0
/* Bit 0 is the most significant. */
#define FLAG(bit, width) REGISTER_AT(3, 64 - (bit) - (width)), width, 0

/*
 * The names are those of the kernel's first layout, and the aliases those of its current one. The
 * current reserved1 and reserved2 are not aliases, since the first layout gave those names to other
 * fields.
 */
static const struct register_field fields[] = {
	[PMUD_RI_BUF_CURRENT] = { "buf_current", "rca", WORD(0), "where the next record goes" },
	[PMUD_RI_BUF_ORIGIN] = { "buf_origin", "roa", WORD(1), "first byte of the buffer" },
	[PMUD_RI_BUF_LIMIT] = { "buf_limit", "rla", WORD(2), "last byte of the buffer" },

	[PMUD_RI_VALID] = { "valid", "v", FLAG(0, 1), "the controls are valid" },
	[PMUD_RI_PSTATE] = { "pstate", "s", FLAG(1, 1), "user mode may use the facility" },
	[PMUD_RI_PSTATE_SET_BUF] = { "pstate_set_buf", "k", FLAG(2, 1),
	                             "user mode may set the buffer" },
	[PMUD_RI_HOME_SPACE] = { "home_space", "h", FLAG(3, 1),
	                         "the buffer is in the home address space" },
	[PMUD_RI_ALTERED] = { "altered", "a", FLAG(4, 1), "the controls were altered" },
	[PMUD_RI_PAD0] = { "__pad0__", NULL, FLAG(5, 3), "reserved; today's reserved1" },
	[PMUD_RI_PSTATE_SAMPLE] = { "pstate_sample", "ps", FLAG(8, 1), "sample in user mode" },
	[PMUD_RI_SSTATE_SAMPLE] = { "sstate_sample", "qs", FLAG(9, 1), "sample in kernel mode" },
	[PMUD_RI_PSTATE_COLLECT] = { "pstate_collect", "pc", FLAG(10, 1), "collect in user mode" },
	[PMUD_RI_SSTATE_COLLECT] = { "sstate_collect", "qc", FLAG(11, 1),
	                             "collect in kernel mode" },
	[PMUD_RI_PAD1] = { "__pad1__", NULL, FLAG(12, 1), "reserved; today's reserved2" },
	[PMUD_RI_HALTED_INT] = { "halted_int", "g", FLAG(13, 1), "interruption for a halt" },
	[PMUD_RI_INT_REQUESTED] = { "int_requested", "u", FLAG(14, 1),
	                            "interruptions are requested" },
	[PMUD_RI_BUFFER_FULL_INT] = { "buffer_full_int", "l", FLAG(15, 1),
	                              "interruption for a full buffer" },
	[PMUD_RI_KEY] = { "key", NULL, FLAG(16, 4), "storage access key, which the kernel sets" },
	[PMUD_RI_PAD2] = { "__pad2__", NULL, FLAG(20, 9), "reserved3 and t" },
	[PMUD_RI_RGS] = { "rgs", NULL, FLAG(29, 3), "reporting group size" },
	[PMUD_RI_MODE] = { "mode", "m", FLAG(32, 4), "what the interval counts" },
	[PMUD_RI_NEXT] = { "next", "n", FLAG(36, 1), "enable the RINEXT instruction" },
	[PMUD_RI_MAE] = { "mae", NULL, FLAG(37, 1), "maximum address exceeded" },
	[PMUD_RI_PAD3] = { "__pad3__", "reserved4", FLAG(38, 2), "reserved" },
	[PMUD_RI_CALL_TYPE_BR] = { "call_type_br", "c", FLAG(40, 1), "collect calls" },
	[PMUD_RI_RETURN_TYPE_BR] = { "return_type_br", "r", FLAG(41, 1), "collect returns" },
	[PMUD_RI_OTHER_TYPE_BR] = { "other_type_br", "b", FLAG(42, 1), "collect other branches" },
	[PMUD_RI_BC_OTHER_TYPE] = { "bc_other_type", "j", FLAG(43, 1),
	                            "branch on condition is an other branch" },
	[PMUD_RI_EMIT] = { "emit", "e", FLAG(44, 1), "enable the RIEMIT instruction" },
	[PMUD_RI_TX_ABORT] = { "tx_abort", "x", FLAG(45, 1), "collect transaction aborts" },
	[PMUD_RI_PAD4] = { "__pad4__", "reserved5", FLAG(46, 2), "reserved" },
	[PMUD_RI_BP_XN] = { "bp_xn", "bpxn", FLAG(48, 1), "not taken, but predicted taken" },
	[PMUD_RI_BP_XT] = { "bp_xt", "bpxt", FLAG(49, 1), "taken, but predicted not taken" },
	[PMUD_RI_BP_TI] = { "bp_ti", "bpti", FLAG(50, 1), "taken, with the wrong target" },
	[PMUD_RI_BP_NI] = { "bp_ni", "bpni", FLAG(51, 1), "not taken, with the wrong target" },
	[PMUD_RI_SUPPR_Y] = { "suppr_y", NULL, FLAG(52, 1), "suppress on the primary CPU" },
	[PMUD_RI_SUPPR_Z] = { "suppr_z", NULL, FLAG(53, 1), "suppress on a secondary CPU" },
	[PMUD_RI_DC_MISS_EXTRA] = { "dc_miss_extra", "d", FLAG(54, 1),
	                            "extra data on data cache misses" },
	[PMUD_RI_LAT_LEV_IGNORE] = { "lat_lev_ignore", "f", FLAG(55, 1),
	                             "ignore the cache latency levels" },
	[PMUD_RI_IC_LAT_LEV] = { "ic_lat_lev", "ic", FLAG(56, 4),
	                         "instruction cache latency level" },
	[PMUD_RI_DC_LAT_LEV] = { "dc_lat_lev", "dc", FLAG(60, 4), "data cache latency level" },

	[PMUD_RI_RESERVED1] = { "reserved1", "reserved7", WORD(4), "reserved" },
	[PMUD_RI_SCALING_FACTOR] = { "scaling_factor", "sf", WORD(5), "the sample interval" },
	[PMUD_RI_RSIC] = { "rsic", NULL, WORD(6), "what remains of the interval" },
	[PMUD_RI_RESERVED2] = { "reserved2", "reserved8", WORD(7), "reserved" },

	[PMUD_RI_RESERVED3] = { "reserved3", NULL, FLAG(20, 8), "reserved" },
	[PMUD_RI_T] = { "t", NULL, FLAG(28, 1), "not documented" },
	[PMUD_RI_RESERVED6] = { "reserved6", NULL, FLAG(52, 2), "suppr_y and suppr_z" },
};

static const struct register_names names[ARRAY_SIZE(fields)] = {
	[PMUD_RI_MODE] = { { "cycles", "instructions", "directed" } },
};

/* Rules of the form (field & mask) == wanted. */
static const struct {
	enum pmud_ri_field field;
	uint64_t mask;
	uint64_t wanted;
	const char *text;
} fixed_bits[] = {
	{ PMUD_RI_BUF_CURRENT, 0x1f, 0, "buf_current (rca) must be a multiple of 32" },
	{ PMUD_RI_BUF_ORIGIN, 0xfff, 0, "buf_origin (roa) must be a multiple of 4096" },
	{ PMUD_RI_BUF_LIMIT, 0xfff, 0xfff, "buf_limit (rla) must end in 0xfff, as a page does" },
	{ PMUD_RI_PSTATE, UINT64_MAX, 1, "pstate (s) must be 1" },
	{ PMUD_RI_PSTATE_SET_BUF, UINT64_MAX, 1, "pstate_set_buf (k) must be 1" },
	{ PMUD_RI_HOME_SPACE, UINT64_MAX, 0, "home_space (h) must be 0" },
	{ PMUD_RI_PAD0, UINT64_MAX, 0, "__pad0__ (today's reserved1) must be 0" },
	{ PMUD_RI_PSTATE_SAMPLE, UINT64_MAX, 1, "pstate_sample (ps) must be 1" },
	{ PMUD_RI_SSTATE_SAMPLE, UINT64_MAX, 0, "sstate_sample (qs) must be 0" },
	{ PMUD_RI_PSTATE_COLLECT, UINT64_MAX, 1, "pstate_collect (pc) must be 1" },
	{ PMUD_RI_SSTATE_COLLECT, UINT64_MAX, 0, "sstate_collect (qc) must be 0" },
	{ PMUD_RI_PAD1, UINT64_MAX, 0, "__pad1__ (today's reserved2) must be 0" },
	{ PMUD_RI_RESERVED3, UINT64_MAX, 0, "reserved3 (8 bits of __pad2__) must be 0" },
	{ PMUD_RI_PAD3, UINT64_MAX, 0, "__pad3__ (reserved4) must be 0" },
	{ PMUD_RI_PAD4, UINT64_MAX, 0, "__pad4__ (reserved5) must be 0" },
	{ PMUD_RI_SUPPR_Y, UINT64_MAX, 0, "suppr_y (in reserved6) must be 0" },
	{ PMUD_RI_SUPPR_Z, UINT64_MAX, 0, "suppr_z (in reserved6) must be 0" },
	{ PMUD_RI_RESERVED1, UINT64_MAX, 0, "reserved1 (today's reserved7) must be 0" },
	{ PMUD_RI_RESERVED2, UINT64_MAX, 0, "reserved2 (today's reserved8) must be 0" },
};

uint64_t ri_block_read(const struct register_value *block, enum pmud_ri_field field)
{
	return register_read(&ri_layout, field, block);
}

/* The rules are those of is_ri_cb_valid() in arch/s390/kernel/ptrace.c. */
static const char *broken_rule(const struct register_value *block, size_t index)
{
	const uint64_t current = ri_block_read(block, PMUD_RI_BUF_CURRENT);
	const uint64_t origin = ri_block_read(block, PMUD_RI_BUF_ORIGIN);
	const uint64_t limit = ri_block_read(block, PMUD_RI_BUF_LIMIT);
	const struct {
		bool holds;
		const char *text;
	} bounds[] = {
		{ limit >= origin, "buf_limit (rla) must not be below buf_origin" },
		{ current >= origin, "buf_current (rca) must not be below buf_origin" },
		/* The kernel's sum wraps too. */
		{ current <= limit + 1, "buf_current (rca) must not be above buf_limit + 1" },
		{ ri_block_read(block, PMUD_RI_MODE) <= PMUD_RI_MODE_DIRECTED,
		  "mode (m) must be below 3" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fixed_bits); i++) {
		const uint64_t bits =
			ri_block_read(block, fixed_bits[i].field) & fixed_bits[i].mask;

		if (bits != fixed_bits[i].wanted && index-- == 0)
			return fixed_bits[i].text;
	}
	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++)
		if (!bounds[i].holds && index-- == 0)
			return bounds[i].text;
	return NULL;
}

const struct register_layout ri_layout = {
	.name = "s390-ri",
	.prefix = "",
	.fields = fields,
	.n_fields = ARRAY_SIZE(fields),
	.names = names,
	.counts = UINT64_C(1) << PMUD_RI_SCALING_FACTOR | UINT64_C(1) << PMUD_RI_RSIC,
	.size = PMUD_RI_BLOCK_SIZE,
	.word_size = sizeof(uint64_t),
	.bits_from_top = true,
	.broken_rule = broken_rule,
};

struct register_value ri_block_load(const void *bytes)
{
	struct register_value block = {};

	register_load(&ri_layout, bytes, PMUD_RI_BLOCK_SIZE, &block);
	return block;
}

int pmud_ri_get(const void *block, enum pmud_ri_field field, uint64_t *ret)
{
	return register_block_get(&ri_layout, field, block, PMUD_RI_BLOCK_SIZE, ret);
}

int pmud_ri_set(void *block, enum pmud_ri_field field, uint64_t value)
{
	return register_block_set(&ri_layout, field, block, PMUD_RI_BLOCK_SIZE, value);
}

const char *pmud_ri_broken_rule(const void *block, size_t index)
{
	const struct register_value value = ri_block_load(block);

	return broken_rule(&value, index);
}
