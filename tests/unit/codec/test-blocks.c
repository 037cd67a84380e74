/*
 * The codecs of Hermon's and s390's blocks. On s390x, the latter is compared with the kernel's own
 * struct as the compiler lays it out.
 */
#include "tests/unit/support.h"

#include "lib/codec/ri-block.h"
#include "lib/format/register-text.h"

#include <endian.h>
#include <pmud/hermon.h>

#ifdef __s390x__
#include "lib/base/cleanup.h"
#include "lib/device/ri-threads.h"

#include <asm/ptrace.h>
#include <asm/runtime_instr.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#endif

enum {
	ROUNDS = 300
};

static void fill(void *bytes, size_t size, uint64_t *seed)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (uint8_t)random_next(seed);
}

/* As the vendor declares them: in order, from the lowest bit of each big-endian word. */
static const int hermon_widths[] = { 1, 1, 1, 1, 1, 1, 1,  1,  1,  1, 1,  1,  1, 1,
	                             1, 1, 5, 3, 5, 3, 32, 32, 32, 8, 24, 32, 32 };

static void hermon_fields_lie_as_declared_and_keep_to_their_bits(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		uint32_t words[7];
		uint32_t copy[7];
		int at = 0;

		fill(words, sizeof(words), &seed);
		for (size_t i = 0; i < ARRAY_SIZE(hermon_widths); at += hermon_widths[i++]) {
			const uint64_t most = (UINT64_C(1) << hermon_widths[i]) - 1;
			uint64_t value = 0;

			assert_int_equal(pmud_hermon_get(words, sizeof(words), i, &value), 0);
			assert_int_equal(value, be32toh(words[at / 32]) >> at % 32 & most);

			memcpy(copy, words, sizeof(words));
			assert_int_equal(pmud_hermon_set(copy, sizeof(copy), i, most + 1), -ERANGE);
			assert_memory_equal(copy, words, sizeof(words));
			assert_int_equal(pmud_hermon_set(copy, sizeof(copy), i, value ^ most), 0);
			copy[at / 32] ^= htobe32((uint32_t)(most << at % 32));
			assert_memory_equal(copy, words, sizeof(words));
		}
		assert_int_equal(at, PMUD_HERMON_EVENT_SIZE * 8);
	}
}

static void a_hermon_block_lacks_the_fields_of_the_event(void **state)
{
	uint8_t block[PMUD_HERMON_BLOCK_SIZE] = {};
	uint64_t value = 0;

	assert_int_equal(pmud_hermon_set(block, 16, PMUD_HERMON_EVENT_COUNTER2, 0x01020304), 0);
	assert_memory_equal(block + 12, "\1\2\3\4", 4);
	assert_int_equal(pmud_hermon_set(block, 16, PMUD_HERMON_MONITOR_NUMBER, 1), -EINVAL);
	assert_int_equal(pmud_hermon_get(block, 16, PMUD_HERMON_MONITOR_NUMBER, &value), -EINVAL);
	assert_int_equal(pmud_hermon_get(block, 4, PMUD_HERMON_E0, &value), -EINVAL);
	assert_int_equal(pmud_hermon_get(block, 16, 1000, &value), -EINVAL);
}

/* What s390_runtime_instr() installs. */
static const uint8_t default_block[PMUD_RI_BLOCK_SIZE] = { [22] = 0x0f, 0xff, 0xe0, 0xa0 };

static void the_kernels_default_block_is_composed_and_accepted(void **state)
{
	static const enum pmud_ri_field set[] = { PMUD_RI_VALID, PMUD_RI_PSTATE,
		                                  PMUD_RI_PSTATE_SET_BUF, PMUD_RI_PSTATE_SAMPLE,
		                                  PMUD_RI_PSTATE_COLLECT };
	uint8_t block[PMUD_RI_BLOCK_SIZE] = {};

	assert_int_equal(pmud_ri_set(block, PMUD_RI_BUF_LIMIT, 0xfff), 0);
	for (size_t i = 0; i < ARRAY_SIZE(set); i++) {
		assert_non_null(pmud_ri_broken_rule(block, 0));
		assert_int_equal(pmud_ri_set(block, set[i], 1), 0);
	}
	assert_int_equal(pmud_ri_set(block, PMUD_RI_MODE, 16), -ERANGE);
	assert_int_equal(pmud_ri_set(block, PMUD_RI_RESERVED6 + 1, 0), -EINVAL);
	assert_memory_equal(block, default_block, sizeof(block));
	assert_null(pmud_ri_broken_rule(block, 0));
}

#ifdef __s390x__

#define MEMBER(member, field)                           \
	{                                               \
#member, PMUD_RI_##field, theirs.member \
	}

