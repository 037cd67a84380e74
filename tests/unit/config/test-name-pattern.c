/* Which cgroups the names and IDs of pods and containers select, and how they are shown. */
#include "tests/unit/support.h"

#include "lib/base/cleanup.h"
#include "lib/config/container-path.h"
#include "lib/config/match.h"

#define ID "87428fc522803d31065e7bce3cf03fe475096631e5e07bbd7a0fde60c4cf25c7"
#define UID "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
#define POD "/kubepods.slice/kubepods-pod0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0.slice"
#define APP POD "/cri-containerd-" ID ".scope"
#define DOCKER "/docker/" ID

static const struct container_names app = { .of = { "shop", "web-1", "app" } };
static const struct container_names sandbox = { .of = { "shop", "web-1" } };
static const struct container_names new_app = { .of = { "shop", "web-1" }, .is_pending = true };
static const struct container_names redis = { .of[NAME_CONTAINER] = "redis" };

static uint32_t try(const char *text, const char *path, const struct container_names *names)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};

	assert_int_equal(pattern_init(&pattern, pattern_guess_kind(text), text, NULL), 0);
	return pattern_match_named(&pattern, path, names) & ~(uint32_t)PATTERN_MAY_MATCH_BELOW;
}

static void a_pod_is_its_cgroup_and_its_children_and_no_deeper(void **state)
{
	assert_int_equal(try("pod:shop/web-*", POD, &app), PATTERN_MATCHES);
	assert_int_equal(try("pod:shop/web-*", APP, &app), PATTERN_MATCHES);
	assert_int_equal(try("pod:web-1", POD "/crio-conmon-" ID ".scope", &sandbox),
	                 PATTERN_MATCHES);
	assert_int_equal(try("pod:shop/web-*", APP "/inner", &app), 0);
	assert_int_equal(try("pod:*/*", "/kubepods.slice", &app), 0);
	assert_int_equal(try("pod:other/web-1", POD, &app), 0);
	assert_int_equal(try("pod:*/*", DOCKER, &redis), 0);
}

static void a_container_is_its_own_cgroup_alone(void **state)
{
	assert_int_equal(try("container:app", APP, &app), PATTERN_MATCHES);
	assert_int_equal(try("container:shop/*/app", APP, &app), PATTERN_MATCHES);
	assert_int_equal(try("container:app", POD, &app), 0);
	assert_int_equal(try("container:app", APP "/inner", &app), 0);
	assert_int_equal(try("container:*", APP, &sandbox), 0);
	assert_int_equal(try("pod:shop/web-1/87428fc52280", APP, &sandbox), PATTERN_MATCHES);
	assert_int_equal(try("pod:shop/web-1/87428fc52280", POD, &sandbox), 0);
	assert_int_equal(try("pod:shop/web-2/87428fc52280", APP, &sandbox), 0);
	assert_int_equal(try("pod:shop/web-1/87428fc52281", APP, &sandbox), 0);
	assert_int_equal(try("container:*/*/redis", DOCKER, &redis), 0);
}

static void an_id_needs_no_name(void **state)
{
	assert_int_equal(try(UID, POD, NULL), PATTERN_MATCHES);
	assert_int_equal(try("pod:" UID, APP, NULL), PATTERN_MATCHES);
	assert_int_equal(try("87428fc52280", DOCKER, NULL), PATTERN_MATCHES);
	assert_int_equal(try("container:" ID, APP, NULL), PATTERN_MATCHES);
	assert_int_equal(try("87428fc5228", DOCKER, NULL), 0);
	assert_int_equal(try("87428fc52281", DOCKER, NULL), 0);
	assert_int_equal(try(ID, "/machine.slice/libpod-conmon-" ID ".scope", NULL), 0);
}

static void only_a_name_that_could_decide_is_awaited(void **state)
{
	assert_int_equal(try("container:app", APP, &new_app), PATTERN_AWAITS_NAME);
	assert_int_equal(try("container:other/*/app", APP, &new_app), 0);
	assert_int_equal(try("pod:shop/*", APP, &new_app), PATTERN_MATCHES);
}

static void a_profile_must_give_a_pods_namespace(void **state)
{
	static const char *const wrong[] = { "web", "shop/", "/web", "a/b/c" };

	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++) {
		_cleanup_(pattern_deinit) struct pattern pattern = {};

		assert_int_equal(pattern_init(&pattern, PATTERN_POD_CGROUP, wrong[i], NULL),
		                 -EINVAL);
	}
}

static void check_label(const char *path, const struct container_names *names, const char *expected)
{
	_cleanup_(buffer_deinit) struct buffer label = {};

	container_path_write_label(&label, path, names);
	assert_string_equal(buffer_text(&label), expected);
}

static void a_label_keeps_the_cgroups_of_one_pod_apart(void **state)
{
	check_label(POD, &sandbox, "pod:shop/web-1");
	check_label(APP, &sandbox, "pod:shop/web-1/87428fc52280");
	check_label(APP, &app, "container:shop/web-1/app");
	check_label(DOCKER "/init.scope", &redis, "container:redis/init.scope");
	check_label(DOCKER, NULL, DOCKER);
}

static void names_of_any_bytes_come_back_from_their_encoding(void **state)
{
	const struct container_names odd = { .of = { "%41", "\xff\n\"", "\\", "a/b:1" } };
	_cleanup_(container_names_deinit) struct container_names decoded = {};
	_cleanup_(buffer_deinit) struct buffer text = {};

	container_names_encode(&text, &odd);
	assert_int_equal(container_names_decode(&decoded, buffer_text(&text)), 0);
	for (size_t i = 0; i < N_CONTAINER_NAMES; i++)
		assert_string_equal(decoded.of[i], odd.of[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pod_is_its_cgroup_and_its_children_and_no_deeper),
		cmocka_unit_test(a_container_is_its_own_cgroup_alone),
		cmocka_unit_test(an_id_needs_no_name),
		cmocka_unit_test(only_a_name_that_could_decide_is_awaited),
		cmocka_unit_test(a_profile_must_give_a_pods_namespace),
		cmocka_unit_test(a_label_keeps_the_cgroups_of_one_pod_apart),
		cmocka_unit_test(names_of_any_bytes_come_back_from_their_encoding),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
