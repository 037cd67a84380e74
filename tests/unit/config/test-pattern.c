/* Which cgroups a path glob, a unit name and an exclusion select. */
#include "tests/unit/support.h"

#include "lib/base/cleanup.h"
#include "lib/config/match.h"

static uint32_t try_pattern(enum pattern_kind kind, const char *text, const char *path)
{
	struct pattern pattern = {};

	assert_int_equal(pattern_init(&pattern, kind, text, NULL), 0);

	const uint32_t result = pattern_match(&pattern, path);

	pattern_deinit(&pattern);
	return result;
}

static bool path_matches(const char *text, const char *path)
{
	return try_pattern(PATTERN_PATH, text, path) & PATTERN_MATCHES;
}

static bool unit_matches(const char *text, const char *path)
{
	return try_pattern(PATTERN_UNIT, text, path) & PATTERN_MATCHES;
}

static void a_star_stays_inside_one_component(void **state)
{
	assert_true(path_matches("/a/web*.service", "/a/web.service"));
	assert_true(path_matches("/a/web*.service", "/a/web-1.service"));
	assert_false(path_matches("/a/web*.service", "/a/web/x.service"));
	assert_false(path_matches("/a/*", "/a"));
	assert_false(path_matches("/a/*", "/a/b/c"));
}

static void two_stars_are_zero_or_more_components(void **state)
{
	assert_true(path_matches("/a/**/z", "/a/z"));
	assert_true(path_matches("/a/**/z", "/a/b/z/c/z"));
	assert_true(path_matches("/a/**", "/a"));
	assert_true(path_matches("/**", "/"));
	assert_false(path_matches("/a/**/z", "/a/z/b"));
	assert_false(path_matches("/a/**", "/ab"));
}

static void the_root_matches_itself_alone(void **state)
{
	assert_true(path_matches("/", "/"));
	assert_false(path_matches("/", "/a"));
}

static void spare_slashes_and_dots_mean_nothing(void **state)
{
	assert_true(path_matches("//a/./b/", "/a/b"));
}

static void a_backslash_is_literal(void **state)
{
	assert_true(path_matches("/a\\x2db*", "/a\\x2db.slice"));
	assert_false(path_matches("/a\\x2db*", "/ax2db.slice"));
	assert_false(path_matches("/a\\x2db", "/a-b"));
}

static void a_name_with_brackets_matches_itself(void **state)
{
	assert_true(path_matches("/job[12]", "/job[12]"));
	assert_true(path_matches("/job[12]", "/job2"));
}

static void a_percent_escape_stands_for_its_byte(void **state)
{
	assert_true(path_matches("/caf%E9", "/caf\xe9"));
	assert_true(path_matches("/%2541", "/%41"));
	assert_true(path_matches("/100%", "/100%"));
	assert_false(path_matches("/a%2Fb", "/a/b"));
}

static void an_escaped_wildcard_is_literal(void **state)
{
	assert_true(path_matches("/br%5B1%5D", "/br[1]"));
	assert_false(path_matches("/br%5B1%5D", "/br1"));
	assert_true(path_matches("/a%2A*", "/a*b"));
	assert_false(path_matches("/a%2A*", "/ab"));
	assert_true(path_matches("/a%3F", "/a?"));
	assert_false(path_matches("/a%3F", "/ab"));
	assert_true(path_matches("/%2A%2A", "/**"));
	assert_false(path_matches("/%2A%2A", "/a"));
	assert_true(path_matches("/[a%5D%2Dz]", "/]"));
	assert_false(path_matches("/[a%2Dz]", "/b"));
	assert_true(path_matches("/a%5C*", "/a\\b"));
	assert_true(path_matches("/%252A", "/%2A"));
	assert_true(unit_matches("a%2A", "/a*.service"));
	assert_false(unit_matches("a%2A", "/ab.service"));
}

static void a_unit_matches_only_beneath_slices(void **state)
{
	assert_true(unit_matches("db@*.service", "/system.slice/system-db.slice/db@1.service"));
	assert_true(unit_matches("init.scope", "/init.scope"));
	assert_false(unit_matches("db.service", "/user.slice/user@1.service/app.slice/db.service"));
	assert_false(unit_matches("db.service", "/docker/db.service"));
	assert_false(unit_matches("db.service", "/system.slice/db.service/child"));
	assert_false(unit_matches("*", "/system.slice/directory"));
}

static void a_unit_without_a_suffix_is_a_service(void **state)
{
	assert_true(unit_matches("nginx", "/system.slice/nginx.service"));
	assert_false(unit_matches("nginx", "/system.slice/nginx.scope"));
}

static void a_unit_is_found_under_systemds_underscore(void **state)
{
	assert_true(unit_matches("cpu.service", "/system.slice/_cpu.service"));
}

static void a_subtree_that_cannot_match_is_not_searched(void **state)
{
	assert_int_equal(try_pattern(PATTERN_PATH, "/a/*/c", "/a/b"), PATTERN_MAY_MATCH_BELOW);
	assert_int_equal(try_pattern(PATTERN_PATH, "/a/*/c", "/a/b/c"), PATTERN_MATCHES);
	assert_int_equal(try_pattern(PATTERN_PATH, "/a/*/c", "/b"), 0);
	assert_int_equal(try_pattern(PATTERN_UNIT, "x", "/a.slice"), PATTERN_MAY_MATCH_BELOW);
	assert_int_equal(try_pattern(PATTERN_UNIT, "x", "/a.slice/y.service"), 0);
}

