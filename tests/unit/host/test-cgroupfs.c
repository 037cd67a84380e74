/* Finding cgroup v2 in mountinfo, whose format is in proc(5). */
#include "tests/unit/support.h"

#include "daemon/host/cgroupfs.h"

#define ROOT_FS "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
#define VERSION_1 "31 25 0:27 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu\n"

static int parse(const char *mountinfo, struct cgroupfs *ret, struct pmud_error *error)
{
	char copy[1024];

	snprintf(copy, sizeof(copy), "%s", mountinfo);
	*ret = (struct cgroupfs){ .fd = -1 };
	return cgroupfs_parse_mountinfo(ret, copy, error);
}

static void check(const char *mountinfo, const char *mount_point, const char *root)
{
	struct cgroupfs hierarchy;

	assert_int_equal(parse(mountinfo, &hierarchy, NULL), 0);
	assert_string_equal(hierarchy.mount_point, mount_point);
	assert_string_equal(hierarchy.root, root);
	cgroupfs_deinit(&hierarchy);
}

static void a_unified_host_has_it_at_the_top(void **state)
{
	check(ROOT_FS "30 22 0:26 / /sys/fs/cgroup rw shared:4 master:2 - cgroup2 cgroup2 rw\n",
	      "/sys/fs/cgroup", "/");
}

static void a_hybrid_host_has_it_beside_version_1(void **state)
{
	check(VERSION_1 "30 25 0:26 / /sys/fs/cgroup/unified rw - cgroup2 none rw",
	      "/sys/fs/cgroup/unified", "/");
}

static void the_mount_that_shows_most_wins(void **state)
{
	check("40 22 0:26 /a.slice/b /first rw - cgroup2 none rw\n"
	      "41 22 0:26 /a.slice /second rw - cgroup2 none rw\n"
	      "42 22 0:26 /a.slice/c /third rw - cgroup2 none rw\n",
	      "/second", "/a.slice");
}

static void octal_escapes_are_undone(void **state)
{
	check("40 22 0:26 /a\\134x2db /my\\040cgroups rw - cgroup2 none rw\n", "/my cgroups",
	      "/a\\x2db");
}

static void a_mount_from_outside_the_namespace_counts_as_the_root(void **state)
{
	check("40 22 0:26 /../.. /sys/fs/cgroup rw - cgroup2 none rw\n", "/sys/fs/cgroup", "/");
}

static void the_hosts_mount_wins_over_a_containers_own(void **state)
{
	check("40 22 0:26 / /sys/fs/cgroup ro - cgroup2 none rw\n"
	      "41 22 0:26 /../../.. /host/cgroup ro - cgroup2 none rw\n"
	      "42 22 0:26 /.. /pod ro - cgroup2 none rw\n",
	      "/host/cgroup", "/");
}

static void a_host_without_it_is_told_the_remedy(void **state)
{
	struct cgroupfs hierarchy;
	struct pmud_error error;

	assert_int_equal(parse(ROOT_FS VERSION_1
	                       "\n50 22\n51 22 0:30 / /cgroup2 rw - tmpfs cgroup2 rw\n",
	                       &hierarchy, &error),
	                 -ENOENT);
	assert_contains(error.message, "systemd.unified_cgroup_hierarchy=1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_unified_host_has_it_at_the_top),
		cmocka_unit_test(a_hybrid_host_has_it_beside_version_1),
		cmocka_unit_test(the_mount_that_shows_most_wins),
		cmocka_unit_test(octal_escapes_are_undone),
		cmocka_unit_test(a_mount_from_outside_the_namespace_counts_as_the_root),
		cmocka_unit_test(the_hosts_mount_wins_over_a_containers_own),
		cmocka_unit_test(a_host_without_it_is_told_the_remedy),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
