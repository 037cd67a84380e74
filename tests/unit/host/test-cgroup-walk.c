/* The walk over cgroups, on a temporary tree of plain directories. */
#include "tests/unit/support.h"

#include "daemon/host/cgroup-walk.h"
#include "lib/base/buffer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct fixture {
	char directory[32];
	struct cgroupfs hierarchy;
	struct cgroup_visitor visitor;
	/* The callbacks so far: "+PATH " for enter and "-PATH " for leave. */
	struct buffer calls;
	/* The paths that do not match, whose children are not wanted, and that end the walk. */
	const char *unmatched;
	const char *pruned;
	const char *fatal;
	size_t n_entered;
	size_t n_failures;
	int failure;
};

static uint32_t on_match(void *userdata, const char *path)
{
	const struct fixture *fixture = userdata;

	return text_equal(path, fixture->unmatched) ? 0 : PATTERN_MATCHES | PATTERN_MAY_MATCH_BELOW;
}

static int on_enter(void *userdata, struct cgroup_walk_entry *entry)
{
	struct fixture *fixture = userdata;
	const struct cgroup_walk_entry *parent = entry->parent_data;
	struct stat status;

	assert_int_equal(fstatat(fixture->hierarchy.fd, parent ? entry->path + 1 : ".", &status, 0),
	                 0);
	assert_int_equal(entry->id, status.st_ino);
	if (parent)
		assert_non_null(text_after(entry->path, parent->path));
	entry->data = entry;
	fixture->n_entered++;
	buffer_printf(&fixture->calls, "+%s ", entry->path);
	if (text_equal(entry->path, fixture->pruned))
		entry->match = 0;
	return text_equal(entry->path, fixture->fatal) ? -EIO : 0;
}

static void on_leave(void *userdata, const struct cgroup_walk_entry *entry)
{
	buffer_printf(&((struct fixture *)userdata)->calls, "-%s ", entry->path);
}

static int on_failed(void *userdata, const struct cgroup_walk_entry *entry, const char *child_name,
                     int code)
{
	struct fixture *fixture = userdata;

	fixture->n_failures++;
	fixture->failure = code;
	return 0;
}

/* Makes /a, /a/a and so on. */
static void nest(const struct fixture *fixture, size_t depth)
{
	int fd = dup(fixture->hierarchy.fd);

	for (size_t i = 0; i < depth; i++) {
		const int parent = fd;

		assert_int_equal(mkdirat(parent, "a", 0700), 0);
		fd = openat(parent, "a", O_RDONLY | O_CLOEXEC);
		close(parent);
	}
	close(fd);
}

static int set_up(void **state)
{
	static struct fixture fixture;
	static char root[] = "/";
	struct stat status;

	fixture = (struct fixture){
		.directory = "/tmp/pmud-walk-XXXXXX",
		.visitor = { on_match, on_enter, on_leave, on_failed, &fixture },
		.unmatched = "",
		.pruned = "",
		.fatal = "",
	};
	require(mkdtemp(fixture.directory) && stat(fixture.directory, &status) == 0,
	        "no directory");
	fixture.hierarchy =
		(struct cgroupfs){ .root = root,
		                   .root_id = status.st_ino,
		                   .fd = open(fixture.directory, O_RDONLY | O_CLOEXEC) };
	*state = &fixture;
	return 0;
}

/* Takes the nest apart from the top, since its deepest paths are too long to name. */
static int tear_down(void **state)
{
	struct fixture *fixture = *state;
	const int fd = fixture->hierarchy.fd;

	while (renameat(fd, "a/a", fd, "b") == 0)
		assert_int_equal(renameat(fd, "b", fd, "a"), 0);
	unlinkat(fd, "a", AT_REMOVEDIR);
	close(fd);
	buffer_deinit(&fixture->calls);
	return rmdir(fixture->directory);
}

static void check_walk(struct fixture *fixture, int result, const char *calls)
{
	nest(fixture, 3);
	assert_int_equal(cgroup_walk(&fixture->hierarchy, &fixture->visitor), result);
	assert_string_equal(buffer_text(&fixture->calls), calls);
	assert_int_equal(fixture->n_failures, 0);
}

static void a_parent_is_entered_first_and_left_last(void **state)
{
	check_walk(*state, 0, "+/ +/a +/a/a +/a/a/a -/a/a/a -/a/a -/a -/ ");
}

static void a_subtree_that_does_not_match_is_skipped(void **state)
{
	((struct fixture *)*state)->unmatched = "/a/a";
	check_walk(*state, 0, "+/ +/a -/a -/ ");
}

static void the_visitor_can_skip_the_children(void **state)
{
	((struct fixture *)*state)->pruned = "/a/a";
	check_walk(*state, 0, "+/ +/a +/a/a -/a/a -/a -/ ");
}

static void an_error_of_the_visitor_ends_the_walk(void **state)
{
	((struct fixture *)*state)->fatal = "/a/a";
	check_walk(*state, -EIO, "+/ +/a +/a/a ");
}

static void a_deep_nest_is_walked_as_far_as_paths_reach(void **state)
{
	struct fixture *fixture = *state;

	nest(fixture, PATH_MAX / 2 + 10);
	assert_int_equal(cgroup_walk(&fixture->hierarchy, &fixture->visitor), 0);
	assert_int_equal(fixture->n_entered, 1 + PATH_MAX / 2);
	assert_int_equal(fixture->n_failures, 1);
	assert_int_equal(fixture->failure, -ENAMETOOLONG);
}

#define WALK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WALK_TEST(a_parent_is_entered_first_and_left_last),
		WALK_TEST(a_subtree_that_does_not_match_is_skipped),
		WALK_TEST(the_visitor_can_skip_the_children),
		WALK_TEST(an_error_of_the_visitor_ends_the_walk),
		WALK_TEST(a_deep_nest_is_walked_as_far_as_paths_reach),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