static void compare_with_the_kernels_struct(uint64_t *seed)
{
	struct runtime_instr_cb theirs;
	uint8_t ours[PMUD_RI_BLOCK_SIZE];

	fill(&theirs, sizeof(theirs), seed);
	fill(ours, sizeof(ours), seed);

	const struct {
		const char *name;
		enum pmud_ri_field field;
		uint64_t value;
	} members[] = {
		MEMBER(rca, BUF_CURRENT),
		MEMBER(roa, BUF_ORIGIN),
		MEMBER(rla, BUF_LIMIT),
		MEMBER(v, VALID),
		MEMBER(s, PSTATE),
		MEMBER(k, PSTATE_SET_BUF),
		MEMBER(h, HOME_SPACE),
		MEMBER(a, ALTERED),
		{ "pad0", PMUD_RI_PAD0, theirs.reserved1 },
		MEMBER(ps, PSTATE_SAMPLE),
		MEMBER(qs, SSTATE_SAMPLE),
		MEMBER(pc, PSTATE_COLLECT),
		MEMBER(qc, SSTATE_COLLECT),
		{ "pad1", PMUD_RI_PAD1, theirs.reserved2 },
		MEMBER(g, HALTED_INT),
		MEMBER(u, INT_REQUESTED),
		MEMBER(l, BUFFER_FULL_INT),
		MEMBER(key, KEY),
		MEMBER(reserved3, RESERVED3),
		MEMBER(t, T),
		MEMBER(rgs, RGS),
		MEMBER(m, MODE),
		MEMBER(n, NEXT),
		MEMBER(mae, MAE),
		MEMBER(reserved4, PAD3),
		MEMBER(c, CALL_TYPE_BR),
		MEMBER(r, RETURN_TYPE_BR),
		MEMBER(b, OTHER_TYPE_BR),
		MEMBER(j, BC_OTHER_TYPE),
		MEMBER(e, EMIT),
		MEMBER(x, TX_ABORT),
		MEMBER(reserved5, PAD4),
		MEMBER(bpxn, BP_XN),
		MEMBER(bpxt, BP_XT),
		MEMBER(bpti, BP_TI),
		MEMBER(bpni, BP_NI),
		MEMBER(reserved6, RESERVED6),
		MEMBER(d, DC_MISS_EXTRA),
		MEMBER(f, LAT_LEV_IGNORE),
		MEMBER(ic, IC_LAT_LEV),
		MEMBER(dc, DC_LAT_LEV),
		MEMBER(reserved7, RESERVED1),
		MEMBER(sf, SCALING_FACTOR),
		MEMBER(rsic, RSIC),
		MEMBER(reserved8, RESERVED2),
	};
	char texts[ARRAY_SIZE(members)][32];
	char *assignments[ARRAY_SIZE(members)];
	struct register_value composed;

	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		uint64_t value = 0;

		assert_int_equal(pmud_ri_get(&theirs, members[i].field, &value), 0);
		require(value == members[i].value, "%s differs", members[i].name);
		assert_int_equal(pmud_ri_set(ours, members[i].field, value), 0);
		snprintf(texts[i], sizeof(texts[i]), "%s=%" PRIu64, members[i].name, value);
		assignments[i] = texts[i];
	}
	assert_memory_equal(ours, &theirs, sizeof(ours));

	assert_int_equal(
		register_compose(&ri_layout, 0, assignments, ARRAY_SIZE(members), &composed, NULL),
		0);
	assert_memory_equal(composed.words, &theirs, sizeof(theirs));
}

static void every_member_of_the_kernels_struct_is_read_written_and_named(void **state)
{
	uint64_t seed = 2;

	assert_int_equal(sizeof(struct runtime_instr_cb), PMUD_RI_BLOCK_SIZE);
	for (int round = 0; round < 50; round++)
		compare_with_the_kernels_struct(&seed);
}

static void put(int fd, const void *bytes, size_t size)
{
	assert_int_equal(write(fd, bytes, size), size);
}

static void put_note(int fd, const char *owner, uint32_t type, const void *body, uint32_t size)
{
	char padded[8] = {};

	put(fd, &(Elf64_Nhdr){ strlen(owner) + 1, size, type }, sizeof(Elf64_Nhdr));
	put(fd, strcpy(padded, owner), sizeof(padded));
	put(fd, body, size);
}

static void a_core_made_of_the_systems_structs_is_read(void **state)
{
	const struct elf_prstatus status = { .pr_pid = 4711, .pr_reg = { PSW_MASK_RI } };
	const struct runtime_instr_cb block = {
		.rla = 0xfff, .v = 1, .s = 1, .k = 1, .ps = 1, .pc = 1
	};
	const Elf64_Ehdr header = {
		.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2MSB, EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_S390,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
	};
	const Elf64_Phdr segment = {
		.p_type = PT_NOTE,
		.p_offset = sizeof(header) + sizeof(segment),
		.p_filesz = 2 * (sizeof(Elf64_Nhdr) + 8) + sizeof(status) + sizeof(block),
	};
	_cleanup_(ri_threads_deinit) struct ri_threads threads = {};
	_cleanup_close_ int fd = memfd_create("core", 0);
	struct pmud_error error;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	put(fd, &header, sizeof(header));
	put(fd, &segment, sizeof(segment));
	put_note(fd, "CORE", NT_PRSTATUS, &status, sizeof(status));
	put_note(fd, "LINUX", NT_S390_RI_CB, &block, sizeof(block));
	require(ri_threads_read_core(&threads, path, &error) == 0, "%s", error.message);
	assert_int_equal(threads.count, 1);
	assert_int_equal(threads.items->tid, 4711);
	assert_true(threads.items->is_on && threads.items->has_block);
	assert_memory_equal(threads.items->block.bytes, default_block, sizeof(default_block));
}

#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hermon_fields_lie_as_declared_and_keep_to_their_bits),
		cmocka_unit_test(a_hermon_block_lacks_the_fields_of_the_event),
		cmocka_unit_test(the_kernels_default_block_is_composed_and_accepted),
#ifdef __s390x__
		cmocka_unit_test(every_member_of_the_kernels_struct_is_read_written_and_named),
		cmocka_unit_test(a_core_made_of_the_systems_structs_is_read),
#endif
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
