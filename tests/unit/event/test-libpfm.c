/* libpfm4's names through our encoder, against the registers that libpfm4 itself would program. */
#include "tests/unit/support.h"

#include "lib/base/buffer.h"
#include "lib/event/encoder.h"
#include "lib/event/libpfm-models.h"

#include <perfmon/pfmlib.h>
#include <pmud/perfevtsel.h>

struct census {
	struct pmud_encoder *encoder;
	size_t events;
	size_t masks;
	size_t compared;
	size_t mended;
	size_t with_second_register;
	/* Mostly events that need a unit mask, and masks that need a modifier. */
	size_t refused_by_both;
};

static struct pmud_encoder *encoder_for(const char *cpu)
{
	_cleanup_(pmud_event_list_freep) struct pmud_event_list *list = NULL;
	struct pmud_encoder *encoder = NULL;

	assert_int_equal(pmud_encoder_new(cpu, SYSFS_WITHOUT_PMUS, &encoder, NULL), 0);
	/* This starts libpfm4 as the product does, with every model switched on. */
	assert_int_equal(pmud_encoder_encode(encoder, "perf::task-clock", &list, NULL), 0);
	return encoder;
}

static void need_x86_models(void)
{
#if !defined(__x86_64__) && !defined(__i386__)
	/* libpfm4 is built with the models of its own architecture only. */
	skip();
#endif
}

static bool get_model(int id, pfm_pmu_info_t *ret)
{
	*ret = (pfm_pmu_info_t){ .size = sizeof(*ret) };
	return pfm_get_pmu_info(id, ret) == PFM_SUCCESS;
}

static pfm_pmu_info_t find_model(const char *name)
{
	pfm_pmu_info_t model = {};
	int id = 0;

	while (id < PFM_PMU_MAX && !(get_model(id, &model) && text_equal(model.name, name)))
		id++;
	require(id < PFM_PMU_MAX, "libpfm4 has no model %s", name);
	return model;
}

static pfm_event_info_t event_info(int index)
{
	pfm_event_info_t info = { .size = sizeof(info) };

	assert_int_equal(pfm_get_event_info(index, PFM_OS_NONE, &info), PFM_SUCCESS);
	return info;
}

static uint64_t through_fields(uint64_t reg)
{
	uint64_t rebuilt = 0;

	for (int field = PMUD_SEL_EVENT_SELECT; field <= PMUD_SEL_RES2; field++) {
		uint64_t value = 0;

		assert_int_equal(pmud_perfevtsel_get(reg, field, &value), 0);
		assert_int_equal(pmud_perfevtsel_set(&rebuilt, field, value), 0);
	}
	return rebuilt;
}

static void check_encoding(const struct pmud_encoder *encoder, const char *text, uint64_t expected,
                           uint64_t expected_second)
{
	_cleanup_(pmud_event_list_freep) struct pmud_event_list *list = NULL;
	struct pmud_error error;
	struct perf_event_attr attr;
	uint64_t reg = 0;

	require(pmud_encoder_encode(encoder, text, &list, &error) == 0, "%s", error.message);
	assert_int_equal(pmud_event_attr(pmud_event_list_get(list, 0), &attr, sizeof(attr)), 0);

	/* Event 0 stands for a fixed counter, which has no such register. libpfm4 makes one up. */
	if (pmud_event_perfevtsel(pmud_event_list_get(list, 0), &reg) < 0) {
		assert_int_equal(attr.config & 0xff, 0);
		reg = attr.config | 0x530000;
	}
	require(reg == expected && attr.config1 == expected_second,
	        "%s: %#" PRIx64 " and %#" PRIx64 ", not %#" PRIx64 " and %#" PRIx64, text, reg,
	        (uint64_t)attr.config1, expected, expected_second);
	assert_false(attr.exclude_guest);
}

