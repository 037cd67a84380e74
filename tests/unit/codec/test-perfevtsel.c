/* The register codec, against the layouts as the compiler lays out their bit-fields. */
#include "tests/unit/support.h"

#include "lib/event/encoder.h"

#include <pmud/perfevtsel.h>

enum {
	ROUNDS = 2000,
	FIELD_COUNT = PMUD_SEL_HOST_ONLY + 1
};

union reference {
	uint64_t value;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	struct {
		uint64_t event : 8, umask : 8, usr : 1, os : 1, edge : 1, pc : 1, interrupt : 1,
			res1 : 1, en : 1, inv : 1, cmask : 8, res2 : 32;
	} core;
	struct {
		uint64_t : 21, any : 1, : 10, in_tx : 1, in_txcp : 1, adaptive : 1, branch : 1,
			eq : 1, no_rdpmc : 1, : 2, umask2 : 8, : 16;
	} intel;
	struct {
		uint64_t : 32, event_high : 4, : 4, guest : 1, host : 1, : 22;
	} amd;
#else
	struct {
		uint64_t res2 : 32, cmask : 8, inv : 1, en : 1, res1 : 1, interrupt : 1, pc : 1,
			edge : 1, os : 1, usr : 1, umask : 8, event : 8;
	} core;
	struct {
		uint64_t : 16, umask2 : 8, : 2, no_rdpmc : 1, eq : 1, branch : 1, adaptive : 1,
			in_txcp : 1, in_tx : 1, : 10, any : 1, : 21;
	} intel;
	struct {
		uint64_t : 22, host : 1, guest : 1, : 4, event_high : 4, : 32;
	} amd;
#endif
};

static uint64_t reference_get(uint64_t value, int field)
{
	const union reference reg = { value };
	const uint64_t fields[FIELD_COUNT] = {
		[PMUD_SEL_EVENT_SELECT] = reg.core.event,
		[PMUD_SEL_UNIT_MASK] = reg.core.umask,
		[PMUD_SEL_USR] = reg.core.usr,
		[PMUD_SEL_OS] = reg.core.os,
		[PMUD_SEL_EDGE] = reg.core.edge,
		[PMUD_SEL_PC] = reg.core.pc,
		[PMUD_SEL_INT] = reg.core.interrupt,
		[PMUD_SEL_RES1] = reg.core.res1,
		[PMUD_SEL_EN] = reg.core.en,
		[PMUD_SEL_INV] = reg.core.inv,
		[PMUD_SEL_CNT_MASK] = reg.core.cmask,
		[PMUD_SEL_RES2] = reg.core.res2,
		[PMUD_SEL_ANY_THREAD] = reg.intel.any,
		[PMUD_SEL_IN_TX] = reg.intel.in_tx,
		[PMUD_SEL_IN_TXCP] = reg.intel.in_txcp,
		[PMUD_SEL_ADAPTIVE_PEBS] = reg.intel.adaptive,
		[PMUD_SEL_BRANCH_COUNTER] = reg.intel.branch,
		[PMUD_SEL_EQ] = reg.intel.eq,
		[PMUD_SEL_RDPMC_USER_DISABLE] = reg.intel.no_rdpmc,
		[PMUD_SEL_UNIT_MASK2] = reg.intel.umask2,
		[PMUD_SEL_EVENT_SELECT_HIGH] = reg.amd.event_high,
		[PMUD_SEL_GUEST_ONLY] = reg.amd.guest,
		[PMUD_SEL_HOST_ONLY] = reg.amd.host,
	};

	return fields[field];
}

static uint64_t reference_mask(int field)
{
	uint64_t mask = 0;

	for (uint64_t bit = 1; bit != 0; bit <<= 1)
		mask |= reference_get(bit, field) != 0 ? bit : 0;
	return mask;
}

static void every_field_reads_as_its_bit_field(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		const uint64_t reg = random_next(&seed);

		for (int field = 0; field < FIELD_COUNT; field++) {
			uint64_t value = 0;

			assert_int_equal(pmud_perfevtsel_get(reg, field, &value), 0);
			assert_int_equal(value, reference_get(reg, field));
		}
	}
}

static void setting_a_field_changes_its_bits_alone(void **state)
{
	uint64_t seed = 2;

	for (int field = 0; field < FIELD_COUNT; field++) {
		const uint64_t mask = reference_mask(field);

		for (int round = 0; round < ROUNDS; round++) {
			const uint64_t before = random_next(&seed);
			const uint64_t source = random_next(&seed);
			uint64_t reg = before;

			assert_int_equal(
				pmud_perfevtsel_set(&reg, field, reference_get(source, field)), 0);
			assert_int_equal(reg, (before & ~mask) | (source & mask));
		}
	}
}

