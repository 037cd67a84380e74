/* The encoder as a program that links libpmud sees it. */
#include "tests/unit/support.h"

#include <linux/perf_event.h>
#include <pmud/event.h>

static int try_encode(const char *text, struct pmud_event_list **ret, struct pmud_error *error)
{
	struct pmud_encoder *encoder = NULL;

	assert_int_equal(pmud_encoder_new("GenuineIntel-6-F", SYSFS_WITHOUT_PMUS, &encoder, NULL),
	                 0);

	const int r = pmud_encoder_encode(encoder, text, ret, error);

	pmud_encoder_free(encoder);
	return r;
}

static struct pmud_event_list *encode(const char *text)
{
	struct pmud_event_list *list = NULL;
	struct pmud_error error;

	require(try_encode(text, &list, &error) == 0, "%s", error.message);
	return list;
}

static void a_list_gives_names_and_leaders_in_order(void **state)
{
	static const char *const names[] = { "cs", "cycles", "retired", "r1c2:u" };
	static const size_t leaders[] = { 0, 1, 1, 3 };
	struct pmud_event_list *list = encode("cs,{cycles,cpu/event=0xc0,name=retired/},r1c2:u");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_string_equal(pmud_event_name(pmud_event_list_get(list, i)), names[i]);
		assert_int_equal(pmud_event_leader(pmud_event_list_get(list, i)), leaders[i]);
	}
	assert_null(pmud_event_list_get(list, ARRAY_SIZE(names)));
	pmud_event_list_free(list);
}

static void the_attr_holds_the_event_and_nothing_else(void **state)
{
	struct pmud_event_list *list = encode("instructions:u");
	struct perf_event_attr expected;
	struct perf_event_attr attr;

	memset(&expected, 0, sizeof(expected));
	expected.size = sizeof(expected);
	expected.type = PERF_TYPE_HARDWARE;
	expected.config = PERF_COUNT_HW_INSTRUCTIONS;
	expected.exclude_kernel = 1;
	expected.exclude_hv = 1;

	memset(&attr, 0xff, sizeof(attr));
	assert_int_equal(pmud_event_attr(pmud_event_list_get(list, 0), &attr, sizeof(attr)), 0);
	assert_memory_equal(&attr, &expected, sizeof(attr));
	pmud_event_list_free(list);
}

static void an_older_or_newer_attr_is_filled_to_its_own_size(void **state)
{
	static const size_t sizes[] = { PERF_ATTR_SIZE_VER1, 256 };
	struct pmud_event_list *list = encode("r1c2");

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		union {
			struct perf_event_attr attr;
			uint8_t bytes[512];
		} room;

		memset(&room, 0xff, sizeof(room));
		assert_int_equal(
			pmud_event_attr(pmud_event_list_get(list, 0), &room.attr, sizes[i]), 0);
		assert_int_equal(room.attr.size, sizes[i]);
		assert_int_equal(room.attr.config, 0x1c2);
		assert_int_equal(room.bytes[sizes[i] - 1], 0);
		assert_int_equal(room.bytes[sizes[i]], 0xff);
	}
	pmud_event_list_free(list);
}

static void an_attr_without_room_for_config2_is_refused(void **state)
{
	struct pmud_event_list *list = encode("cycles");
	struct perf_event_attr attr;

	assert_int_equal(pmud_event_attr(pmud_event_list_get(list, 0), &attr, PERF_ATTR_SIZE_VER0),
	                 -EINVAL);
	pmud_event_list_free(list);
}

static void a_generic_event_names_no_register(void **state)
{
	struct pmud_event_list *list = encode("cycles");
	uint64_t reg = 0;

	assert_int_equal(pmud_event_perfevtsel(pmud_event_list_get(list, 0), &reg), -ENODATA);
	pmud_event_list_free(list);
}

static void warnings_end_with_null(void **state)
{
	struct pmud_event_list *list = encode("r800c0");
	const struct pmud_event *event = pmud_event_list_get(list, 0);

	assert_contains(pmud_event_warning(event, 0), "pin control");
	assert_null(pmud_event_warning(event, 1));
	pmud_event_list_free(list);
}

static void one_bad_event_fails_the_whole_list(void **state)
{
	struct pmud_event_list *list = NULL;
	struct pmud_error error;

	assert_int_equal(try_encode("cycles,instrutcions", &list, &error), -ENOENT);
	assert_contains(error.message, "did you mean 'instructions'");
	assert_null(list);
}

static void a_bad_model_or_tree_gives_no_encoder(void **state)
{
	struct pmud_encoder *encoder = NULL;

	assert_int_equal(pmud_encoder_new("Pentium", NULL, &encoder, NULL), -EINVAL);
	assert_int_equal(pmud_encoder_new(NULL, "/dev/null", &encoder, NULL), -ENOTDIR);
	assert_null(encoder);
}

static void scrambled_text_gives_events_or_a_reason(void **state)
{
	static const char *const pieces[] = { "cycles", "cpu",    "perfevtsel", "/",  "/", ",",
		                              "{",      "}",      ":",          "::", "u", "=",
		                              "name=",  "event=", "0x5300c0",   "r1", "'", " ",
		                              "core",   "\xff",   "." };
	size_t accepted = 0;
	uint64_t seed = 4;

	for (int round = 0; round < 1500; round++) {
		struct pmud_event_list *list = NULL;
		struct pmud_error error = {};
		char text[128] = "";
		char *end = text;

		for (uint64_t n = random_below(&seed, 9); n > 0; n--)
			end = stpcpy(end, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
		if (try_encode(text, &list, &error) == 0) {
			assert_non_null(pmud_event_list_get(list, 0));
			accepted++;
		} else {
			require(error.message[0] != '\0', "'%s' fails with no reason", text);
		}
		pmud_event_list_free(list);
	}
	assert_true(accepted > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_gives_names_and_leaders_in_order),
		cmocka_unit_test(the_attr_holds_the_event_and_nothing_else),
		cmocka_unit_test(an_older_or_newer_attr_is_filled_to_its_own_size),
		cmocka_unit_test(an_attr_without_room_for_config2_is_refused),
		cmocka_unit_test(a_generic_event_names_no_register),
		cmocka_unit_test(warnings_end_with_null),
		cmocka_unit_test(one_bad_event_fails_the_whole_list),
		cmocka_unit_test(a_bad_model_or_tree_gives_no_encoder),
		cmocka_unit_test(scrambled_text_gives_events_or_a_reason),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