static void compare(struct census *census, const char *text)
{
	_cleanup_(pmud_event_list_freep) struct pmud_event_list *list = NULL;
	uint64_t codes[4] = {};
	pfm_pmu_encode_arg_t argument = { .codes = codes,
		                          .count = ARRAY_SIZE(codes),
		                          .size = sizeof(argument) };
	char whole[64];

	if (pfm_get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &argument) !=
	    PFM_SUCCESS) {
		require(pmud_encoder_encode(census->encoder, text, &list, NULL) < 0,
		        "%s is taken, but libpfm4 refuses it", text);
		census->refused_by_both++;
		return;
	}
	assert_int_equal(pmud_encoder_encode(census->encoder, text, &list, NULL), 0);
	/* test_tables.py compares those whose code pmud corrects with Intel's tables. */
	if (list->events[0].source != EVENT_SOURCE_LIBPFM)
		census->mended++;
	else
		check_encoding(census->encoder, text, codes[0], argument.count > 1 ? codes[1] : 0);
	snprintf(whole, sizeof(whole), "perfevtsel/%#" PRIx64 "/", through_fields(codes[0]));
	check_encoding(census->encoder, whole, codes[0], 0);
	census->compared++;
	census->with_second_register += argument.count > 1;
}

static void compare_masks(struct census *census, const char *model, const pfm_event_info_t *event)
{
	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		const size_t refused = census->refused_by_both;
		char text[256];

		assert_int_equal(pfm_get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask),
		                 PFM_SUCCESS);
		if (mask.type != PFM_ATTR_UMASK)
			continue;
		census->masks++;
		snprintf(text, sizeof(text), "%s::%s:%s", model, event->name, mask.name);
		compare(census, text);
		if (census->refused_by_both == refused)
			continue;
		snprintf(text, sizeof(text), "%s::%s:%s:ldlat=30", model, event->name, mask.name);
		census->refused_by_both = refused;
		compare(census, text);
	}
}

static struct census compare_model(const char *name, const char *cpu)
{
	need_x86_models();

	struct census census = { .encoder = encoder_for(cpu) };

	for (int i = find_model(name).first_event; i >= 0; i = pfm_get_event_next(i)) {
		const pfm_event_info_t event = event_info(i);
		char text[256];

		census.events++;
		snprintf(text, sizeof(text), "%s::%s", name, event.name);
		compare(&census, text);
		compare_masks(&census, name, &event);
	}
	pmud_encoder_free(TAKE(census.encoder));
	printf("# %s: %zu events and %zu unit masks; %zu compared, %zu with a second register; %zu "
	       "refused by both\n",
	       name, census.events, census.masks, census.compared, census.with_second_register,
	       census.refused_by_both);
	assert_true(census.compared >= census.masks);
	assert_in_range(census.mended, 0, 20);
	return census;
}

static void every_core_2_event_gives_libpfm4s_register(void **state)
{
	const struct census census = compare_model("core", "GenuineIntel-6-F");

	assert_true(census.events >= 100 && census.masks >= 250);
}

static void every_skylake_event_gives_libpfm4s_registers(void **state)
{
	const struct census census = compare_model("skl", "GenuineIntel-6-5E");

	assert_true(census.events >= 60 && census.masks >= 300 &&
	            census.with_second_register >= 30);
}

static void every_sapphire_rapids_event_gives_libpfm4s_registers(void **state)
{
	const struct census census = compare_model("spr", "GenuineIntel-6-8F");

	assert_true(census.events >= 60 && census.masks >= 300 &&
	            census.with_second_register >= 30);
}

static void every_zen_4_event_gives_libpfm4s_register(void **state)
{
	const struct census census = compare_model("amd64_fam19h_zen4", "AuthenticAMD-25-11");

	assert_true(census.events >= 50 && census.masks >= 100);
}