static void a_value_too_wide_is_refused_and_changes_nothing(void **state)
{
	for (int field = 0; field < FIELD_COUNT; field++) {
		const uint64_t largest = reference_get(UINT64_MAX, field);
		uint64_t reg = 0x5300c0;

		assert_int_equal(pmud_perfevtsel_set(&reg, field, largest + 1), -ERANGE);
		assert_int_equal(pmud_perfevtsel_set(&reg, field, UINT64_MAX), -ERANGE);
		assert_int_equal(reg, 0x5300c0);
		assert_int_equal(pmud_perfevtsel_set(&reg, field, largest), 0);
	}
}

static void an_unknown_field_is_refused(void **state)
{
	const int next = FIELD_COUNT;
	uint64_t reg = 0;

	assert_int_equal(pmud_perfevtsel_get(0, next, &reg), -EINVAL);
	assert_int_equal(pmud_perfevtsel_set(&reg, next, 0), -EINVAL);
	assert_int_equal(pmud_perfevtsel_set(&reg, -1, 0), -EINVAL);
}

/* config_mask is what the kernel may keep of attr.config on that processor. */
static void check_round_trips(const char *cpu, uint64_t config_mask, bool amd)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	uint64_t seed = 3;

	assert_int_equal(pmud_encoder_new(cpu, SYSFS_WITHOUT_PMUS, &encoder, NULL), 0);
	for (int round = 0; round < ROUNDS; round++) {
		_cleanup_(pmud_event_list_freep) struct pmud_event_list *list = NULL;
		const union reference given = { random_next(&seed) };
		union reference expected = { given.value & config_mask };
		const bool one_side = amd && given.amd.guest != given.amd.host;
		struct perf_event_attr attr;
		uint64_t reg = 0;
		char text[64];

		snprintf(text, sizeof(text), "perfevtsel/%#" PRIx64 "/", given.value);
		if (!given.core.usr && !given.core.os) {
			assert_int_equal(pmud_encoder_encode(encoder, text, &list, NULL), -EINVAL);
			continue;
		}
		assert_int_equal(pmud_encoder_encode(encoder, text, &list, NULL), 0);
		assert_int_equal(pmud_event_attr(pmud_event_list_get(list, 0), &attr, sizeof(attr)),
		                 0);
		assert_int_equal(attr.type, PERF_TYPE_RAW);
		assert_int_equal(attr.config, expected.value);
		assert_int_equal(attr.exclude_user, !given.core.usr);
		assert_int_equal(attr.exclude_kernel, !given.core.os);
		assert_int_equal(attr.exclude_host, one_side && given.amd.guest);
		assert_int_equal(attr.exclude_guest, one_side && given.amd.host);

		expected.core.usr = given.core.usr;
		expected.core.os = given.core.os;
		expected.core.interrupt = 1;
		expected.core.en = 1;
		if (one_side) {
			expected.amd.guest = given.amd.guest;
			expected.amd.host = given.amd.host;
		}
		assert_int_equal(pmud_event_perfevtsel(pmud_event_list_get(list, 0), &reg), 0);
		assert_int_equal(reg, expected.value);
	}
}

static void an_intel_register_comes_back_as_the_kernel_would_program_it(void **state)
{
	/* X86_RAW_EVENT_MASK, with AnyThread, the two of TSX, EQ and UMASK2. */
	check_round_trips("GenuineIntel-6-8F", UINT64_C(0xff84ffff) | UINT64_C(0xff1300200000),
	                  false);
}

static void an_amd_register_comes_back_as_the_kernel_would_program_it(void **state)
{
	/* AMD64_RAW_EVENT_MASK. */
	check_round_trips("AuthenticAMD-25-11", UINT64_C(0xfff84ffff), true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_reads_as_its_bit_field),
		cmocka_unit_test(setting_a_field_changes_its_bits_alone),
		cmocka_unit_test(a_value_too_wide_is_refused_and_changes_nothing),
		cmocka_unit_test(an_unknown_field_is_refused),
		cmocka_unit_test(an_intel_register_comes_back_as_the_kernel_would_program_it),
		cmocka_unit_test(an_amd_register_comes_back_as_the_kernel_would_program_it),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
