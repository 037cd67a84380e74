#include "lib/codec/branch.h"

#include "lib/base/array.h"
#include "lib/codec/branch-entry.h"

#include <endian.h>

enum {
	/* The bits that no kernel has given a meaning yet. */
	UNUSED_SHIFT = 33
};

static const struct register_field fields[] = {
	[PMUD_BRANCH_MISPRED] = { "mispred", NULL, 0, 1, 0, "the target was mispredicted" },
	[PMUD_BRANCH_PREDICTED] = { "predicted", NULL, 1, 1, 0, "the target was predicted" },
	[PMUD_BRANCH_IN_TX] = { "in_tx", NULL, 2, 1, 0, "inside a hardware transaction" },
	[PMUD_BRANCH_ABORT] = { "abort", NULL, 3, 1, 0, "a hardware transaction aborted" },
	[PMUD_BRANCH_CYCLES] = { "cycles", NULL, BRANCH_CYCLES_SHIFT, 16, 0,
	                         "cycles since the branch before" },
	[PMUD_BRANCH_TYPE] = { "type", NULL, 20, 4, 0, "kind of branch" },
	[PMUD_BRANCH_RESERVED] = { "reserved", NULL, 24, 40, 0, "reserved in Linux 4.14" },

	[PMUD_BRANCH_SPEC] = { "spec", NULL, 24, 2, 0, "speculation" },
	[PMUD_BRANCH_NEW_TYPE] = { "new_type", NULL, 26, 4, 0, "kind of branch, if type is 15" },
	[PMUD_BRANCH_PRIV] = { "priv", NULL, 30, 3, 0, "privilege of the target" },
};

static const struct register_names names[ARRAY_SIZE(fields)] = {
	[PMUD_BRANCH_CYCLES] = { { "unknown" } },
	[PMUD_BRANCH_TYPE] = { { "unknown", "cond", "uncond", "ind", "call", "ind_call", "ret",
	                         "syscall", "sysret", "cond_call", "cond_ret", "eret", "irq",
	                         "serror", "no_tx", "extended" } },
	[PMUD_BRANCH_SPEC] = { { "n/a", "wrong path", "not speculative", "correct path" } },
	[PMUD_BRANCH_NEW_TYPE] = { { NULL, "fault_data", "fault_inst", "arch_1", "arch_2", "arch_3",
	                             "arch_4", "arch_5" } },
	[PMUD_BRANCH_PRIV] = { { "unknown", "user", "kernel", "hypervisor" } },
};

static uint64_t get(uint64_t flags, enum pmud_branch_field field)
{
	return flags >> fields[field].shift & ((UINT64_C(1) << fields[field].width) - 1);
}

struct branch branch_decode(const void *entry)
{
	const struct branch_entry read = branch_entry_read(entry);

	return branch_from_flags(read.from, read.to, read.flags);
}

bool branch_is_wrong_path(const struct branch *branch)
{
	/* PERF_BR_SPEC_WRONG_PATH, which headers before Linux 6.1 lack. */
	return get(branch->flags, PMUD_BRANCH_SPEC) == 1;
}

struct branch branch_from_flags(uint64_t from, uint64_t to, uint64_t flags)
{
	const uint64_t type = get(flags, PMUD_BRANCH_TYPE);

	return (struct branch){
		.from = from,
		.to = to,
		.flags = flags,
		.mispredicted = get(flags, PMUD_BRANCH_MISPRED),
		.predicted = get(flags, PMUD_BRANCH_PREDICTED),
		.in_transaction = get(flags, PMUD_BRANCH_IN_TX),
		.aborted = get(flags, PMUD_BRANCH_ABORT),
		.cycles = (uint16_t)get(flags, PMUD_BRANCH_CYCLES),
		.kind = (uint8_t)(type == BRANCH_KIND_EXTENDED
		                          ? type + get(flags, PMUD_BRANCH_NEW_TYPE)
		                          : type),
	};
}

const char *branch_kind_name(uint8_t kind)
{
	/* names[] has no name for new_type 0, since new_type is 0 in every ordinary branch too. */
	if (kind == BRANCH_KIND_EXTENDED)
		return "fault_algn";
	if (kind > BRANCH_KIND_EXTENDED)
		return names[PMUD_BRANCH_NEW_TYPE].names[kind - BRANCH_KIND_EXTENDED];
	return kind == 0 ? NULL : names[PMUD_BRANCH_TYPE].names[kind];
}

static void describe(uint64_t flags, struct buffer *out)
{
	const uint64_t entry[] = { 0, 0,
		                   BYTE_ORDER == BIG_ENDIAN ? pmud_branch_to_big_endian(flags)
		                                            : flags };
	const struct branch branch = branch_decode(entry);
	const char *kind = branch_kind_name(branch.kind);

	buffer_printf(out, "type %s, ", kind ? kind : "unknown");
	if (branch.mispredicted || branch.predicted)
		buffer_puts(out, branch.mispredicted ? "mispredicted" : "predicted");
	else
		buffer_puts(out, "prediction unknown");
	if (branch.cycles > 0)
		buffer_printf(out, ", cycles %d", branch.cycles);
	else
		buffer_puts(out, ", cycles unknown");
	if (branch.in_transaction)
		buffer_puts(out, ", in a transaction");
	if (branch.aborted)
		buffer_puts(out, ", aborted");
}

const struct register_layout branch_layout = {
	.name = "branch",
	.prefix = "",
	.fields = fields,
	.n_fields = ARRAY_SIZE(fields),
	.names = names,
	.describe = describe,
};

int pmud_branch_get(uint64_t flags, enum pmud_branch_field field, uint64_t *ret)
{
	return register_get(&branch_layout, field, flags, ret);
}

int pmud_branch_set(uint64_t *flags, enum pmud_branch_field field, uint64_t value)
{
	return register_set(&branch_layout, field, flags, value);
}

uint64_t pmud_branch_max(enum pmud_branch_field field)
{
	return register_max(&branch_layout, field);
}

/*
 * Big-endian compilers allocate bit-fields from the most significant bit, so the order of the
 * fields is reversed, but not that of the bits within a field.
 */
static uint64_t mirror(uint64_t word, bool from_big)
{
	uint64_t mirrored = from_big ? word << UNUSED_SHIFT : word >> UNUSED_SHIFT;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const int little = fields[i].shift;
		const int big = 64 - little - fields[i].width;

		if (i != PMUD_BRANCH_RESERVED)
			mirrored |= (word >> (from_big ? big : little) & get(UINT64_MAX, i))
			            << (from_big ? little : big);
	}
	return mirrored;
}

uint64_t pmud_branch_from_big_endian(uint64_t word)
{
	return mirror(word, true);
}

uint64_t pmud_branch_to_big_endian(uint64_t flags)
{
	return mirror(flags, false);
}