static void modifiers_give_libpfm4s_register(void **state)
{
	static const char *const events[] = { "core::RS_UOPS_DISPATCHED", "skl::UOPS_ISSUED:ANY",
		                              "skl::UOPS_ISSUED.ANY", "spr::BR_INST_RETIRED:COND" };
	static const char *const thresholds[] = { "",        ":c=1",         ":c=255", ":c=256",
		                                  ":c=1:i",  ":c=2:i=1:e=1", ":e:c=1", ":t=1",
		                                  ":intx=1", ":intx:intxcp" };
	static const char *const modes[] = { "",         ":u",     ":k",       ":u:k",
		                             ":u=1",     ":k=1",   ":u=0:k=1", ":u=1:k",
		                             ":u=1:k=0", ":u=0:k", ":k=1:u" };

	need_x86_models();

	struct census census = { .encoder = encoder_for("GenuineIntel-6-5E") };

	for (size_t e = 0; e < ARRAY_SIZE(events); e++) {
		for (size_t i = 0; i < ARRAY_SIZE(thresholds) * ARRAY_SIZE(modes); i++) {
			char text[128];

			snprintf(text, sizeof(text), "%s%s%s", events[e],
			         thresholds[i / ARRAY_SIZE(modes)], modes[i % ARRAY_SIZE(modes)]);
			compare(&census, text);
		}
	}
	pmud_encoder_free(census.encoder);
	assert_true(census.compared >= 200 && census.refused_by_both >= 30);
}

static struct perf_event_attr attr_of(const struct pmud_encoder *encoder, const char *text)
{
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	struct pmud_error error = {};
	size_t offset = 0;

	require(encoder_append(encoder, text, &list, &offset, &error) >= 0, "%s", error.message);
	require(list.events[0].failure == 0, "%s", list.events[0].failure_reason);
	return list.events[0].attr;
}

static void a_switch_that_is_off_is_not_taken_for_on(void **state)
{
	static const struct {
		const char *text;
		bool guest;
		bool host;
		bool kernel;
	} rows[] = {
		{ "skl::INST_RETIRED", true, true, true },
		{ "skl::INST_RETIRED:mg", true, false, true },
		{ "skl::INST_RETIRED:mg=0", false, true, true },
		{ "skl::INST_RETIRED.ANY_P.MH=n", true, false, true },
		{ "skl::INST_RETIRED:k=0:u=1:mg=0:mh=1", false, true, false },
		{ "skl::INST_RETIRED:mg=1:mh=1:u=y:k=1", true, true, true },
	};

	need_x86_models();

	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder =
		encoder_for("GenuineIntel-6-5E");

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct perf_event_attr attr = attr_of(encoder, rows[i].text);

		require(attr.exclude_guest != rows[i].guest && attr.exclude_host != rows[i].host &&
		                attr.exclude_kernel != rows[i].kernel && !attr.exclude_user,
		        "%s", rows[i].text);
	}
}

static void what_libpfm4_would_overrun_or_ignore_is_refused(void **state)
{
	static const struct {
		const char *event;
		const char *attribute;
		size_t times;
		const char *reason;
	} rows[] = {
		{ "skl::INST_RETIRED", ":ANY_P", 70, "more than 48" },
		{ "skl::L2_RQSTS", ".MISS", 150, "more than 48" },
		/* It stands for 16 others. */
		{ "slm::OFFCORE_RESPONSE_0", ":any_request", 6, "more than 48" },
		{ "skl::INST_RETIRED", ":cpu=1", 1, "leave out cpu=" },
	};

	need_x86_models();

	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder =
		encoder_for("GenuineIntel-6-5E");

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		_cleanup_(buffer_deinit) struct buffer text = {};
		struct pmud_event_list *list = NULL;
		struct pmud_error error = {};

		buffer_puts(&text, rows[i].event);
		for (size_t n = 0; n < rows[i].times; n++)
			buffer_puts(&text, rows[i].attribute);
		assert_int_equal(pmud_encoder_encode(encoder, buffer_text(&text), &list, &error),
		                 -EINVAL);
		assert_contains(error.message, rows[i].reason);
	}
	attr_of(encoder, "skl::OFFCORE_RESPONSE_0:ANY_REQUEST:L3_MISS:SNP_ANY:u=1:k=1:e=0:i=0:c=0");
}

