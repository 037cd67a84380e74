/* What is said of a sampling section when a profile is checked for another host. */
#include "tests/unit/support.h"

#include "lib/config/profile.h"

/* warning is a part of the one warning that is expected, or NULL for none. */
static void check(const char *cpu, const char *section, const char *warning)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = NULL;
	_cleanup_(diagnostics_deinit) struct diagnostics diagnostics = {};
	_cleanup_free_ char *text = text_format("[Match]\nCGroup=/a\n%s", section);

	assert_int_equal(encoder_new_offline(cpu, NULL, &encoder, NULL), 0);
	profile_unref(profile_parse("test.conf", text, encoder, &diagnostics));
	assert_int_equal(diagnostics.count, warning ? 1 : 0);
	assert_int_equal(diagnostics.worst, SEVERITY_WARNING);
	if (warning)
		assert_contains(diagnostics.items[0].message, warning);
}

static void zen_2_records_no_branches(void **state)
{
	check("AuthenticAMD-23-31", "[Branches]", "cannot run on AuthenticAMD-23-31");
	check("AuthenticAMD-23-31", "[Stacks]", NULL);
}

static void zen_3_records_branches_only_with_brs(void **state)
{
	check("AuthenticAMD-25-1", "[Branches]", "only with the event branch-brs");
	check("AuthenticAMD-25-1", "[Branches]\nEvent=cycles", "only with the event branch-brs");
}

static void zen_4_and_skylake_have_an_lbr(void **state)
{
	check("AuthenticAMD-25-11", "[Branches]", NULL);
	check("GenuineIntel-6-55", "[Branches]", NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(zen_2_records_no_branches),
		cmocka_unit_test(zen_3_records_branches_only_with_brs),
		cmocka_unit_test(zen_4_and_skylake_have_an_lbr),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