/* The definition, with a letter for each component: '*' is any one, and '+' any number. */
static bool reference_matches(const char *globs, const char *names)
{
	if (*globs == '+')
		return reference_matches(globs + 1, names) ||
		       (*names != '\0' && reference_matches(globs, names + 1));
	if (*globs == '\0' || *names == '\0')
		return *globs == *names;
	return (*globs == '*' || *globs == *names) && reference_matches(globs + 1, names + 1);
}

static void random_path(uint64_t *seed, const char *alphabet, char *letters, char *path)
{
	path = stpcpy(path, "/");
	for (uint64_t n = random_below(seed, 7); n > 0; n--) {
		const char letter = alphabet[random_below(seed, strlen(alphabet))];

		*letters++ = letter;
		path += letter == '+' ? sprintf(path, "**/") : sprintf(path, "%c/", letter);
	}
	*letters = '\0';
}

static void random_globs_agree_with_a_backtracking_matcher(void **state)
{
	uint64_t seed = 5;

	for (int round = 0; round < 20000; round++) {
		char globs[8];
		char names[8];
		char text[32];
		char path[32];

		random_path(&seed, "ab*+", globs, text);
		random_path(&seed, "ab", names, path);
		require(path_matches(text, path) == reference_matches(globs, names), "%s on %s",
		        text, path);
	}
}

static void many_double_stars_do_not_take_exponential_time(void **state)
{
	char text[1024];
	char path[1024];
	char *text_end = text;
	char *path_end = path;

	for (int i = 0; i < 100; i++) {
		text_end = stpcpy(text_end, "/**/a");
		path_end = stpcpy(path_end, "/a/a/a");
	}
	assert_true(path_matches(text, path));
	stpcpy(text_end, "/b");
	assert_false(path_matches(text, path));
}

static void an_escape_counts_as_one_byte_of_the_length(void **state)
{
	static char text[3 * PATTERN_LENGTH_MAX + 2];
	static char path[PATTERN_LENGTH_MAX + 1];
	struct pattern pattern = {};
	char *end = text;

	for (size_t i = 0; i < PATTERN_LENGTH_MAX; i++) {
		path[i] = i % 256 == 0 ? '/' : '\xff';
		end = stpcpy(end, i % 256 == 0 ? "/" : "%FF");
	}
	assert_true(path_matches(text, path));
	stpcpy(end, "a");
	assert_int_equal(pattern_init(&pattern, PATTERN_PATH, text, NULL), -E2BIG);
}

static void an_exclusion_removes_what_it_names_and_no_more(void **state)
{
	const struct ini_entry all = { .value = "/system.slice/**" };
	const struct ini_entry some = { .value = "/system.slice/a.service\nb.service" };
	struct diagnostics diagnostics = {};
	struct match match = {};

	match_add_selectors(&match, SELECTOR_EXCLUDE, &some, &diagnostics);
	match_add_selectors(&match, SELECTOR_CGROUP, &all, &diagnostics);
	assert_int_equal(diagnostics.count, 0);
	assert_false(match_cgroup(&match, "/system.slice/a.service") & PATTERN_MATCHES);
	assert_false(match_cgroup(&match, "/system.slice/b.service") & PATTERN_MATCHES);
	assert_true(match_cgroup(&match, "/system.slice/c.service") & PATTERN_MATCHES);
	assert_true(match_cgroup(&match, "/system.slice/a.service/child") & PATTERN_MATCHES);
	match_deinit(&match);
}

static bool may_nest(const char *text)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};

	assert_int_equal(pattern_init(&pattern, pattern_guess_kind(text), text, NULL), 0);
	return pattern_may_nest(&pattern);
}

static void only_two_stars_and_a_glob_of_slices_can_match_within_a_match(void **state)
{
	assert_true(may_nest("/a/**") && may_nest("*.slice"));
	assert_false(may_nest("/a/*") || may_nest("a.slice") || may_nest("*.service"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_star_stays_inside_one_component),
		cmocka_unit_test(two_stars_are_zero_or_more_components),
		cmocka_unit_test(the_root_matches_itself_alone),
		cmocka_unit_test(spare_slashes_and_dots_mean_nothing),
		cmocka_unit_test(a_backslash_is_literal),
		cmocka_unit_test(a_name_with_brackets_matches_itself),
		cmocka_unit_test(a_percent_escape_stands_for_its_byte),
		cmocka_unit_test(an_escaped_wildcard_is_literal),
		cmocka_unit_test(a_unit_matches_only_beneath_slices),
		cmocka_unit_test(a_unit_without_a_suffix_is_a_service),
		cmocka_unit_test(a_unit_is_found_under_systemds_underscore),
		cmocka_unit_test(a_subtree_that_cannot_match_is_not_searched),
		cmocka_unit_test(random_globs_agree_with_a_backtracking_matcher),
		cmocka_unit_test(many_double_stars_do_not_take_exponential_time),
		cmocka_unit_test(an_escape_counts_as_one_byte_of_the_length),
		cmocka_unit_test(an_exclusion_removes_what_it_names_and_no_more),
		cmocka_unit_test(only_two_stars_and_a_glob_of_slices_can_match_within_a_match),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