static void every_model_that_we_choose_is_a_core_model_of_libpfm4(void **state)
{
	static const char *const vendors[] = { "GenuineIntel", "AuthenticAMD" };
	_cleanup_(text_list_deinit) struct text_list seen = {};

	need_x86_models();
	pmud_encoder_free(encoder_for(NULL));
	for (unsigned i = 0; i < 2 * 32 * 256 * 2; i++) {
		struct cpu_model cpu;
		char name[64];

		snprintf(name, sizeof(name), "%s-%u-%X-%X", vendors[i % 2], i / 2 % 32,
		         i / 64 % 256, i / 16384 * 7);
		assert_int_equal(cpu_model_parse(name, &cpu, NULL), 0);

		const char *model = libpfm_model_for(&cpu);

		if (!model || text_list_contains(&seen, model))
			continue;
		assert_int_equal(find_model(model).type, PFM_PMU_TYPE_CORE);
		assert_int_equal(libpfm_model_vendor(model), cpu.vendor);
		assert_int_equal(text_list_add(&seen, "%s", model), 0);
	}
	assert_true(seen.count >= 37);

	/* No processor selects this one, but a name may. */
	assert_int_equal(find_model("ix86arch").type, PFM_PMU_TYPE_CORE);
}

static void every_model_of_libpfm4_gives_an_encoding_or_a_reason(void **state)
{
	_cleanup_(pmud_encoder_freep) struct pmud_encoder *encoder = encoder_for(NULL);
	size_t encoded = 0;

	for (int id = 0; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t model;

		if (!get_model(id, &model))
			continue;

		/* The kernel's own model lists every tracepoint, and an uncore one is refused
		 * whole. */
		int left = model.type == PFM_PMU_TYPE_CORE ? INT32_MAX : 3;

		for (int i = model.first_event; i >= 0 && left-- > 0; i = pfm_get_event_next(i)) {
			_cleanup_(pmud_event_list_freep) struct pmud_event_list *list = NULL;
			const pfm_event_info_t event = event_info(i);
			struct pmud_error error = {};
			char text[256];

			snprintf(text, sizeof(text), "%s::%s", model.name, event.name);
			if (pmud_encoder_encode(encoder, text, &list, &error) < 0) {
				assert_contains(error.message, model.name);
				continue;
			}
			assert_int_not_equal(model.type, PFM_PMU_TYPE_UNCORE);
			encoded++;
		}
	}
#ifndef __s390x__
	/* There libpfm4 knows only the host's own counters, and an emulator has none. */
	assert_true(encoded >= 100);
#endif
}

static void the_environment_is_left_as_it_was(void **state)
{
	pmud_encoder_free(encoder_for(NULL));
	assert_null(getenv("LIBPFM_ENCODE_INACTIVE"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_core_2_event_gives_libpfm4s_register),
		cmocka_unit_test(every_skylake_event_gives_libpfm4s_registers),
		cmocka_unit_test(every_sapphire_rapids_event_gives_libpfm4s_registers),
		cmocka_unit_test(every_zen_4_event_gives_libpfm4s_register),
		cmocka_unit_test(modifiers_give_libpfm4s_register),
		cmocka_unit_test(a_switch_that_is_off_is_not_taken_for_on),
		cmocka_unit_test(what_libpfm4_would_overrun_or_ignore_is_refused),
		cmocka_unit_test(every_model_that_we_choose_is_a_core_model_of_libpfm4),
		cmocka_unit_test(every_model_of_libpfm4_gives_an_encoding_or_a_reason),
		cmocka_unit_test(the_environment_is_left_as_it_was),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	unsetenv("LIBPFM_ENCODE_INACTIVE");
	unsetenv("LIBPFM_FORCE_PMU");
	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
